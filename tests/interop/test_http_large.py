"""Large values and long lists, which the server converts to and from JSON in pieces."""

import base64
import concurrent.futures
import random

import pytest

import wire
from web_client import HTTP, Http, token

pytestmark = pytest.mark.rookery_only

PIECE = 48 * 1024


@pytest.fixture
def server(new_server):
    return new_server(HTTP).start()


def data_in(shown):
    return {"utf8": str.encode, "base64": base64.b64decode}[shown["encoding"]](shown["data"])


@pytest.mark.parametrize("data, encoding", [
    *[pytest.param(b"x" * (PIECE - before) + '\U0001f426"\n'.encode() * 50_000, "utf8", id=f"character-{before}")
      for before in range(5)],
    pytest.param(b"x" * 3 * PIECE + b"\xff", "base64", id="last-byte"),
    pytest.param(b"x" * (PIECE - 1) + b"\xc3" + b"\xa5" * 5, "base64", id="overlong"),
    pytest.param(random.Random(1).randbytes(2 * PIECE + 1), "base64", id="random")])
def test_a_value_is_the_same_wherever_its_pieces_end(server, data, encoding):
    http = Http(server)
    http.expect(201, "PUT", "/v1/nodes/p")
    events = Http(server).events("/v1/events/p?data=true")
    assert next(events).name == "start"
    http.expect(201, "PUT", "/v1/nodes/p/a", data)
    node = http.get("/v1/nodes/p/a")
    for shown in (node, http.get("/v1/children/p?data=true")["children"][0],
                  http.get("/v1/history/p/a?data=true")["changes"][0], next(events).data["changes"][0]):
        assert (shown["encoding"], data_in(shown)) == (encoding, data)
    http.expect(200, "PUT", "/v1/nodes/p", {key: node[key] for key in ("data", "encoding")})
    assert http.ask("GET", "/v1/nodes/p?raw=true").body == data


@pytest.mark.parametrize("ending", ["", "]}x", ",]}"])
def test_a_long_body_that_ends_badly_is_refused(server, ending):
    body = '{"acl": [' + ",".join("0" * 100_000) + ending
    answer = Http(server).ask("PUT", "/v1/acl/", body, {"Content-Type": "application/json"})
    assert answer.status == 400 and "must be a JSON object" in answer.json["message"]


def test_long_lists_arrive_whole(server):
    client, http = server.connect(), Http(server, token(server))
    names = [f"n-{number:010}" for number in range(10_001)]
    client.ok(wire.create("/p"), wire.multi(*[wire.create(f"/p/{name}") for name in names]))
    page = http.get("/v1/children/p?limit=10000")
    assert [child["name"] for child in page["children"]] == names[:-1] and page["more"]
    lock = http.get("/v1/locks/p?limit=100")
    assert [contender["path"] for contender in lock["contenders"]] == [f"/p/{name}" for name in names[:100]]

    acl = [{"scheme": "ip", "id": f"10.0.{host // 256}.{host % 256}", "permissions": "r"} for host in range(5_000)]
    http.expect(200, "PUT", "/v1/acl/p", {"acl": acl})
    assert http.get("/v1/acl/p")["acl"] == acl


def test_a_crowd_that_reads_a_large_node_fits_in_the_buffers(new_server):
    server = new_server({**HTTP, "maxBufferBytes": 16 << 20}).start()
    data = "v" * 1_000_000
    Http(server).expect(201, "PUT", "/v1/nodes/a", data.encode())
    crowd = [Http(server) for _ in range(40)]

    def read(http):
        return http.get("/v1/nodes/a")["data"] == data

    with concurrent.futures.ThreadPoolExecutor(len(crowd)) as pool:
        assert all(pool.map(read, crowd))

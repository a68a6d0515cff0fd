"""Nodes, long polls, history and server-sent events over HTTP."""

import base64
import concurrent.futures
import itertools
import os
import re
from urllib.parse import quote

import pytest

import wire
from client import wait_until
from ensembles import wait_for_log
from web_client import HTTP, Http, basic, brief, raw_socket

pytestmark = pytest.mark.rookery_only

ANN = "ann:secret"
ANNS = [wire.Acl(wire.ALL, "digest", wire.digest(ANN))]
NOT_MET = 412, "BadVersion"


@pytest.fixture
def server(new_server):
    return new_server(HTTP).start()


@pytest.fixture
def ensemble(new_ensemble):
    return new_ensemble(keys=HTTP).start()


def figure(server, name):
    return float(re.search(rf"^rookery_{name} (\S+)$", Http(server).ask("GET", "/metrics").body.decode(), re.M)[1])


def streams_on(server):
    return figure(server, "streams")


def test_what_one_member_writes_another_reads(ensemble):
    writer, reader = Http(ensemble.follower()), Http(ensemble.leader())
    made = writer.expect(201, "PUT", "/v1/nodes/a", {"data": "röd"})
    read = reader.expect(200, "GET", "/v1/nodes/a?sync=true")
    assert (read.json["data"], read.json["encoding"], read.json["stat"]) == ("röd", "utf8", made.json["stat"])
    assert read.headers["ETag"] == made.headers["ETag"] and read.headers["Rookery-Zxid"] == read.json["zxid"]

    for data in (b"", b"\0\r\n", b"\xff\0", b"\xed\xa0\x80", os.urandom(1_000_000)):
        writer.expect(200, "PUT", "/v1/nodes/a", data)
        assert reader.ask("GET", "/v1/nodes/a?raw=true&sync=true").body == data
        shown = reader.get("/v1/nodes/a")
        assert {"utf8": str.encode, "base64": base64.b64decode}[shown["encoding"]](shown["data"]) == data
        reader.expect(200, "PUT", "/v1/nodes/a", {key: shown[key] for key in ("data", "encoding")})
        assert ensemble.leader().connect().call(wire.get_data("/a")).value[0] == data

    first = writer.expect(201, "POST", "/v1/nodes/a/n-", {"mode": "persistent_sequential"}).json["path"]
    assert first == "/a/n-0000000000"
    writer.expect(201, "POST", "/v1/nodes/timed", {"mode": "ttl", "ttl": 100_000})
    assert writer.refusal("POST", "/v1/nodes/a", {}) == (409, "NodeExists")
    assert writer.refusal("DELETE", "/v1/nodes/a") == (409, "NotEmpty")
    assert writer.refusal("PUT", "/v1/nodes/b/c") == (404, "NoNode")
    writer.expect(204, "DELETE", f"/v1/nodes{first}")
    assert reader.refusal("GET", f"/v1/nodes{first}?sync=true") == (404, "NoNode")
    assert reader.expect(200, "HEAD", "/v1/nodes/").body == b""


def test_reads_cost_no_zxid_and_a_writers_session_ends(server):
    http = Http(server)
    assert http.get("/v1/nodes/")["zxid"] == Http(server).get("/v1/nodes/?sync=true")["zxid"]
    http.expect(201, "PUT", "/v1/nodes/a")
    wait_until(lambda: server.metric("global_sessions") == 0, "the session is closed")
    assert "expires" not in server.log()
    http.expect(200, "PUT", "/v1/nodes/a")


def test_conditions(ensemble):
    http, other = Http(ensemble[0]), Http(ensemble[1])
    assert http.refusal("PUT", "/v1/nodes/a", headers={"If-Match": "*"}) == NOT_MET
    first = http.expect(201, "PUT", "/v1/nodes/a", headers={"If-None-Match": "*"}).headers["ETag"]
    assert other.refusal("PUT", "/v1/nodes/a", headers={"If-None-Match": "*"}) == NOT_MET
    assert http.expect(304, "GET", "/v1/nodes/a", headers={"If-None-Match": f'"0", W/{first}'}).body == b""

    racers = [Http(server).send("PUT", "/v1/nodes/a", b"x", {"If-Match": first}) for server in ensemble * 2]
    assert sorted(racer.receive().status for racer in racers) == [200] + 5 * [412]
    assert http.refusal("DELETE", "/v1/nodes/a?version=0") == NOT_MET
    http.expect(204, "DELETE", "/v1/nodes/a?version=1")
    again = http.expect(201, "PUT", "/v1/nodes/a").headers["ETag"]
    assert other.refusal("DELETE", "/v1/nodes/a", headers={"If-Match": first}) == NOT_MET, "it has the same version"

    acl = http.expect(200, "GET", "/v1/acl/a")
    assert acl.json["acl"] == [{"scheme": "world", "id": "anyone", "permissions": "cdrwa"}]
    narrower = {"acl": [{"scheme": "world", "id": "anyone", "permissions": "ra"}]}
    other.expect(200, "PUT", "/v1/acl/a", narrower, {"If-Match": acl.headers["ETag"]})
    assert http.refusal("PUT", "/v1/acl/a", narrower, {"If-Match": acl.headers["ETag"]}) == NOT_MET
    assert http.get("/v1/acl/a")["acl"] == narrower["acl"]
    other.expect(204, "DELETE", "/v1/nodes/a", headers={"If-Match": again})


def test_if_match_never_writes_to_a_node_that_was_made_again(ensemble):
    http, client = Http(ensemble.follower()), ensemble.leader().connect()
    client.ok(wire.create("/a"))
    for _ in range(100):
        seen = http.expect(200, "GET", "/v1/nodes/a?sync=true")
        http.send("PUT", "/v1/nodes/a", b"stale", {"If-Match": seen.headers["ETag"]})
        client.ok(wire.sync("/"), wire.multi(wire.delete("/a"), wire.create("/a")))
        assert http.receive().status in (200, 412)
        assert http.get("/v1/nodes/a?sync=true")["data"] == ""
    ensemble.without(ensemble.leader())[0].restart("kill")
    ensemble.check_identical()


def test_a_conditional_write_that_fails_is_audited_with_its_node(new_server):
    server = new_server({"audit.enable": "true", **HTTP}).start()
    http = Http(server)
    tag = http.expect(201, "PUT", "/v1/nodes/a").headers["ETag"]
    http.expect(201, "PUT", "/v1/nodes/a/child")
    assert http.refusal("DELETE", "/v1/nodes/a", headers={"If-Match": tag}) == (409, "NotEmpty")
    wait_for_log(server, 'operation=delete znode="/a" result=failure error=NotEmpty')


def test_a_body_may_be_a_file_as_an_editor_saves_it(server):
    Http(server).expect(201, "PUT", "/v1/nodes/a", '\ufeff{"data": "x"}\r\n'.encode(),
                        {"Content-Type": "application/json"})
    assert Http(server).get("/v1/nodes/a")["data"] == "x"


def test_pages_of_children_with_awkward_names(server):
    names = sorted(["a b", "a+b", "100%", "q?x=1&y#", "<b>", 'q"\\', "é", *(f"n{n}" for n in range(20))],
                   key=str.encode)
    server.connect().ok(wire.create("/d"), *(wire.create(f"/d/{name}", name.encode()) for name in names))
    http, listed = Http(server), []
    for more in itertools.chain([True] * 8, [False]):
        page = http.get(f"/v1/children/d?limit=3&data=true&after={quote(listed[-1] if listed else '')}")
        assert page["more"] == more and all(child["data"] == child["name"] for child in page["children"])
        listed += [child["name"] for child in page["children"]]
    assert listed == names
    assert [http.get(f"/v1/nodes/d/{quote(name)}")["data"] for name in names] == names
    assert http.get("/v1/nodes/d/a+b")["data"] == "a+b"
    assert http.get("/v1/children/d?limit=1&after=a+b")["children"] == [{"name": "a+b"}], "+ is a space there"


def test_bad_requests_name_their_cause_and_write_nothing(server):
    http = Http(server)
    for status, cause, *request in [
            (400, "verison", "PUT", "/v1/nodes/a?verison=1"), (400, "JSON object", "PUT", "/v1/nodes/a", "red"),
            (400, "field", "PUT", "/v1/nodes/a", {"value": "x"}), (400, "string", "PUT", "/v1/nodes/a", {"data": 1}),
            (400, "base64", "PUT", "/v1/nodes/a", {"data": "!", "encoding": "base64"}),
            (400, "acl must", "PUT", "/v1/nodes/a", {"acl": [{"scheme": "world"}]}),
            (400, "ACL is empty", "PUT", "/v1/nodes/a", {"acl": []}), (400, "acl must", "PUT", "/v1/acl/"),
            (400, "mode", "POST", "/v1/nodes/a", {"mode": "ephemeral"}), (400, "path", "PUT", "/v1/nodes/a/"),
            (400, "path", "GET", "/v1/nodes/%ff"), (400, "path", "GET", "/v1/events/a//b"),
            (400, "limit", "GET", "/v1/children/?limit=0"), (400, "after", "GET", "/v1/changes/?after=0x1"),
            (400, "true", "GET", "/v1/nodes/?raw=yes"), (400, "percent-encode", "GET", "/v1/nodes/%zz"),
            (400, "If-Match is empty", "PUT", "/v1/nodes/a", None, {"If-Match": ""}),
            (400, "Last-Event-ID", "GET", "/v1/events/", None, {"Last-Event-ID": "1@"}),
            (404, "route", "GET", "/v1/nodesa"), (404, "route", "GET", "/nothing"), (405, "GET", "PUT", "/metrics"),
            (405, "DELETE", "PATCH", "/v1/nodes/a"), (415, "Content-Type", "POST", "/v1/nodes/a", "{}"),
            (413, "jute.maxbuffer", "PUT", "/v1/nodes/a", bytes(1 << 20)),
            (413, "jute.maxbuffer", "PUT", "/v1/nodes/a", bytes(8 << 20))]:
        assert cause in http.expect(status, *request).json["message"], request[:2]
    assert http.get("/v1/children/")["children"] == [{"name": "zookeeper"}]


def test_pipelined_requests_are_answered_in_order(server):
    connection = raw_socket(server)
    connection.sendall(b'PUT /v1/nodes/a HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n')
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    put, get = b"PUT /v1/nodes/a HTTP/1.1\r\n\r\n", b"GET /v1/nodes/a HTTP/1.1\r\n\r\n"
    requests = b"1\r\n{\r\n1\r\n}\r\n0\r\n\r\n" + 20 * (put + 200 * get) + get.replace(b"1.1", b"1.0")
    with concurrent.futures.ThreadPoolExecutor() as threads, connection.makefile("rb") as answers:
        threads.submit(connection.sendall, requests)
        versions = [int(found) for found in re.findall(rb'"version":(\d+)', answers.read())]
    assert versions == [0, *(version for version in range(1, 21) for _ in range(201)), 20]


def test_acls_apply_as_on_the_wire(server):
    server.connect(ANN).ok(wire.create("/open"), wire.create("/open/shut", b"secret", ANNS),
                           wire.create("/open/shut/below"),
                           wire.create("/local", b"", [wire.Acl(wire.ALL, "ip", "127.0.0.1")]),
                           wire.create("/far", b"", [wire.Acl(wire.ALL, "ip", "192.0.2.1")]))
    http = Http(server)
    acl = {"acl": [{"scheme": "auth", "id": "", "permissions": "cdrwa"}]}
    for request in [("GET", "/v1/nodes/open/shut", None), ("GET", "/v1/children/open/shut", None),
                    ("GET", "/v1/acl/open/shut", None), ("PUT", "/v1/nodes/open/shut", b"secret"),
                    ("POST", "/v1/nodes/open/shut/new", {}), ("DELETE", "/v1/nodes/open/shut/below", None)]:
        assert http.refusal(*request) == (401, "NoAuth")
        assert http.refusal(*request, basic("ann:guess")) == (403, "NoAuth")
        assert http.ask(*request, basic(ANN)).status in (200, 201, 204)
    assert http.refusal("PUT", "/v1/acl/open/shut", acl, basic("bob:x")) == (403, "NoAuth")
    http.expect(200, "PUT", "/v1/acl/open/shut", acl, basic(ANN))
    private = {"data": "secret", **acl}
    assert http.refusal("PUT", "/v1/nodes/open", private, basic(ANN)) == (409, "NodeExists")
    assert http.refusal("PUT", "/v1/nodes/open?version=0", private, basic(ANN)) == (400, "BadArguments")
    assert http.get("/v1/nodes/open")["data"] != "secret"
    assert http.get("/v1/children/open?stat=true&data=true")["children"] == [{"name": "shut", "readable": False}]
    assert http.refusal("GET", "/v1/events/open/shut?contents=true&scope=children") == (401, "NoAuth")
    http.get("/v1/nodes/local")
    assert http.refusal("GET", "/v1/nodes/far") == (401, "NoAuth")
    assert http.get("/v1/whoami", headers=basic(ANN)) == {
        "identities": [{"scheme": "ip", "id": "127.0.0.1"}, {"scheme": "digest", "id": "ann"}], "super": False}


def test_a_poll_returns_when_the_etag_changes(ensemble):
    server, client = ensemble.follower(), ensemble.leader().connect(ANN)
    http = Http(server)
    http.expect(201, "PUT", "/v1/nodes/a")

    def poll(route, change, wait=600_000):
        condition = {"If-None-Match": http.expect(200, "GET", f"/v1/{route}/a?sync=true").headers["ETag"]}
        wait_until(lambda: server.metric("watch_count") == 0, "the last poll's watch is gone")
        http.send("GET", f"/v1/{route}/a?wait={wait}", headers=condition)
        if change:
            wait_until(lambda: server.metric("watch_count") == 1, "it waits")
            client.ok(*change)
        return http.receive()

    assert poll("nodes", [], wait=50).status == 304
    assert poll("nodes", [wire.create("/a/x"), wire.set_data("/a", b"new")]).json["data"] == "new"
    assert poll("children", [wire.set_data("/a"), wire.delete("/a/x")]).json["children"] == []
    assert poll("children", [wire.delete("/a")]).status == 404
    client.ok(wire.create("/a"))
    shut = poll("nodes", [wire.set_acl("/a", ANNS), wire.set_data("/a", b"secret")], wait=2000)
    assert shut.status == 401 and b"secret" not in shut.body


def test_a_poll_returns_when_a_subtree_passes_a_zxid(ensemble):
    client, server = ensemble.leader().connect(), ensemble.follower()
    quiet = Http(server).get("/v1/changes/a?wait=20")
    assert quiet["changes"] == []
    polls = [Http(server).send("GET", f"/v1/changes/a?after={quiet['position']}&data=true") for _ in range(200)]
    wait_until(lambda: streams_on(server) == len(polls), "all wait")
    client.ok(wire.create("/elsewhere"), wire.multi(wire.create("/a"), wire.create("/a/b", b"x")))
    answers = [poll.receive().json for poll in polls]
    assert all(brief(answer["changes"]) == [("added", "/a"), ("added", "/a/b")] for answer in answers)
    assert answers[0]["changes"][1]["data"] == "x" and streams_on(server) == 0

    client.ok(wire.delete("/a/b"))
    for member in ensemble:
        later = Http(member).get(f"/v1/changes/a?after={answers[0]['position']}")
        assert brief(later["changes"]) == [("removed", "/a/b")]
    assert Http(server).refusal("GET", f"/v1/changes/a?after={1 << 60}") == (410, "Compacted")
    polls[0].send("GET", "/v1/changes/a")
    wait_until(lambda: streams_on(server) == 1, "it waits")
    polls[0].connection.close()
    wait_until(lambda: streams_on(server) == 0, "a poll ends with its connection")


def test_history_comes_in_pages_of_whole_transactions(server):
    server.connect().ok(wire.create("/a"), *(wire.multi(*(wire.set_data("/a", b"%d" % n) for n in range(at, at + 300)))
                                             for at in range(0, 1500, 300)), wire.create("/a/b"))
    http, pages, after = Http(server), [], ""
    while not pages or pages[-1]["more"]:
        pages.append(http.get(f"/v1/history/a?limit=400&data=true{after}"))
        after = f"&after={pages[-1]['position']}"
    assert [len(page["changes"]) for page in pages] == [601, 600, 300]
    assert [change["data"] for page in pages for change in page["changes"]] == ["", *map(str, range(1500))]
    assert brief(http.get("/v1/history/a?scope=children")["changes"]) == [("added", "/a/b")]
    assert http.get("/v1/history/never")["changes"] == []


def test_changes_hide_what_the_reader_may_not_read(server):
    start = Http(server).get("/v1/nodes/")["zxid"]
    events = Http(server).events("/v1/events/?data=true")
    assert next(events).name == "start"
    server.connect(ANN).ok(wire.create("/shut", b"secret", ANNS), wire.set_data("/shut", b"secret"),
                           wire.create("/gone", b"secret", ANNS), wire.delete("/gone"), wire.create("/open"))
    assert brief(next(events).data["changes"]) == [("added", "/open")]
    for target in (f"/v1/changes/?after={start}&data=true", f"/v1/history/?after={start}&scope=subtree&data=true"):
        assert brief(Http(server).get(target)["changes"]) == [("added", "/open")]
        assert len(Http(server, basic(ANN)).get(target)["changes"]) == 5
    _, contents = itertools.islice(Http(server).events("/v1/events/?contents=true&scope=children&data=true"), 2)
    assert (contents.name, brief(contents.data["changes"])) == ("loaded", [("added", "/open"), ("added", "/zookeeper")])


def test_events_resume_on_another_member(ensemble):
    client, first = ensemble.leader().connect(), ensemble.follower()
    events = Http(first).events("/v1/events/a?data=true")
    start = next(events)
    client.ok(wire.create("/a", b"\n\nevent: compacted\n\n"))
    made = next(events)
    assert (made.name, made.data["changes"][0]["data"]) == ("changes", "\n\nevent: compacted\n\n")
    first.kill()
    client.ok(wire.create("/a/b"))

    other = ensemble.without(first)[0]
    for last, missed in ((start, ["/a", "/a/b"]), (made, ["/a/b"])):
        events = Http(other).events("/v1/events/a?contents=true", {"Last-Event-ID": last.id})
        assert next(events).id == last.id
        changes = (change["path"] for event in events for change in event.data["changes"])
        assert list(itertools.islice(changes, len(missed))) == missed
    foreign = Http(other).events("/v1/events/a", {"Last-Event-ID": made.data["position"] + "@1"})
    assert [event.name for event in foreign] == ["compacted"]
    _, signal = itertools.islice(Http(other).events("/v1/events/a?delivery=signal&after=" + start.data["position"]), 2)
    assert (signal.name, signal.data["changes"]) == ("signal", [])


def test_a_large_transaction_has_an_id_only_at_its_end(server):
    events = Http(server).events("/v1/events/")
    next(events)
    server.connect().ok(wire.multi(*(wire.create(f"/{n}") for n in range(5000))))
    parts = [next(events)]
    while parts[-1].id is None:
        parts.append(next(events))
    assert len(parts) > 1 and [part.name for part in parts] == ["partial"] * (len(parts) - 1) + ["changes"]
    assert sum(len(part.data["changes"]) for part in parts) == 5000


def test_an_unread_stream_costs_one_batch_and_says_when_it_has_missed_changes(new_server):
    server = new_server({**HTTP, "history.maxBytes": 1 << 20, "checkpointBytes": 1 << 20}).start()
    client = server.connect()
    client.ok(wire.create("/a"))
    events = Http(server).events("/v1/events/a?data=true")
    start = next(events)
    for _ in range(200):
        client.ok(wire.set_data("/a", b"x" * 200_000))
    *sent, last = events
    versions = [change["stat"]["version"] for event in sent for change in event.data["changes"]]
    assert last.name == "compacted" and versions == list(range(1, len(versions) + 1)) and len(versions) < 100
    assert [event.name for event in Http(server).events("/v1/events/a", {"Last-Event-ID": start.id})] == ["compacted"]
    assert Http(server).get("/v1/history/a")["changes"][-1]["stat"]["version"] == 200


def test_a_member_without_a_quorum_says_so(new_ensemble):
    ensemble = new_ensemble(keys={**HTTP, "readonlymode.enabled": "true"}).start()
    server = ensemble.leader()
    http = Http(server)
    http.expect(201, "PUT", "/v1/nodes/a")
    http.expect(200, "GET", "/readyz")
    poll, events = Http(server).send("GET", "/v1/changes/a"), Http(server).events("/v1/events/a")
    wait_until(lambda: streams_on(server) == 2, "both wait")
    for other in ensemble.without(server):
        other.kill()
    assert http.ask("PUT", "/v1/nodes/a", b"lost").status in (503, 504)

    assert poll.receive().status == 503 and [event.name for event in events] == ["start"]
    http.expect(503, "GET", "/readyz")
    http.expect(200, "GET", "/healthz")
    http.expect(200, "GET", "/metrics")
    assert http.refusal("GET", "/v1/nodes/a") == http.refusal("PUT", "/v1/nodes/a") == (503, "NoQuorum")
    assert http.get("/v1/nodes/a?read_only=true")["data"] == ""
    assert http.refusal("GET", "/v1/nodes/a?read_only=true&sync=true") == (503, "NotReadOnly")
    ensemble.without(server)[0].launch()
    wait_until(lambda: http.ask("PUT", "/v1/nodes/a").status == 200, "it has a quorum again")


def test_a_member_serves_on_after_it_installs_a_snapshot(new_ensemble):
    ensemble = new_ensemble(keys={**HTTP, "checkpointBytes": 1024, "readonlymode.enabled": "true"}).start()
    leader, behind = ensemble.leader(), ensemble.follower()
    client = leader.connect()
    # The next checkpoint may have begun before the founding, but not the one after it.
    enough = figure(behind, "checkpoint_duration_seconds_count") + 2
    wait_until(lambda: client.ok(wire.create("/early", bytes(100_000), mode=wire.Mode.sequential))
               and figure(behind, "checkpoint_duration_seconds_count") >= enough, "it has something to read alone")
    behind.stop()
    for n in range(60):
        client.ok(wire.create(f"/n{n}", bytes(100_000)))
    for other in ensemble.without(behind):
        other.stop()
    behind.launch()
    wait_until(lambda: Http(behind).ask("GET", "/v1/nodes/?read_only=true").status == 200, "it reads")
    events = Http(behind).events("/v1/events/?read_only=true")
    for other in ensemble.without(behind):
        other.launch()
    wait_for_log(behind, "installing the snapshot")
    assert next(events).name == "start" and "/n59" not in str(list(events))
    wait_until(lambda: Http(behind).ask("PUT", "/v1/nodes/n59").status == 200, "it serves what it missed")

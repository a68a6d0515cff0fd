"""What the HTTP port gives to other machines, directly and through a proxy."""

import contextlib

import pytest

from client import wait_until
from namespace import OUTER_ADDRESS, Namespace
from servers import SUPER
from web_client import HTTP, Http, basic, http_port, token

pytestmark = pytest.mark.rookery_only

DENIED = "RemoteAccessDenied"
READS = ["nodes/a", "children/", "acl/a", "history/a", "changes/a?wait=0", "whoami"]
NODE_REQUESTS = [*(("GET", f"/v1/{route}") for route in [*READS, "events/", "nodes/a?sync=true"]),
                 ("PUT", "/v1/nodes/a", b"theirs"), ("POST", "/v1/nodes/b", b""), ("DELETE", "/v1/nodes/a"),
                 ("PUT", "/v1/acl/a", {"acl": [{"scheme": "world", "id": "anyone", "permissions": "r"}]})]


@pytest.fixture
def namespace():
    with contextlib.closing(Namespace()) as made:
        yield made


@pytest.fixture
def serve(new_server, namespace):
    """Starts a server on every interface of the namespace, and returns it with a way to reach it at an address."""
    def start(keys):
        server = new_server({**HTTP, "admin.serverAddress": "0.0.0.0", **keys})
        server.launch(namespace.wrapper)

        def reach(address, login=()):
            http = Http(server, login)
            http.connection.sock = namespace.connect(address, http_port(server))
            return http

        wait_until(lambda: reach("127.0.0.1").ask("GET", "/readyz").status == 200, "it is ready")
        return server, reach

    return start


@pytest.mark.parametrize("keys", [{}, {"skipACL": "yes"}, {"admin.serverAddress": "[::]"}])
def test_from_beyond_loopback_nodes_need_the_super_user(serve, keys):
    server, reach = serve(keys)
    local = reach("127.0.0.1")
    local.expect(201, "PUT", "/v1/nodes/a", b"ours")
    for request in NODE_REQUESTS:
        assert reach(OUTER_ADDRESS).refusal(*request) == (401, DENIED)
        assert reach(OUTER_ADDRESS, basic("ann:any")).refusal(*request) == (403, DENIED)
    claims = {"Host": "localhost", "X-Forwarded-For": "127.0.0.1"}
    refusal = reach(OUTER_ADDRESS, claims).expect(401, "GET", "/v1/nodes/a")
    assert "admin.allowRemoteNodeAccess" in refusal.json["message"]
    assert local.get("/v1/nodes/a")["data"] == "ours"

    for path in ("/", "/healthz", "/readyz", "/metrics", "/commands/monitor"):
        reach(OUTER_ADDRESS).expect(200, "GET", path)
    for login in (token(server), basic(SUPER)):
        remote = reach(OUTER_ADDRESS)
        remote.expect(200, "PUT", "/v1/nodes/a", b"the operator's", headers=login)
        assert remote.refusal("GET", "/v1/nodes/a") == (401, DENIED)  # The login does not stay with the connection.


def test_a_key_opens_nodes_to_other_machines_under_their_acls(serve):
    _, reach = serve({"admin.allowRemoteNodeAccess": "true"})
    remote = reach(OUTER_ADDRESS)
    remote.expect(201, "PUT", "/v1/nodes/a")
    for route in READS:
        remote.get(f"/v1/{route}")
    remote.expect(201, "PUT", "/v1/nodes/shut", {"acl": [{"scheme": "ip", "id": "127.0.0.1", "permissions": "r"}]})
    assert remote.refusal("GET", "/v1/nodes/shut") == remote.refusal("GET", "/v1/sessions") == (401, "NoAuth")
    assert remote.refusal("GET", "/v1/nodes/shut", headers={"X-Forwarded-For": "127.0.0.1"}) == (401, "NoAuth")


def test_a_proxy_on_loopback_does_not_make_its_clients_local(new_server):
    server = new_server(HTTP).start()
    for header in ("Forwarded", "Via", "x-forwarded-for", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP"):
        for value in ("127.0.0.1", ""):
            proxy = Http(server, {header: value})
            assert proxy.refusal("PUT", "/v1/nodes/a") == (401, DENIED)
    proxy.expect(200, "GET", "/metrics")
    proxy.expect(201, "PUT", "/v1/nodes/a", headers=token(server))

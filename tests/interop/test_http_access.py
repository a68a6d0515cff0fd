"""Who may use the HTTP port, how much of it, and how it starts."""

import concurrent.futures
import contextlib
import re
import socket
import ssl
import subprocess
import threading
import urllib.request

import pytest

import wire
from authorities import Authority
from client import PATIENCE, wait_until
from servers import ROOKERY, SUPER, free_port
from web_client import HTTP, Http, basic, http_port, raw_socket, token

pytestmark = pytest.mark.rookery_only

FORBIDDEN = 403, "Forbidden"
EVERYWHERE = ["/", "/metrics", "/healthz", "/commands/stats", "/v1/nodes/", "/v1/events/"]


@pytest.fixture
def server(new_server):
    return new_server({**HTTP, "admin.allowedHosts": "zk.example, other.example"}).start()


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def stores(authority, prefix="ssl"):
    return {f"{prefix}.keyStore.location": authority.issue("server", "/CN=server"),
            f"{prefix}.trustStore.location": authority.root}


def tls(authority, subject=None):
    context = ssl.create_default_context(cafile=authority.root)
    if subject:
        context.load_cert_chain(authority.issue("client", subject))
    return context


def is_closed(connection):
    """Reads until the server closes the connection."""
    with contextlib.suppress(ConnectionError):
        while connection.recv(1 << 20):
            pass
    return True


def is_let_in(connection):
    with contextlib.suppress(ConnectionError):
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\n")
        return connection.recv(1000).startswith(b"HTTP/1.1 200")
    return False


def test_monitors_and_the_page_need_no_login(new_ensemble):
    ensemble = new_ensemble(keys={**HTTP, "enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"}).start()
    leader = ensemble.leader()
    for server in ensemble:
        http = Http(server)
        assert http.get("/commands/ruok") == {"command": "ruok", "error": None}
        assert http.get("/commands/leader")["is_leader"] == (server is leader)
        assert http.get("/commands/monitor")["znode_count"] == server.metric("znode_count")
        assert b"# TYPE rookery_" in http.expect(200, "GET", "/metrics").body
        http.expect(200, "GET", "/readyz")
    assert "default-src 'none'" in http.expect(200, "GET", "/").headers["Content-Security-Policy"]
    server.connect(SUPER)
    for login in ({}, basic("ann:secret"), {"Authorization": "Bearer wrong"}):
        assert not http.get("/commands/stats", headers=login).get("connections")
    assert http.get("/commands/stats", headers=token(server))["connections"]
    assert http.refusal("GET", "/commands/snapshot") == (404, "NotFound")


@pytest.mark.parametrize("keys", [{}, {"skipACL": "yes"}])
def test_the_ensemble_is_shown_and_steered_only_by_the_super_user(new_ensemble, keys):
    ensemble = new_ensemble(keys={**HTTP, **keys}).start()
    server, holder = ensemble[0], ensemble[1].connect()
    holder.ok(wire.create("/lock"), wire.create("/lock/a-lock-", mode=wire.Mode.ephemeral_sequential),
              wire.add_watch("/lock"), wire.set_data("/lock"))
    session = hex(holder.session)
    for request in [*(("GET", f"/v1/{route}") for route in ("status", "sessions", "locks/lock", "watches/lock", "top")),
                    ("DELETE", f"/v1/sessions/{session}")]:
        assert Http(server).refusal(*request) == (401, "NoAuth")
        assert Http(server, basic("super:guess")).refusal(*request) == (403, "NoAuth")
        assert Http(server, token(ensemble[1])).refusal(*request) == (401, "AuthFailed")

    for http in (Http(server, token(server)), Http(server, basic(SUPER))):
        assert sorted(member["role"] for member in http.get("/v1/status")["members"]) == [
            "follower", "follower", "leader"]
        assert [listed["id"] for listed in http.get("/v1/sessions?sync=true")["sessions"]] == [session]
        assert http.get(f"/v1/sessions?after={session}")["sessions"] == []
        assert [(one["session"], one["holds"]) for one in http.get("/v1/locks/lock")["contenders"]] == [(session, True)]
        assert [watch["session"] for watch in http.get("/v1/watches/lock?limit=5")["watches"]] == [session]
        assert http.get("/v1/top")["paths"][0]["path"] == "/lock"
    assert http.refusal("DELETE", "/v1/sessions/ann") == (400, "BadArguments")
    http.expect(204, "DELETE", f"/v1/sessions/{session}")
    assert http.get("/v1/children/lock")["children"] == []
    assert http.refusal("DELETE", f"/v1/sessions/{session}") == (404, "UnknownSession")


def test_a_page_from_elsewhere_can_do_nothing(server):
    http, port = Http(server, token(server)), http_port(server)
    own = f"127.0.0.1:{port}"
    for headers in [{"Host": f"evil.example:{port}"}, {"Host": "127.0.0.1.evil.example"}, {"Host": "localhost.evil"},
                    {"Host": "evil.example", "Origin": "http://evil.example", "Sec-Fetch-Site": "same-origin"},
                    {"Origin": "http://evil.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
                    {"Origin": f"http://{own}.evil.example"}, {"Sec-Fetch-Site": "same-site"},
                    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}]:
        for request in [("PUT", "/v1/nodes/a"), ("OPTIONS", "/v1/nodes/a"), *(("GET", path) for path in EVERYWHERE)]:
            assert http.refusal(*request, headers=headers) == FORBIDDEN, (request, headers)
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    http.expect(200, "GET", "/", headers=link)
    assert http.refusal("GET", "/v1/nodes/", headers=link) == FORBIDDEN
    assert http.refusal("GET", "/v1/nodes/a") == (404, "NoNode")

    for host in (own, f"LocalHost:{port}", f"[::1]:{port}", "other.example", socket.gethostname()):
        answer = http.expect(200, "GET", "/v1/nodes/", headers={"Host": host, "Origin": f"http://{host}"})
        assert not re.search("Access-Control|Cookie", str(answer.headers))
    for login in ("Bearer wrong", "Bearer", "Negotiate abc"):
        assert http.expect(401, "GET", "/v1/nodes/", headers={"Authorization": login}).headers.get_all(
            "WWW-Authenticate") == ["Bearer"]
    assert http.get("/v1/whoami")["super"] and not Http(server).get("/v1/whoami")["super"]


def test_a_required_login_and_the_audit_log_hold(new_server, tmp_path):
    jaas = tmp_path / "jaas.conf"
    jaas.write_text('Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_ann="secret"; };')
    server = new_server({**HTTP, "java.security.auth.login.config": jaas, "sessionRequireClientSASLAuth": "true",
                         "audit.enable": "true"}).start()
    for login in ({}, basic("ann:secret"), basic(SUPER)):
        for request in [("GET", "/v1/nodes/"), ("PUT", "/v1/nodes/a"), ("GET", "/v1/events/"), ("GET", "/v1/history/")]:
            assert Http(server, login).refusal(*request) == (401, "SessionClosedRequireAuth")
    assert server.metric("global_sessions") == 0
    Http(server, token(server)).expect(201, "PUT", "/v1/nodes/a")
    assert re.search(r'audit: .* ip=127.0.0.1 user="super" operation=create znode="/a" .*success', server.log())


def test_https_with_certificates_as_logins(new_server, authority):
    server = new_server({**HTTP, **stores(authority), "admin.forceHttps": "true"}).start()
    ann, nobody = Http(server, tls=tls(authority, "/CN=ann")), Http(server, tls=tls(authority))
    ann.expect(201, "PUT", "/v1/nodes/a", {"acl": [{"scheme": "x509", "id": "CN=ann", "permissions": "rw"}]})
    ann.expect(200, "PUT", "/v1/nodes/a", bytes(1_000_000))
    assert ann.get("/v1/nodes/a")["data"] == "\0" * 1_000_000
    assert nobody.refusal("GET", "/v1/nodes/a") == (401, "NoAuth")
    assert nobody.refusal("GET", "/", headers={"Origin": f"http://127.0.0.1:{http_port(server)}"}) == FORBIDDEN
    assert Http(server).refusal("GET", "/healthz") == FORBIDDEN
    assert next(ann.events("/v1/events/")).name == "start"


def test_https_with_zookeepers_keys(new_server, authority):
    server = new_server({**HTTP, **stores(authority, "ssl.quorum"), "admin.forceHttps": "true",
                         "admin.needClientAuth": "true"}).start()
    assert len(Http(server, tls=tls(authority, "/CN=ann")).get("/v1/whoami")["identities"]) == 1
    with pytest.raises((ssl.SSLError, ConnectionError)):
        Http(server, tls=tls(authority)).ask("GET", "/healthz")
    assert "needs ssl.keyStore.location" in new_server({**HTTP, "admin.forceHttps": "true"}).refusal()
    assert "admin.forceHttps" in new_server({**HTTP, "admin.needClientAuth": "true"}).refusal()


def test_a_server_that_requires_tls_has_no_side_door(new_server, authority):
    server = new_server({**HTTP, **stores(authority), "admin.portUnification": "true", "clientPort": None,
                         "clientPortAddress": None, "secureClientPort": 0, "secureClientPortAddress": "127.0.0.1"})
    server.launch()
    wait_until(lambda: Http(server).ask("GET", "/readyz").status == 200, "it is ready")
    for http in (Http(server), Http(server, basic(SUPER)), Http(server, tls=tls(authority))):
        assert http.refusal("GET", "/v1/nodes/") == http.refusal("PUT", "/v1/nodes/a") == FORBIDDEN
    Http(server, tls=tls(authority, "/CN=ann")).expect(201, "PUT", "/v1/nodes/a")
    Http(server, token(server)).get("/v1/nodes/a")


def test_what_is_not_http_gets_an_answer_and_is_closed(server):
    for status, request in [(400, b"\0\0\0\x2c\0\0\0\0\r\n\r\n"), (431, b"GET /" + b"a" * 20_000),
                            (431, b"GET / HTTP/1.1\r\n" + b"".join(b"h%d: x\r\n" % n for n in range(200)) + b"\r\n"),
                            (431, b"PUT /v1/nodes/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;" + b"a" * 20_000),
                            (400, b"PUT /v1/nodes/a HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n"),
                            (400, b"PUT /v1/nodes/a HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n"),
                            (413, b"PUT /v1/nodes/a HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n")]:
        connection = raw_socket(server)
        connection.sendall(request)
        answer = connection.recv(1000)
        assert answer.startswith(b"HTTP/1.1 %d" % status) and b"Connection: close" in answer, request[:60]
    assert is_closed(connection) and not server.connect().has("/a")


def test_idle_and_slow_clients_are_closed_but_not_those_that_wait(new_server):
    server = new_server({**HTTP, "admin.idleTimeout": 1000}).start()
    client = server.connect()
    client.ok(wire.create("/big", b"x" * 1_000_000))
    poll = Http(server).send("GET", "/v1/changes/a?after=1")
    idle, slow, deaf = (raw_socket(server) for _ in range(3))
    deaf.sendall(b"GET /v1/nodes/big HTTP/1.1\r\n\r\n" * 500)
    slow.sendall(b"GET / HTTP/1.1\r\nSlow: ")

    def is_cut_off(connection, more):
        with contextlib.suppress(ConnectionError):
            connection.sendall(more)
            return False
        return True

    wait_until(lambda: is_cut_off(slow, b"x"), "a request that never ends is cut off")
    wait_until(lambda: is_cut_off(deaf, b" "), "a client that does not read is cut off")
    assert is_closed(idle)
    client.ok(wire.create("/a"))
    assert poll.receive().json["changes"]
    assert server.is_sanitized() or server.peak_resident_bytes() < 100 << 20


def test_unfinished_bodies_share_one_bound(new_server):
    server = new_server({**HTTP, "maxBufferBytes": 8 << 20}).start()
    unfinished = b"PUT /v1/nodes/a HTTP/1.1\r\nContent-Length: 2000000\r\n\r\n" + bytes(1_500_000)
    for _ in range(100):
        connection = raw_socket(server)
        connection.setblocking(False)
        assert connection.send(unfinished) > 0
    Http(server).expect(201, "PUT", "/v1/nodes/a")
    wait_until(lambda: "closing an HTTP connection from 127.0.0.1: maxBufferBytes" in server.log(), "some are closed")
    assert server.is_sanitized() or server.peak_resident_bytes() < 100 << 20


def test_large_bodies_and_answers_wait_for_buffers(new_server):
    server = new_server({**HTTP, "maxBufferBytes": 8 << 20}).start()
    data = b"0123456789" * 100_000
    clients = [Http(server) for _ in range(40)]
    together = threading.Barrier(len(clients), timeout=PATIENCE)

    def write_and_read(number: int) -> None:
        path, client = f"/v1/nodes/{number}", clients[number]
        client.connection.putrequest("PUT", path)
        client.connection.putheader("Content-Type", "application/octet-stream")
        client.connection.putheader("Content-Length", len(data))
        client.connection.endheaders(data[:30_000])
        together.wait()
        client.connection.send(data[30_000:])
        assert client.receive().status == 201
        together.wait()
        client.send("GET", path + "?raw=true")
        together.wait()
        assert client.receive().body == data

    with concurrent.futures.ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(write_and_read, range(len(clients))))
    assert "closing" not in server.log()


def test_many_large_writes_fit_at_once(server):
    writers = [Http(server).send("PUT", f"/v1/nodes/{n}", bytes(1_000_000)) for n in range(40)]
    assert {writer.receive().status for writer in writers} == {201}


@pytest.mark.parametrize("keys, wrapper, room", [({"maxClientCnxns": 5}, [], 5),
                                                 ({}, ["prlimit", "--nofile=256"], 96)])
def test_http_leaves_room_for_clients(new_server, keys, wrapper, room):
    server = new_server({**HTTP, **keys}).start(wrapper)
    connections = [raw_socket(server) for _ in range(room + 3)]
    assert [is_let_in(connection) for connection in connections] == [True] * room + [False] * 3
    server.connect().ok(wire.create("/a"))
    connections[0].close()
    wait_until(lambda: is_let_in(raw_socket(server)), "there is room again")


def test_a_chosen_port_that_is_in_use_stops_the_start(server, new_server):
    port = http_port(server)
    assert f"http://127.0.0.1:{port}/" in server.log()
    refusal = new_server({**HTTP, "admin.serverPort": port}).refusal()
    assert f"127.0.0.1:{port}: Address already in use; check admin.serverPort" in refusal


def test_a_default_port_that_is_in_use_does_not(new_server):
    # On a loopback address of its own, since 127.0.0.1:8080 may be anyone's.
    number = free_port()
    address = f"127.80.{number >> 8}.{number & 255}"
    with socket.socket() as holder:
        with contextlib.suppress(OSError):  # If another program has this port on all addresses, it is taken too.
            holder.bind((address, 8080))
            holder.listen()
        server = new_server({"admin.enableServer": None, "admin.serverAddress": address}).start()
    assert f"cannot serve HTTP on {address}:8080: Address already in use; running on without it" in server.log()
    server.connect().ok(wire.create("/a"))


def test_each_member_of_a_local_ensemble_has_a_port(tmp_path):
    with subprocess.Popen([ROOKERY, "serve", "--ensemble", "2", "--port", "0"], cwd=tmp_path, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as program:
        try:
            pages = {re.search(r"http://\S+", program.stderr.readline())[0] for _ in range(2)}
            assert len(pages) == 2
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for page in pages:
                with direct.open(page + "healthz", None, PATIENCE) as answer:
                    assert answer.read() == b"ok\n"
        finally:
            program.terminate()

"""Handshakes, expiry, and the nodes that the server removes by itself."""

import time

import pytest

import wire
from client import changes, wait_until
from wire import DELETED, Error, Mode


def test_the_timeout_is_clamped_at_each_handshake(new_server):
    server = new_server({"tickTime": 2000, "maxSessionTimeout": None}).start()
    assert [server.connect(timeout=ms).timeout for ms in (-1, 0, 5000, 10**6)] == [4000, 4000, 5000, 40_000]
    assert server.resume(server.connect(timeout=20_000), timeout=30_000).timeout == 30_000


def test_resuming_closes_the_older_connection_and_forgets_its_logins(server):
    first = server.connect("ann:pw")
    assert first.ok(wire.who_am_i()) == [("digest", "ann"), ("ip", "127.0.0.1")]
    second = server.resume(first)
    assert first.connection.read_to_end() == b""
    assert second.ok(wire.who_am_i()) == [("ip", "127.0.0.1")]


def test_closed_and_unknown_sessions_do_not_resume(server, client):
    client.ok(wire.close_session())
    assert client.connection.read_to_end() == b""
    assert server.resume(client).session == 0
    assert server.connect(session=12345).session == 0


def test_a_client_from_the_future_gets_no_reply(server):
    connection = server.open()
    connection.write(wire.handshake(last_zxid=2**60))
    assert connection.read_to_end() == b""


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_sessions_survive_a_restart(server, client, how):
    closed = server.connect()
    closed.ok(wire.close_session())
    client.ok(wire.create("/mine", mode=Mode.ephemeral))
    server.restart(how)
    assert server.resume(closed).session == 0
    assert server.connect().session not in (client.session, closed.session)
    resumed = server.resume(client)
    assert resumed.ok(wire.get_ephemerals("/")) == ["/mine"]
    resumed.ok(wire.close_session())
    assert not server.connect().has("/mine")


@pytest.mark.parametrize("drop", [True, False])
def test_a_silent_session_expires_and_never_early(server, client, drop):
    owner = server.connect(timeout=1000)
    owner.ok(wire.create("/mine", mode=Mode.ephemeral))
    client.ok(wire.exists("/mine", watch=True))
    last_sign = time.monotonic()
    owner.ok(wire.get_data("/mine"))
    if drop:
        owner.drop()
    assert changes([client.receive()]) == [(DELETED, "/mine")]
    silence = time.monotonic() - last_sign
    print(f"expired {(silence - 1) * 1000:.0f} ms late")
    assert 1 <= silence < 10
    assert drop or owner.connection.read_to_end() == b""


def test_any_request_keeps_a_session_alive(server):
    requests = [wire.ping(), wire.get_data("/"), wire.set_data("/"), wire.delete("/missing")]
    clients = [server.connect(timeout=2000) for _ in requests]
    deadline = time.monotonic() + 3
    while time.monotonic() < deadline:
        for client, request in zip(clients, requests):
            client.call(request)
        time.sleep(0.2)
    assert all(server.resume(client).session == client.session for client in clients)


def test_a_restart_grants_a_full_timeout_and_no_more(server):
    server.connect(timeout=1500).ok(wire.create("/mine", mode=Mode.ephemeral))
    server.kill()
    time.sleep(0.7)
    restarted = time.monotonic()
    observer = server.start().connect()
    wait_until(lambda: not observer.has("/mine"), "the session expires")
    assert time.monotonic() - restarted >= 1.5


@pytest.fixture
def reaper(new_server):
    return new_server({"znode.container.checkIntervalMs": 50}).start()


def sweep(client):
    """Returns once the server has looked for nodes to reap."""
    client.ok(wire.create_ttl("/marker", ttl=1))
    wait_until(lambda: not client.has("/marker"), "a sweep has run")


def test_a_container_goes_after_its_last_child(reaper):
    client = reaper.connect()
    client.ok(wire.create_container("/unused"), wire.create_container("/outer"), wire.create_container("/outer/inner"),
              wire.create("/outer/inner/child"), wire.create("/plain"), wire.create("/plain/child"),
              wire.delete("/plain/child"))
    reaper.restart("kill")
    client = reaper.connect()
    sweep(client)
    client.ok(wire.add_watch("/outer", recursive=True), wire.delete("/outer/inner/child"))
    wait_until(lambda: not client.has("/outer"), "both containers are reaped")
    assert changes(client.take_events()) == [
        (DELETED, "/outer/inner/child"), (DELETED, "/outer/inner"), (DELETED, "/outer")]
    assert client.ok(wire.get_children("/")) == ["plain", "unused", "zookeeper"]


@pytest.mark.rookery_only
def test_the_flags_choose_a_container_whatever_the_opcode(reaper):
    client = reaper.connect()
    if client.error(wire.create("/c", mode=Mode.container)) != Error.BadArguments:
        client.ok(wire.create("/c/child"), wire.delete("/c/child"))
    wait_until(lambda: not client.has("/c"), "no persistent node stands in for the container")


def test_a_ttl_node_goes_once_it_is_old_and_childless(reaper):
    client = reaper.connect()
    client.ok(wire.multi(wire.create_ttl("/parent", ttl=1), wire.create("/parent/child")),
              wire.create_ttl("/lasting", ttl=3_600_000), wire.create_ttl("/renewed", ttl=1500))
    sweep(client)
    renewed = client.ok(wire.set_data("/renewed"))
    assert renewed.owner == 0
    wait_until(lambda: not client.has("/renewed"), "the node is reaped")
    assert time.time() * 1000 >= renewed.mtime + 1500
    reaper.restart()
    client = reaper.connect()
    client.ok(wire.delete("/parent/child"))
    wait_until(lambda: not client.has("/parent"), "the parent is reaped")
    assert client.has("/lasting")


def test_ttl_nodes_need_extended_types(new_server):
    client = new_server({"extendedTypesEnabled": "false"}).start().connect()
    assert client.error(wire.create_ttl("/a", ttl=1000)) == Error.Unimplemented


def test_skip_acl_allows_everything_but_an_invalid_acl(new_server):
    client = new_server({"skipACL": "yes"}).start().connect()
    client.ok(wire.create("/a", acl=[wire.Acl(0, "world", "anyone")]), wire.get_data("/a", True), wire.set_data("/a"))
    assert len(client.take_events()) == 1
    assert client.error(wire.create("/b", acl=[])) == Error.InvalidACL

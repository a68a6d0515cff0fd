"""Faults that ZooKeeper or one of its re-implementations once shipped."""

import pytest

import wire
from wire import CREATED, DATA_CHANGED, Error, Mode, Part
from client import changes, wait_until


def test_a_dropped_socket_resumes_the_same_session(server, client):
    client.ok(wire.create("/mine", mode=Mode.ephemeral))
    client.drop()
    resumed = server.resume(client)
    assert (resumed.session, resumed.password) == (client.session, client.password)
    assert resumed.ok(wire.exists("/mine")).owner == client.session


def test_an_expired_session_is_answered_with_zeros(server, client):
    owner = server.connect(timeout=1000)
    owner.ok(wire.create("/mine", mode=Mode.ephemeral))
    owner.drop()
    wait_until(lambda: not client.has("/mine"), "the session expires")
    late = server.resume(owner)
    assert (late.timeout, late.session, late.password) == (0, 0, bytes(16))
    assert late.connection.read_to_end() == b""


def test_a_recursive_watch_names_the_descendant(client):
    client.ok(wire.create("/a"), wire.create("/a/b"), wire.add_watch("/a", recursive=True), wire.create("/a/b/c"))
    assert changes(client.take_events()) == [(CREATED, "/a/b/c")]


def test_a_parent_notices_a_delete_but_not_a_set(client):
    before = client.ok(wire.create("/p"), wire.create("/p/c"), wire.exists("/p"))
    assert client.ok(wire.set_data("/p/c", b"x"), wire.exists("/p")) == before
    zxid = client.call(wire.delete("/p/c")).zxid
    assert client.ok(wire.exists("/p")) == before._replace(cversion=2, pzxid=zxid, children=0)


def test_a_failed_multi_fires_nothing_and_keeps_the_watch(client):
    client.ok(wire.create("/a"), wire.get_data("/a", watch=True))
    client.call(wire.multi(wire.set_data("/a"), wire.delete("/missing")))
    assert client.take_events() == []
    assert client.ok(wire.set_data("/a")).version == 1
    assert changes(client.take_events()) == [(DATA_CHANGED, "/a")]


@pytest.mark.parametrize("close_session", [True, False])
def test_watches_end_with_their_connection(server, client, close_session):
    client.ok(wire.add_watch("/a"), wire.add_watch("/b", recursive=True), wire.get_children("/", watch=True))
    assert server.metric("watch_count") >= 3
    if close_session:
        client.ok(wire.close_session())
    client.drop()
    wait_until(lambda: server.metric("watch_count") == 0, "no watch is left")


@pytest.mark.rookery_only
@pytest.mark.parametrize("stray", [wire.get_acl("/"), wire.sync("/"), wire.get_data("/")], ids=repr)
def test_a_multi_with_a_foreign_part_is_refused_and_not_logged(server, client, stray):
    before = client.call(wire.create("/before")).zxid
    reply = client.call(wire.multi(wire.create("/a"), stray))
    assert (reply.error, reply.zxid) == (Error.MarshallingError, before)
    assert not client.has("/a")
    server.restart("kill")
    assert server.connect().ok(wire.get_children("/")) == ["before", "zookeeper"]


def test_a_failed_multi_has_a_result_for_every_part(client):
    reply = client.call(wire.multi(wire.create("/a"), wire.delete("/missing"), wire.create("/b")))
    assert reply.error == Error.Ok
    assert reply.value == [Part(-1, code, code) for code in (Error.Ok, Error.NoNode, Error.RuntimeInconsistency)]


@pytest.mark.parametrize("read_only_byte, size", [(b"", 36), (b"\0", 37), (b"\1", 37)])
def test_the_connect_reply_has_a_read_only_byte_only_if_the_request_had(server, read_only_byte, size):
    connection = server.open()
    connection.write(wire.handshake(read_only_byte=read_only_byte))
    reply = connection.read_frame()
    assert len(reply) == size and not any(reply[36:])


@pytest.mark.rookery_only
def test_closing_a_session_with_over_a_megabyte_of_ephemeral_paths(server, client):
    client.ok(wire.create("/p"), *(wire.create(f"/p/{n:01000}", mode=Mode.ephemeral) for n in range(1500)))
    client.ok(wire.close_session())
    server.restart("kill")
    stat = server.connect().ok(wire.exists("/p"))
    assert (stat.children, stat.cversion) == (0, 3000)

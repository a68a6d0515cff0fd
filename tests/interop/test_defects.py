"""Defects of ZooKeeper 3.9 that Rookery does not copy."""

import pytest

import wire
from client import changes
from wire import ALL, DATA_CHANGED, Acl, Error, Mode, Request

pytestmark = pytest.mark.rookery_only

PRIVATE = [Acl(ALL, "digest", wire.digest("ann:pw"))]


def set_quota(client, limits, stats=b"count=0,bytes=0"):
    client.ok(wire.create("/q"), wire.create("/zookeeper/quota/q"),
              wire.create("/zookeeper/quota/q/zookeeper_limits", limits),
              wire.create("/zookeeper/quota/q/zookeeper_stats", stats))


def test_create_ttl_without_a_ttl_mode_is_refused(server, client):
    for mode in (Mode.persistent, Mode.ephemeral, Mode.sequential, Mode.container):
        assert client.error(wire.create_ttl("/a", mode=mode, ttl=-1)) == Error.BadArguments
    server.restart("kill")
    assert server.connect().ok(wire.get_children("/")) == ["zookeeper"]


def test_no_node_is_of_another_kind_than_its_flags_say(client):
    reply = client.call(wire.create_container("/a", mode=Mode.ephemeral))
    assert reply.error == Error.BadArguments or reply.value[1].owner == client.session


def test_a_write_behind_set_acl_meets_the_new_acl(client):
    client.ok(wire.create("/a"))
    replies = client.calls(wire.set_acl("/a", PRIVATE), wire.set_data("/a"), wire.create("/a/b"))
    assert [reply.error for reply in replies] == [Error.Ok, Error.NoAuth, Error.NoAuth]


@pytest.mark.parametrize("password", [bytes(16), b"", None, bytes(17)], ids=repr)
def test_a_wrong_password_leaves_the_owner_connected(server, client, password):
    client.ok(wire.create("/mine", mode=Mode.ephemeral))
    assert server.resume(client, password=password).session == 0
    assert client.ok(wire.set_data("/mine")).owner == client.session


def test_passwords_do_not_follow_from_session_ids(new_server):
    clients = [server.connect() for server in (new_server().start(), new_server().start()) for _ in range(10)]
    assert len({client.password for client in clients}) == 20


def test_the_internal_delete_opcode_is_unknown(server, client):
    client.ok(wire.create("/a"))
    assert client.error(Request(20, wire.string("/a"))) == Error.Unimplemented
    assert client.connection.read_to_end() == b""
    assert server.connect().has("/a")


def test_set_watches_tells_nothing_of_unreadable_nodes(server, client):
    since = client.call(wire.create("/open")).zxid
    server.connect("ann:pw").ok(wire.create("/secret", acl=PRIVATE), wire.set_data("/secret"),
                                wire.create("/secret/child"), wire.set_data("/open"))
    client.ok(wire.set_watches(since, data=["/secret", "/open"], exist=["/secret"], child=["/secret"]))
    assert changes(client.take_events()) == [(DATA_CHANGED, "/open")]


def test_hard_quotas_hold_for_multis_and_pipelines(new_server):
    client = new_server({"enforceQuota": "true"}).start().connect()
    set_quota(client, b"count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3")
    creates = [wire.create(f"/q/{n}") for n in range(4)]
    assert client.call(wire.multi(*creates)).value[2].error == Error.QuotaExceeded
    assert [reply.error for reply in client.calls(*creates)] == [Error.Ok] * 2 + [Error.QuotaExceeded] * 2
    assert client.ok(wire.get_data("/zookeeper/quota/q/zookeeper_stats"))[0] == b"count=3,bytes=0"


@pytest.mark.parametrize("nonsense", [None, b"", b"\xff\0", b"count=x", b"count=99999999999999999999,bytes="], ids=repr)
def test_nonsense_in_quota_nodes_stops_nothing(new_server, nonsense):
    server = new_server({"enforceQuota": "true"}).start()
    client = server.connect()
    set_quota(client, nonsense, nonsense)
    client.ok(wire.set_data("/zookeeper/quota/q/zookeeper_stats", nonsense), wire.create("/q/a", b"data"))
    server.restart("kill")
    server.connect().ok(wire.delete("/q/a"))


@pytest.mark.parametrize("path", ["", None])
def test_an_empty_or_null_path_is_not_the_root(client, path):
    for build in (wire.exists, wire.get_data, wire.get_children, wire.get_acl, wire.count_descendants, wire.create,
                  wire.set_data, wire.delete):
        assert client.error(build(path)) in (Error.NoNode, Error.BadArguments), build(path)


def test_null_ids_are_invalid_and_null_lists_are_empty(client):
    for scheme in ("world", "digest", "ip"):
        assert client.error(wire.create("/a", acl=[Acl(ALL, scheme, None)])) == Error.InvalidACL
    client.ok(wire.set_watches2(0, None, None, None, None, None))

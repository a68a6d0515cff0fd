"""Nothing that was acknowledged is lost, whenever the server is killed; damaged files are not passed over."""

import random
import resource

import pytest

import wire
from client import PATIENCE
from servers import SUPER
from wire import ALL, Acl, Mode
from writer import Writer

pytestmark = pytest.mark.rookery_only


@pytest.mark.parametrize("seed, checkpoint_bytes", [(1, None), (2, 4096), (3, 65_536)])
def test_kill_under_load(new_server, seed, checkpoint_bytes):
    moments = random.Random(seed)
    server = new_server({"checkpointBytes": checkpoint_bytes}).start()
    writers = [Writer(server, f"/writer{n}") for n in range(3)]
    for _ in range(6):
        for _ in range(moments.randint(1, 1500)):
            writer = moments.choice(writers)
            writer.fill_window()
            writer.take_reply()
        for writer in writers:
            writer.fill_window()
        server.kill()
        for writer in writers:
            writer.take_last_replies()
        server.start()
        for writer in writers:
            writer.check_and_resume(server)


def everything(client):
    nodes, pending = {}, ["/"]
    while pending:
        path = pending.pop()
        nodes[path] = client.ok(wire.get_data(path)), client.ok(wire.get_acl(path))
        pending += [f"{path.rstrip('/')}/{name}" for name in client.ok(wire.get_children(path))]
    return nodes


@pytest.mark.parametrize("how", ["stop", "kill"])
@pytest.mark.parametrize("checkpoint_bytes", [None, 1024])
def test_a_restart_changes_nothing(new_server, how, checkpoint_bytes):
    server = new_server({"checkpointBytes": checkpoint_bytes}).start()
    client = server.connect(SUPER, "ann:pw")
    client.ok(wire.create("/null", None), wire.create("/empty", b""), wire.create("/é", acl=[Acl(ALL, "auth", "")]),
              wire.create_container("/container"), wire.create_ttl("/ttl", ttl=10**8), wire.set_data("/", b"root"),
              wire.create("/mine", mode=Mode.ephemeral), wire.set_acl("/empty", [Acl(1, "ip", "10.0.0.0/8")]),
              wire.create("/zookeeper/quota/null"), wire.create("/zookeeper/quota/null/zookeeper_limits", b"count=5"),
              wire.create("/zookeeper/quota/null/zookeeper_stats"))
    for n in range(60):
        path = client.ok(wire.create("/null/", bytes(100), mode=Mode.sequential))
        client.ok(wire.delete(path) if n % 3 else wire.set_data(path, b"x"))
    before = everything(client)
    server.restart(how)
    resumed = server.resume(client, SUPER)
    assert everything(resumed) == before
    path, stat = resumed.ok(wire.create2("/null/", mode=Mode.sequential))
    assert path == "/null/0000000060" and stat.czxid > client.last_zxid
    assert resumed.ok(wire.get_data("/zookeeper/quota/null/zookeeper_stats"))[0] == b"count=22,bytes=20"


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_damaged_file_stops_the_start_and_is_named(new_server, how):
    server = new_server().start()
    client = server.connect()
    values = [random.Random(n).randbytes(500) for n in range(100)]  # Random, so that no compression hides them.
    for n, value in enumerate(values):
        client.ok(wire.create(f"/{n}", value))
    getattr(server, how)()
    mark = values[50][200:216]
    damaged = [path for path in server.data.rglob("*") if path.is_file() and mark in path.read_bytes()]
    assert damaged
    for path in damaged:
        path.write_bytes(path.read_bytes().replace(mark, bytes(16)))
    for _ in range(2):
        log = server.refusal()
        assert any(path.name in log for path in damaged), log


def test_a_full_disk_acknowledges_nothing_falsely(new_server):
    server = new_server().start(["env", "--ignore-signal=XFSZ"])
    client = server.connect()
    client.ok(wire.create("/n"))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (256 << 10, 256 << 10))  # Later writes now fail.
    acknowledged = 0
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            acknowledged = client.ok(wire.set_data("/n", bytes(10_000))).version
    assert server.process.wait(PATIENCE) > 0
    assert str(server.data) in server.log().splitlines()[-1]
    assert server.start().connect().ok(wire.exists("/n")).version >= acknowledged

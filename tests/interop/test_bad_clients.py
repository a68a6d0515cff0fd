"""Broken clients cost a bounded amount of memory, and the others are still served."""

import contextlib
import random

import pytest

import wire
from client import Client, wait_until
from wire import Error, Request

pytestmark = pytest.mark.rookery_only


def offer(connection, data):
    """Writes what the socket takes at once; the server may well stop reading or hang up."""
    connection.socket.settimeout(0.02)
    with contextlib.suppress(ConnectionError, TimeoutError):
        connection.write(data)


def unreading(server):
    return Client(server.open(receive_buffer=4096), timeout=120_000)


def malformed_frames(server):
    for start in (wire.int32(-1), wire.int32(2**31 - 1), wire.int32(0), wire.buffer(b"short"), b"GET / HTTP/1.1\r\n"):
        for connection in (server.open(), server.connect().connection):
            connection.write(start)
            assert connection.read_to_end() == b""
    client = server.connect()
    huge = wire.int32(2**31 - 1)
    for request in (Request(4, huge), Request(1, wire.string("/a") + wire.buffer(b"") + huge),
                    Request(101, wire.int64(0) + huge), Request(14, b"\0\0\0\1")):
        assert client.error(request) == Error.MarshallingError
    noise = random.Random(1)
    for op in range(-12, 110):
        offer(server.connect().connection, Request(op, noise.randbytes(noise.randrange(60))).frame())


def unfinished_frames(server):
    almost = wire.int32(wire.MAX_FRAME) + bytes(wire.MAX_FRAME - 1)
    for _ in range(150):
        offer(server.open(), almost)
        offer(server.connect().connection, almost)


def readers_that_never_read(server):
    server.connect().ok(wire.create("/big", bytes(1_000_000)))
    for _ in range(40):
        offer(unreading(server).connection, wire.get_data("/big").frame() * 2000)
    for _ in range(10):
        offer(unreading(server).connection, (wire.set_data("/").frame() + wire.get_data("/big").frame()) * 2000)
    offer(unreading(server).connection, wire.multi_read(*[wire.get_data("/big")] * 2000).frame())


def watchers_that_never_read(server):
    path = "/" + "w" * 4000
    for _ in range(40):
        unreading(server).ok(wire.add_watch(path))
    server.connect().ok(wire.create(path), *[wire.set_data(path)] * 4000)


def deep_path(server):
    client = server.connect()
    depth = 10_000
    for level in range(0, depth, 20):
        client.ok(*(wire.create("/d" * (level + n + 1)) for n in range(20)))
    client.ok(wire.add_watch("/d", recursive=True), wire.exists("/d" * depth, watch=True), wire.set_data("/d" * depth))
    assert len(client.take_events()) == 1
    assert client.ok(wire.count_descendants("/d")) == depth - 1


def test_all_at_once(new_server):
    server = new_server().start()
    bystander = server.connect(timeout=120_000)
    bystander.ok(wire.create("/bystander"))
    troubles = [malformed_frames, unfinished_frames, readers_that_never_read, watchers_that_never_read, deep_path]
    for trouble in troubles:
        trouble(server)
        bystander.ok(wire.get_data("/bystander", watch=True), wire.set_data("/bystander", bytes(100_000)))
        assert len(bystander.take_events()) == 1
        assert server.connect().has("/bystander")
        print(f"{trouble.__name__}: {server.peak_resident_bytes() >> 20} MB")
    if not server.is_sanitized():
        assert server.peak_resident_bytes() < 256 << 20
    server.restart("kill")
    assert server.connect().ok(wire.count_descendants("/d")) == 9999


def test_running_out_of_descriptors(new_server):
    server = new_server().start(["prlimit", "--nofile=256"])
    bystander = server.connect()
    crowd = [server.open() for _ in range(300)]
    bystander.ok(wire.create("/big"))
    for n in range(100):  # Enough for the store to need new files.
        bystander.ok(wire.set_data("/big", random.Random(n).randbytes(1_000_000)))
    for connection in crowd:
        connection.drop()
    wait_until(server.is_serving, "new connections are served again")
    assert server.connect().ok(wire.exists("/big")).version == 100


def test_a_connection_without_a_handshake_is_closed(server):
    silent, halting = server.open(), server.open()
    halting.write(wire.handshake()[:-1])
    assert (silent.read_to_end(), halting.read_to_end()) == (b"", b"")


def test_a_slow_reader_gets_every_reply(server, client):
    client.ok(wire.create("/big", bytes(1_000_000)))
    reader = server.connect()
    reader.send(*[wire.get_data("/big"), wire.set_data("/")] * 150)
    client.ok(wire.create("/meanwhile"))
    replies = [reader.receive() for _ in range(300)]
    assert [reply.value.version for reply in replies[1::2]] == list(range(1, 151))

"""Thousands of clients that one thread runs at once."""

import contextlib
import dataclasses
import math
import selectors
import time

import wire
from client import PATIENCE
from scenarios.bystanders import LONG_SESSION_MS
from scenarios.measures import DROPPED, UNSERVED

WAVE = 200
# Each client moves at most this much before the next has its turn, as if the clients shared a network.
CHUNK = 64 * 1024
ZXID_END = 16  # In a reply with its length prefix.


def address(number):
    """One of 250 loopback addresses, none of which a bystander has."""
    return f"127.0.1.{1 + number % 250}"


def open_sessions(server, count, source=None, timeout=LONG_SESSION_MS, **options):
    """Returns connections that each have a new session, and its ConnectResponse as `granted`.

    Without a `source`, the connections come from many addresses. The usual timeout is so long that they need not ping.
    """
    connections = []
    for start in range(0, count, WAVE):
        wave = [server.open(source=source or address(n), **options) for n in range(start, min(count, start + WAVE))]
        for connection in wave:
            connection.write(wire.handshake(timeout))
        for connection in wave:
            connection.granted = wire.Reader(connection.read_frame()).connect_response()
        connections += wave
    return connections


def ask_all(connections, request):
    """Sends one small request on each connection, and checks that all succeed."""
    for connection in connections:
        connection.write(request.frame())
    for connection in connections:
        assert wire.Reader(connection.read_frame()).header().error == wire.Error.Ok


class SuccessfulReply:
    """A reply without an error, whose body has `size` bytes and starts with `start`."""

    def __init__(self, size, start=b""):
        self.known = wire.int32(wire.Error.Ok) + start
        self.size = ZXID_END + 4 + size

    def has(self, offset, chunk):
        known_part = chunk[max(0, ZXID_END - offset):max(0, ZXID_END + len(self.known) - offset)]
        return not known_part or self.known.startswith(known_part, max(0, offset - ZXID_END))


class Events:
    """The events of one change to each of `paths`.

    Only the watcher that is furthest ahead adds to `heard`, and the others are compared with it. So each event has to
    be decoded only once, however many watchers get it.
    """

    def __init__(self, change, paths):
        self.changes = [(change, path) for path in paths]
        self.size = sum(ZXID_END + 12 + len(wire.string(path)) for path in paths)
        self.heard = bytearray()

    def has(self, offset, chunk):
        self.heard += chunk[len(self.heard) - offset:]
        return self.heard.startswith(chunk, offset)

    def are_in_order(self):
        readers = map(wire.Reader, wire.split_frames(bytes(self.heard))[0])
        return [reader.event(reader.header())[1:] for reader in readers] == self.changes


@dataclasses.dataclass
class Progress:
    unsent: memoryview
    received: int = 0


def converse(trial, connections, request, due, bytes_per_second=math.inf, patience=2 * PATIENCE):
    """All connections send the bytes `request` at once, and read what is `due`. Each has an equal share of the pace.

    `due` is a SuccessfulReply or Events. The trial counts the clients that are dropped, or do not get exactly that.
    """
    buffer = memoryview(bytearray(CHUNK))
    deadline, served = time.monotonic() + patience, 0
    round_seconds = CHUNK * len(connections) / bytes_per_second

    def take_turn(socket, progress, ready):
        """Returns whether the client has more to do."""
        nonlocal served
        if ready & selectors.EVENT_WRITE:
            progress.unsent = progress.unsent[socket.send(progress.unsent[:CHUNK // 2]):]
            if not progress.unsent:
                selector.modify(socket, selectors.EVENT_READ, progress)
            return True
        size = socket.recv_into(buffer)
        if not size:
            raise ConnectionResetError
        is_right = due.has(progress.received, buffer[:size])
        progress.received += size
        served += is_right and progress.received == due.size
        return is_right and progress.received < due.size

    with selectors.DefaultSelector() as selector:
        for connection in connections:
            connection.socket.setblocking(False)
            selector.register(connection.socket, selectors.EVENT_WRITE if request else selectors.EVENT_READ,
                              Progress(memoryview(request)))
        while selector.get_map() and (began := time.monotonic()) < deadline:
            for key, ready in selector.select(1):
                try:
                    with contextlib.suppress(BlockingIOError):
                        if not take_turn(key.fileobj, key.data, ready):
                            selector.unregister(key.fileobj)
                except ConnectionError:
                    trial.add(DROPPED, 1)
                    selector.unregister(key.fileobj)
            time.sleep(max(0, began + round_seconds - time.monotonic()))
    trial.add(UNSERVED, len(connections) - served)

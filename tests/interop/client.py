"""The blocking client of the tests and of tools/bench. It never pings, retries or reconnects by itself."""

import collections
import itertools
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import wire
from wire import Batch, Change, Error, Event, Op, Reply, Request

Value = TypeVar("Value")
Message = Event | Batch | Reply

PATIENCE = 30  # The seconds that any one step may take on a loaded machine.


def wait_until(condition: Callable[[], Value], what: str) -> Value:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while True:
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def changes(events: Iterable[Event]) -> list[tuple[Change, str | None]]:
    return [(event.change, event.path) for event in events]


class Connection:
    """A socket to a loopback port. Reading raises ConnectionError once the server has closed the connection."""

    def __init__(self, port: int, source: str | None = None, receive_buffer: int | None = None,
                 tls: ssl.SSLContext | None = None, patience: float = PATIENCE) -> None:
        self.socket = socket.socket()
        try:
            self.socket.settimeout(patience)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if receive_buffer:
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
            if source:
                self.socket.bind((source, 0))
            self.socket.connect(("127.0.0.1", port))
            if tls:
                self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        except OSError:
            self.socket.close()
            raise
        self.input = self.socket.makefile("rb")

    def write(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read(self, size: int) -> bytes:
        data = self.input.read(size)
        if len(data) < size:
            raise ConnectionResetError("the server closed the connection")
        return data

    def read_frame(self) -> bytes:
        return self.read(wire.Reader(self.read(4)).int32())

    def read_to_end(self) -> bytes:
        """Returns all that still arrives before the server closes the connection."""
        data = bytearray()
        try:
            for chunk in iter(self.input.read1, b""):
                data += chunk
        except ConnectionResetError:
            pass
        return bytes(data)

    def drop(self) -> None:
        self.input.close()
        self.socket.close()


def four_letter_word(port: int, word: str, patience: float = PATIENCE) -> str:
    connection = Connection(port, patience=patience)
    try:
        connection.write(word.encode())
        return connection.read_to_end().decode()
    finally:
        connection.drop()


class Client:
    """A session on one connection. `session` is 0 if the server refused to resume it."""

    def __init__(self, connection: Connection, **handshake: Any) -> None:
        self.connection = connection
        connection.write(wire.handshake(**handshake))
        self.timeout, self.session, self.password = wire.Reader(connection.read_frame()).connect_response()
        self.last_zxid: int = handshake.get("last_zxid", 0)  # As in the Java client, only replies advance it.
        self.events: list[Event | Batch] = []
        self.unanswered: collections.deque[tuple[int, Request]] = collections.deque()
        self.xids = itertools.count(1)

    def send(self, *requests: Request) -> None:
        numbered = [(request.xid or next(self.xids), request) for request in requests]
        self.unanswered.extend(numbered)
        self.connection.write(b"".join(request.frame(xid) for xid, request in numbered))

    def receive(self) -> Message:
        reader = wire.Reader(self.connection.read_frame())
        header = reader.header()
        message: Message
        if header.xid == wire.EVENT_XID:
            message = reader.event(header)
        elif header.xid == wire.STREAM_XID:
            message = reader.batch(header)
        elif header.xid == wire.PING_XID and self.unanswered and self.unanswered[0][0] != wire.PING_XID:
            return self.receive()  # While a request waits for long, Rookery sends ping replies as heartbeats.
        else:
            expected_xid, request = self.unanswered.popleft()
            assert header.xid == expected_xid, f"the reply to {request} has xid {header.xid}"
            message = reader.reply(header, request)
            self.last_zxid = max(self.last_zxid, header.zxid)
        reader.finish()
        return message

    def exchange(self, *requests: Request) -> list[Message]:
        """Pipelines the requests, and returns all events and replies up to the last reply, in order."""
        self.send(*requests)
        messages = []
        while self.unanswered:
            messages.append(self.receive())
        return messages

    def calls(self, *requests: Request) -> list[Reply]:
        """Pipelines the requests, and returns their replies. Events and batches are kept for `take_events`."""
        messages = self.exchange(*requests)
        self.events += [message for message in messages if not isinstance(message, Reply)]
        return [message for message in messages if isinstance(message, Reply)]

    def call(self, request: Request) -> Reply:
        return self.calls(request)[-1]

    def error(self, request: Request) -> Error:
        return self.call(request).error

    def ok(self, *requests: Request) -> Any:
        """Asserts that each request succeeds, and each part of a multi. Returns the value in the last reply."""
        for start in range(0, len(requests), 200):  # With 200 in flight, neither side blocks in a write.
            batch = requests[start:start + 200]
            for request, reply in zip(batch, self.calls(*batch)):
                parts = reply.value if request.op == Op.multi and not reply.error else []
                assert not reply.error and not any(part.error for part in parts), f"{request}: {reply}"
        return reply.value

    def has(self, path: str) -> bool:
        error = self.error(wire.exists(path))
        assert error in (Error.Ok, Error.NoNode)
        return error == Error.Ok

    def take_events(self) -> list[Event | Batch]:
        """Returns every event that is due so far. A ping collects them, since they must arrive before its reply."""
        self.ok(wire.ping())
        events, self.events = self.events, []
        return events

    def drop(self) -> None:
        """Closes the socket and leaves the session open."""
        self.connection.drop()

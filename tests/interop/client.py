"""A blocking client that hides nothing: no pings, retries or reconnects unless a test asks for them."""

import collections
import itertools
import socket
import time

import wire
from wire import Error, Event, Reply

PATIENCE = 30  # Seconds that anything may take on a loaded machine.


def wait_until(condition, what):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


def changes(events):
    return [(event.change, event.path) for event in events]


class Connection:
    """A socket to a loopback port. A closed peer is a ConnectionError."""

    def __init__(self, port, source="127.0.0.1", receive_buffer=None):
        self.socket = socket.socket()
        self.socket.settimeout(PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.input = self.socket.makefile("rb")
        try:
            self.socket.bind((source, 0))
            self.socket.connect(("127.0.0.1", port))
        except OSError:
            self.drop()
            raise

    def write(self, data):
        self.socket.sendall(data)

    def read(self, size):
        data = self.input.read(size)
        if len(data) < size:
            raise ConnectionResetError("the server closed the connection")
        return data

    def read_frame(self):
        return self.read(wire.Reader(self.read(4)).int32())

    def read_to_end(self):
        """What still arrives before the server closes the connection."""
        data = bytearray()
        try:
            while chunk := self.input.read1():
                data += chunk
        except ConnectionResetError:
            pass
        return bytes(data)

    def drop(self):
        self.input.close()
        self.socket.close()


class Client:
    """A session on one connection. `session` is 0 if the server refused to resume it."""

    def __init__(self, connection, **handshake):
        self.connection = connection
        connection.write(wire.handshake(**handshake))
        reader = wire.Reader(connection.read_frame())
        protocol, self.timeout, self.session = reader.unpack(">iiq")
        self.password = reader.buffer()
        assert (protocol, *reader.unpack("?")) == (0, False)
        reader.finish()
        self.last_zxid = handshake.get("last_zxid", 0)  # Moved by replies alone, as in the Java client.
        self.events = []
        self.unanswered = collections.deque()
        self.xids = itertools.count(1)

    def send(self, *requests):
        numbered = [(request.xid or next(self.xids), request) for request in requests]
        self.unanswered.extend(numbered)
        self.connection.write(b"".join(request.frame(xid) for xid, request in numbered))

    def receive(self):
        """The next Event, Batch or Reply."""
        reader = wire.Reader(self.connection.read_frame())
        xid, zxid, error = reader.unpack(">iqi")
        if xid == -1:
            change, state = reader.unpack(">ii")
            assert (error, state) == (0, 3)
            message = Event(zxid, wire.Change(change), reader.string())
        elif xid == wire.STREAM_XID:
            message = reader.batch(error)
        elif xid == -2 and self.unanswered and self.unanswered[0][0] == -8:
            return self.receive()  # A heartbeat in a long catch-up.
        else:
            expected, request = self.unanswered.popleft()
            assert xid == expected, f"the reply to {request} has xid {xid}"
            message = Reply(zxid, Error(error), None if error else request.read(reader))
            self.last_zxid = max(self.last_zxid, zxid)
        reader.finish()
        return message

    def exchange(self, *requests):
        """Pipelines the requests, and returns all events and replies up to the last reply, in order."""
        self.send(*requests)
        messages = []
        while self.unanswered:
            messages.append(self.receive())
        return messages

    def calls(self, *requests):
        """The replies alone; events and batches are kept for take_events."""
        messages = self.exchange(*requests)
        self.events += [message for message in messages if not isinstance(message, Reply)]
        return [message for message in messages if isinstance(message, Reply)]

    def call(self, request):
        return self.calls(request)[-1]

    def error(self, request):
        return self.call(request).error

    def ok(self, *requests):
        """The last value of requests that must all succeed, in every part."""
        for start in range(0, len(requests), 200):  # Few enough that neither side blocks in a write.
            batch = requests[start:start + 200]
            for request, reply in zip(batch, self.calls(*batch)):
                parts = reply.value if request.op == 14 and not reply.error else []
                assert not reply.error and not any(part.error for part in parts), f"{request}: {reply}"
        return reply.value

    def has(self, path):
        error = self.error(wire.exists(path))
        assert error in (Error.Ok, Error.NoNode)
        return error == Error.Ok

    def take_events(self):
        """Every event owed so far: they all come before the reply to a new request."""
        self.ok(wire.ping())
        events, self.events = self.events, []
        return events

    def drop(self):
        """Closes the socket and leaves the session open."""
        self.connection.drop()

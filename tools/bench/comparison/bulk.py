"""A client that sends requests by the thousand, for cases that need one tree across several steps."""

import collections
import socket
import ssl
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

BATCH = 1000
BATCHES_IN_FLIGHT = 4
VALUE = bytes(range(100))
HEADER_BYTES, STAT_BYTES = 20, 68
NO_NODE = -101


def sized(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


@dataclass(frozen=True)
class Operation:
    """Asked of paths of one length, it has replies of one length."""

    code: int
    after_path: bytes
    body_bytes: Callable[[int], int]  # Of the reply, given the length of the path.
    error: int = 0


CREATE = Operation(1, sized(VALUE) + struct.pack(">ii", 1, 31) + sized(b"world") + sized(b"anyone") + bytes(4),
                   lambda path: 4 + path)
GET = Operation(4, b"\0", lambda _: len(sized(VALUE)) + STAT_BYTES)
SET = Operation(5, sized(VALUE) + struct.pack(">i", -1), lambda _: STAT_BYTES)
WATCH = Operation(3, b"\1", lambda _: STAT_BYTES)
WATCH_MISSING = Operation(3, b"\1", lambda _: 0, NO_NODE)


@dataclass(frozen=True)
class Batch:
    requests: bytes
    count: int
    reply_bytes: int
    error: int


def batches(operation: Operation, pattern: bytes, numbers: Sequence[int]) -> Iterable[Batch]:
    """For the path that `pattern` gives each number, as its thousands and its units."""
    size = len(pattern % (0, 0))
    head = struct.pack(">iiii", 12 + size + len(operation.after_path), 1, operation.code, size)
    for start in range(0, len(numbers), BATCH):
        paths = [pattern % divmod(number, 1000) for number in numbers[start:start + BATCH]]
        yield Batch(head + (operation.after_path + head).join(paths) + operation.after_path, len(paths),
                    HEADER_BYTES + operation.body_bytes(size), operation.error)


class Session:
    def __init__(self, port: int, tls: ssl.SSLContext | None = None) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.socket.sendall(sized(struct.pack(">iqiq", 0, 0, 600_000, 0) + sized(bytes(16))))

    def close(self) -> None:
        self.socket.close()

    def read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := self.socket.recv_into(rest)):
                raise ChildProcessError("the server has closed a connection")
            rest = rest[count:]
        return data

    def await_greeting(self) -> None:
        self.read(int.from_bytes(self.read(4)))

    def run(self, work: Iterable[Batch]) -> None:
        sent: collections.deque[Batch] = collections.deque()
        for batch in work:
            self.socket.sendall(batch.requests)
            sent.append(batch)
            if len(sent) == BATCHES_IN_FLIGHT:
                self.check(sent.popleft())
        for batch in sent:
            self.check(batch)

    def check(self, batch: Batch) -> None:
        """Each reply must have the length and the error that are expected."""
        first = self.read(HEADER_BYTES)
        if (error := int.from_bytes(first[16:], signed=True)) != batch.error:
            raise ChildProcessError(f"a request has failed with error {error}")
        replies = first + self.read(batch.count * batch.reply_bytes - HEADER_BYTES)
        expected = struct.pack(">i12xi", batch.reply_bytes - 4, batch.error)
        if any(replies[at::batch.reply_bytes].count(expected[at]) != batch.count for at in (2, 3, 18, 19)):
            raise ChildProcessError("a reply is not the one expected")

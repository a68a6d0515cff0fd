"""Sends requests by the thousand, for cases that need one tree across several steps.

Python is too slow to encode and decode millions of messages one by one. But requests for paths of one length differ
only in their paths, and their replies all have one length. So the codec handles the first message of each batch, and
the others are made from it or compared with it.
"""

import collections
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import wire
from client import Client
from wire import Error, Op, Request

BATCH = 1000
BATCHES_IN_FLIGHT = 4
VALUE = bytes(range(100))
LENGTH_AND_ERROR_OFFSETS = (*range(4), *range(16, 20))  # In a reply with its length prefix.


@dataclass(frozen=True)
class Operation:
    request: Callable[[str], Request]  # Builds the request for a path.
    error: Error = Error.Ok  # Every reply must have this error.


CREATE = Operation(functools.partial(wire.create, data=VALUE))
GET = Operation(wire.get_data)
SET = Operation(functools.partial(wire.set_data, data=VALUE))
WATCH = Operation(functools.partial(wire.exists, watch=True))
WATCH_MISSING = Operation(WATCH.request, Error.NoNode)


@dataclass(frozen=True)
class Batch:
    frames: bytes
    count: int
    first: Request
    error: Error


def batches(operation: Operation, pattern: bytes, numbers: Sequence[int]) -> Iterable[Batch]:
    """Makes a request for each number. Its path is `pattern`, filled with the number's thousands and the remainder."""
    for start in range(0, len(numbers), BATCH):
        paths = [pattern % divmod(number, 1000) for number in numbers[start:start + BATCH]]
        first = operation.request(paths[0].decode())
        head, _, tail = first.frame().partition(paths[0])
        yield Batch(head + (tail + head).join(paths) + tail, len(paths), first, operation.error)


def run(client: Client, work: Iterable[Batch]) -> None:
    sent: collections.deque[Batch] = collections.deque()
    for batch in work:
        client.connection.write(batch.frames)
        sent.append(batch)
        if len(sent) == BATCHES_IN_FLIGHT:
            check_replies(client, sent.popleft())
    for batch in sent:
        check_replies(client, batch)


def check_replies(client: Client, batch: Batch) -> None:
    """Decodes and checks the first reply. Each other reply must have the same length and the same error."""
    reader = wire.Reader(client.connection.read_frame())
    reply = reader.reply(reader.header(), batch.first)
    reader.finish()
    if reply.error != batch.error or (batch.first.op == Op.get_data and reply.value[0] != VALUE):
        raise ChildProcessError(f"{batch.first} got {reply}")
    first, count = wire.buffer(reader.data), batch.count - 1
    others = client.connection.read(count * len(first))
    if any(others[offset::len(first)].count(first[offset]) != count for offset in LENGTH_AND_ERROR_OFFSETS):
        raise ChildProcessError("a reply is not the one expected")

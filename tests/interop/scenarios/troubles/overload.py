"""Healthy clients ask for more than the server's buffers hold. They should be slowed down, and not disconnected.

test_stalls.py runs these at smaller sizes.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import wire
from client import Client
from scenarios import bulk, crowds
from scenarios.bystanders import LONG_SESSION_MS, bystanders, healthy_client, start
from scenarios.catalogue import scenario
from scenarios.measures import UNSERVED, Measure

MB = 1_000_000
STAT_BYTES = 68
EVENTS_MISSED = Measure("Events missed or misplaced", bound=0)
EARLY_REPLIES = Measure("Replies before their events", bound=0)


def smallest_buffers(request_bytes):
    """The least that `maxBufferBytes` may be: room for one request and one reply."""
    return {"maxBufferBytes": request_bytes + (request_bytes + 1024)}


@scenario
def overload_writers(trial, clients=2000, size=100_000, keys=()):
    """2,000 clients each write 100 KB once, at the same moment."""
    server, = start(trial, voters=1, keys=keys)
    owner = server.connect(timeout=LONG_SESSION_MS)
    owner.ok(wire.create("/written"))
    crowd = crowds.open_sessions(server, clients)
    with bystanders(trial):
        write = wire.set_data("/written", random.randbytes(size))
        crowds.converse(trial, crowd, write.frame(), crowds.SuccessfulReply(STAT_BYTES))
    assert owner.ok(wire.exists("/written")).version >= clients - trial[UNSERVED], "an acknowledged write is lost"


@scenario
def overload_writers_least_buffers(trial, **sizes):
    """2,000 clients each write 100 KB at once, at the smallest `maxBufferBytes` that is allowed."""
    overload_writers(trial, keys=smallest_buffers(wire.MAX_FRAME), **sizes)


@scenario
def overload_readers(trial, clients=50, size=10 * MB, bytes_per_second=120 * MB, has_least_buffers=False):
    """50 clients read one node of 10 MB, each at 2.4 MB/s, which is 120 MB/s together."""
    request_bytes = size + 1000
    server, = start(trial, voters=1, keys={"jute.maxbuffer": request_bytes,
                                           **(smallest_buffers(request_bytes) if has_least_buffers else {})})
    value = random.randbytes(size)
    server.connect().ok(wire.create("/large", value))
    crowd = crowds.open_sessions(server, clients, receive_buffer=crowds.CHUNK)
    with bystanders(trial), trial.memory_growth(server):
        reply = crowds.SuccessfulReply(4 + size + STAT_BYTES, wire.buffer(value))
        crowds.converse(trial, crowd, wire.get_data("/large").frame(), reply, bytes_per_second)


@scenario
def overload_readers_least_buffers(trial, **sizes):
    """50 clients slowly read one node of 10 MB, at the smallest `maxBufferBytes` that is allowed."""
    overload_readers(trial, has_least_buffers=True, **sizes)


class SteadyWatcher:
    """Reads the events of rounds of writes to `paths` at a fixed pace, and keeps asking how many rounds there were."""

    def __init__(self, server, paths):
        self.paths = paths
        self.client = Client(server.open(receive_buffer=crowds.CHUNK), timeout=10_000)
        self.client.ok(wire.add_watch("/burst", recursive=True))
        self.heard = self.heard_in_place = self.early_replies = 0

    def read(self, events, bytes_per_second):
        began = monotonic()
        while self.heard < events or self.client.unanswered:
            message = self.client.receive()
            if isinstance(message, wire.Reply):
                self.early_replies += message.value.version * len(self.paths) > self.heard
                continue
            self.heard_in_place += message[1:] == (wire.DATA_CHANGED, self.paths[self.heard % len(self.paths)])
            self.heard += 1
            if self.heard % len(self.paths) == 1:
                self.client.send(wire.exists(self.paths[-1]))
            if self.heard % 100 == 0:
                sleep(max(0, began + self.heard * len(message.path) / bytes_per_second - monotonic()))


@scenario
def overload_watcher(trial, rounds=100, bytes_per_second=6 * MB):
    """A stock watcher with a 10 s session reads 6 MB/s, and falls behind a burst of 40 MB of events."""
    server, = start(trial, voters=1)
    template, numbers = f"/burst/{bulk.NUMBER}".ljust(400, "x"), range(1000)
    writer = server.connect(timeout=LONG_SESSION_MS)
    bulk.pipeline(writer.connection, [wire.create("/burst"), *bulk.multis(wire.create(template), numbers)])
    watcher = SteadyWatcher(server, [bulk.numbered(template, number) for number in numbers])
    events = rounds * len(numbers)
    with bystanders(trial), ThreadPoolExecutor() as threads:
        burst = threads.submit(bulk.pipeline, writer.connection, bulk.multis(wire.set_data(template), numbers) * rounds)
        with healthy_client(trial):
            watcher.read(events, bytes_per_second)
        with healthy_client(trial):
            burst.result()
    trial.record(EVENTS_MISSED, events - watcher.heard_in_place + max(0, watcher.heard - events))
    trial.record(EARLY_REPLIES, watcher.early_replies)

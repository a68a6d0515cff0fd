"""The clients that run during a scenario, and the figures that are worked out from what they saw."""

import contextlib
import itertools
import random
import threading
import time

from kazoo.client import KazooClient, KazooState
from kazoo.exceptions import ConnectionLoss, SessionExpiredError, SessionMovedError
from kazoo.retry import KazooRetry

import wire
from client import PATIENCE, Client, Connection
from scenarios import measures
from scenarios.measures import NEVER

SESSION_SECONDS = 10
HOLDER_SESSION_SECONDS = 4  # The least that ZooKeeper grants with its usual tickTime.
INTERRUPTIONS = (ConnectionLoss, SessionExpiredError, SessionMovedError, ConnectionError, TimeoutError)


class Actor(threading.Thread):
    """Repeats `step` until it is stopped, and notes when each step succeeded."""

    pace = 0.05

    def __init__(self):
        super().__init__(daemon=True)
        self.stopping = threading.Event()
        self.successes = []
        self.failure = None

    def run(self):
        self.successes.append(time.monotonic())
        try:
            while not self.stopping.wait(self.pace):
                with contextlib.suppress(*INTERRUPTIONS):
                    self.step()
                    self.successes.append(time.monotonic())
        except Exception as failure:
            self.failure = failure

    def has_succeeded_since(self, moment):
        if self.failure:
            raise self.failure
        return bool(self.successes) and self.successes[-1] > moment

    def longest_pause(self, end):
        if not self.has_succeeded_since(end):
            return NEVER
        return max(later - earlier for earlier, later in itertools.pairwise(self.successes)) - self.pace

    def stop(self):
        self.stopping.set()


class KazooActor(Actor):
    """A kazoo client that starts on the member `home`. kazoo itself decides when to move to another member."""

    def __init__(self, home, ensemble):
        super().__init__()
        place = ensemble.index(home)
        hosts = ",".join(f"127.0.0.1:{server.port}" for server in ensemble[place:] + ensemble[:place])
        # By default kazoo backs off for up to a minute, which would hide when the servers were back.
        self.kazoo = KazooClient(hosts, SESSION_SECONDS, randomize_hosts=False,
                                 connection_retry=KazooRetry(max_tries=-1, max_delay=0.2))
        self.kazoo.start(PATIENCE)
        self.states = []
        self.kazoo.add_listener(self.states.append)

    def stop(self):
        super().stop()
        self.kazoo.stop()
        self.kazoo.close()


class Writer(KazooActor):
    """Adds sequential children to /writes. None is removed, so their number tells which writes a reader sees."""

    def __init__(self, home, ensemble):
        super().__init__(home, ensemble)
        self.prefixes = (f"/writes/{home.id}-{attempt}-" for attempt in itertools.count())
        self.acknowledged = {}  # The time of each acknowledgement, by the node's path.

    def step(self):
        path = self.kazoo.create(next(self.prefixes), sequence=True)
        self.acknowledged[path] = time.monotonic()


class Reader(KazooActor):
    """Reads /writes and /lock. It does not share a writer's session, where its reads would wait behind the writes."""

    def __init__(self, home, ensemble):
        super().__init__(home, ensemble)
        self.reads = []  # For each read, the time at which it was sent and the number of writes that it showed.
        self.lock_zxid = None  # The czxid of /lock, once that node has been created.
        self.saw_lock_free = NEVER

    def step(self):
        sent = time.monotonic()
        self.reads.append((sent, self.kazoo.exists("/writes").numChildren))
        knows_of_lock = self.lock_zxid is not None and self.kazoo.last_zxid >= self.lock_zxid
        if knows_of_lock and self.saw_lock_free == NEVER and not self.kazoo.exists("/lock"):
            self.saw_lock_free = time.monotonic()


class SessionOpener(Actor):
    """Opens a session on each member in turn, and gives a member as long to answer as stock clients do."""

    pace = 0.1

    def __init__(self, ensemble):
        super().__init__()
        self.servers = itertools.cycle(ensemble)
        self.patience = SESSION_SECONDS / len(ensemble)

    def step(self):
        connection = Connection(next(self.servers).port, patience=self.patience)
        try:
            Client(connection, timeout=1000 * SESSION_SECONDS).send(wire.close_session())
        finally:
            connection.drop()


class Flood(Actor):
    """Pipelines sets of `size` bytes through one member: as fast as it can, or at `bytes_per_second`."""

    pace = 0
    names = itertools.count()

    def __init__(self, server, size, bytes_per_second=None):
        super().__init__()
        self.server, self.bytes_per_second = server, bytes_per_second
        self.client, path = server.connect(), f"/flood{next(self.names)}"
        self.client.ok(wire.create(path))
        count = min(200, max(1, 1_000_000 // size))
        self.batch, self.batch_bytes = [wire.set_data(path, random.randbytes(size))] * count, count * size
        self.disconnections = 0

    def step(self):
        began = time.monotonic()
        try:
            self.client = self.client or self.server.connect()
            self.client.ok(*self.batch)
        except INTERRUPTIONS:
            self.disconnections += self.client is not None
            self.client = None
            time.sleep(0.1)
            raise
        if self.bytes_per_second:
            time.sleep(max(0, began + self.batch_bytes / self.bytes_per_second - time.monotonic()))


class Clients:
    """A writer and a reader on each member, and one client that keeps opening new sessions."""

    def __init__(self, ensemble, cleanup):
        def enrol(actor):
            cleanup.callback(actor.stop)
            return actor

        self.writers = [enrol(Writer(server, ensemble)) for server in ensemble]
        self.readers = [enrol(Reader(server, ensemble)) for server in ensemble]
        self.session_opener = enrol(SessionOpener(ensemble))
        self.actors = [*self.writers, *self.readers, self.session_opener]
        self.writers[0].kazoo.create("/writes")
        self.holder_died = None
        for reader in self.readers:
            reader.kazoo.sync("/")
        for actor in self.actors:
            actor.start()

    def abandon_lock(self, server):
        """A client of this member creates the ephemeral node /lock, and dies without closing its session."""
        holder = server.connect(timeout=1000 * HOLDER_SESSION_SECONDS)
        _, lock = holder.ok(wire.create2("/lock", mode=wire.Mode.ephemeral))
        holder.drop()
        self.holder_died = time.monotonic()
        for reader in self.readers:
            reader.lock_zxid = lock.czxid

    def are_served_since(self, moment):
        return all(actor.has_succeeded_since(moment) for actor in self.actors)

    def lock_freed_after(self):
        return min(reader.saw_lock_free for reader in self.readers) - self.holder_died

    def acknowledged(self):
        return {path: moment for writer in self.writers for path, moment in writer.acknowledged.copy().items()}

    def writes_lost(self):
        """Counts the acknowledged writes that each reader's member lacks, and returns the highest count."""
        acknowledged = self.acknowledged().keys()

        def present(reader):
            reader.kazoo.sync_async("/writes").get(timeout=PATIENCE)
            return {f"/writes/{name}" for name in reader.kazoo.get_children("/writes")}

        return max(len(acknowledged - present(reader)) for reader in self.readers)

    def staleness(self):
        """The longest time for which a write had been acknowledged when a read was sent that did not show it."""
        numbered = [(int(path[-10:]), moment) for path, moment in self.acknowledged().items()]
        reads = [read for reader in self.readers for read in reader.reads]
        first_missed = {shown: min((moment for number, moment in numbered if number >= shown), default=NEVER)
                        for shown in {shown for _, shown in reads}}
        return max([0, *(sent - first_missed[shown] for sent, shown in reads)])

    def figures(self, end):
        """`end` is the time at which the trouble ended. The pause of a client that was not served after it is NEVER."""
        kazoo_actors = self.writers + self.readers
        return {
            measures.SESSIONS_LOST: sum(KazooState.LOST in actor.states for actor in kazoo_actors),
            measures.DISCONNECTED: sum(bool(actor.states) for actor in kazoo_actors),
            measures.WRITE_PAUSE: max(writer.longest_pause(end) for writer in self.writers),
            measures.READ_PAUSE: max(reader.longest_pause(end) for reader in self.readers),
            measures.SESSION_PAUSE: self.session_opener.longest_pause(end),
            measures.STALENESS: self.staleness(),
            measures.LOCK_FREED: self.lock_freed_after(),
            **({measures.WRITES_LOST: self.writes_lost()} if self.are_served_since(end) else {})}

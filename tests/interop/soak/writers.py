"""The clients that change the tree. Names never repeat and the tree keeps its size, so whatever grows is a leak."""

import contextlib
import itertools
import threading
import time

import wire
from client import PATIENCE
from soak.actor import LOST, SESSION_MS, Actor, connect
from wire import Error, Mode
from writer import Writer

FOLDERS = ["/ledgers", "/lock", "/visitors", "/mix", "/mix/kept", "/mix/brief", "/mix/brief/ttl"]


class Ledger(Actor):
    """Checks that no acknowledged write is lost, repeated, reordered or torn."""

    PAUSE = 0.25

    def __init__(self, ensemble, seed, name):
        super().__init__(ensemble, seed)
        self.writer = Writer(self.server, f"/ledgers/{name}", keep=100, timeout=SESSION_MS)
        self.writer.client.ok(wire.close_session())
        self.writer.client.drop()

    def restore(self):
        self.writer.client = self.client
        self.writer.check()

    def step(self):
        self.writer.fill_window()
        while self.writer.acknowledged < self.writer.sent:
            self.writer.take_reply()
            self.done += 1

    def is_finished(self):
        self.writer.check()
        return True


class Mixer(Actor):
    """Uses every kind of node, size and read. Checks that a read after `sync` shows every acknowledged write."""

    KEPT = 200

    def __init__(self, ensemble, seed, ledger):
        super().__init__(ensemble, seed)
        self.ledger, self.numbers = ledger, itertools.count()

    def step(self):
        number = next(self.numbers)
        acknowledged = self.ledger.acknowledged
        stat = self.client.ok(wire.sync("/"), wire.exists(f"{self.ledger.root}/left"))
        assert stat.version >= acknowledged, "a read after sync lacks an acknowledged write"

        data = self.random.randbytes(self.random.choices([0, 100, 4_000, 200_000], [10, 60, 29, 1])[0])
        path = self.client.ok(wire.create("/mix/kept/n", data, mode=Mode.sequential))
        acl = [*wire.OPEN, wire.Acl(wire.READ, "digest", wire.digest(f"user{number}:secret"))]
        assert self.client.ok(wire.set_acl(path, acl), wire.get_data(path))[0] == data
        box = f"/mix/brief/box{number}"
        self.client.ok(wire.set_data(path, data[:100]),
                       wire.create_ttl(f"/mix/brief/ttl/{number}", ttl=1000),
                       wire.multi(wire.create_container(box), wire.create(f"{box}/a"), wire.delete(f"{box}/a")))

        kept = [f"/mix/kept/{name}" for name in self.client.ok(wire.get_children("/mix/kept"))]
        self.client.ok(*map(wire.get_data, self.random.choices(kept, k=20)), wire.get_acl(path),
                       wire.count_descendants("/"), wire.multi_read(wire.get_data(path), wire.get_children("/")),
                       *map(wire.delete, kept[:-self.KEPT]))
        flag = wire.delete if self.client.has("/flag") else wire.create
        self.client.ok(flag("/flag"))
        self.done += 1

    def is_finished(self):
        return self.client.ok(wire.count_descendants("/mix/brief")) == 1


class Resource:
    """What the lock guards."""

    def __init__(self):
        self.mutex, self.token, self.holder = threading.Lock(), 0, None

    @contextlib.contextmanager
    def held(self, holder, token):
        assert self.mutex.acquire(blocking=False), "two hold the lock at once"
        try:
            # If a holder's release is lost with its connection, it holds the lock again with the same token.
            assert token > self.token or (token, holder) == (self.token, self.holder), "a fencing token did not rise"
            self.token, self.holder = token, holder
            yield
        finally:
            self.mutex.release()


class Contender(Actor):
    """Follows ZooKeeper's lock recipe. Checks for one holder at a time, rising tokens, and no lost wake-up."""

    PAUSE = 0.05

    def __init__(self, ensemble, seed, resource):
        super().__init__(ensemble, seed)
        self.resource, self.prefix, self.awaited = resource, f"{self.client.session:x}-", None

    def restore(self):
        self.awaited = None

    def step(self):
        if self.awaited:
            is_there = self.client.has(self.awaited)
            if not any(event.path == self.awaited for event in self.client.events):
                assert is_there, "a waiter was not woken"
                return
        self.awaited, self.client.events = None, []
        queue = sorted(self.client.ok(wire.get_children("/lock")), key=lambda name: name[-10:])
        place = next((place for place, name in enumerate(queue) if name.startswith(self.prefix)), None)
        if place is None:
            self.client.ok(wire.create(f"/lock/{self.prefix}", mode=Mode.ephemeral_sequential))
        elif place == 0:
            self.hold(f"/lock/{queue[0]}")
        elif self.client.error(wire.get_data(f"/lock/{queue[place - 1]}", watch=True)) == Error.Ok:
            self.awaited = f"/lock/{queue[place - 1]}"

    def hold(self, node):
        with self.resource.held(node, self.client.ok(wire.exists(node)).czxid):
            time.sleep(self.PAUSE)
            self.client.ok(wire.multi(wire.check(node), wire.set_data("/lock", node.encode())))
        self.client.ok(wire.delete(node))
        self.done += 1


class SessionOpener(Actor):
    """Opens short sessions that leave nodes, watches and streams behind. Checks that each ends, and not too early."""

    VISIT_MS = 2000

    def __init__(self, ensemble, seed):
        super().__init__(ensemble, seed)
        self.ends = {}  # For each visitor's ephemeral node, the earliest time at which it may be deleted.
        self.closed = set()

    def step(self):
        with contextlib.suppress(*LOST):
            self.visit()
        self.look()

    def visit(self):
        visitor = connect(self.random.choice(self.ensemble), timeout=self.VISIT_MS)
        with contextlib.closing(visitor.connection.socket), visitor.connection.input:
            name, sent = f"{visitor.session:x}", time.monotonic()
            visitor.ok(wire.auth(f"{name}:secret"), wire.create(f"/visitors/{name}", mode=Mode.ephemeral),
                       wire.get_children("/mix", watch=True), wire.add_watch(f"/never/{name}/below", recursive=True),
                       wire.open_stream(self.random.choice(["/ledgers", f"/never/{name}"]),
                                        self.random.choice(list(wire.Delivery)), credit=1000, contents=True))
            assert visitor.error(wire.exists(f"/never/{name}", watch=True)) == Error.NoNode
            if self.random.random() < 0.02:
                visitor.ok(wire.create("/lock/visitor-", mode=Mode.ephemeral_sequential))
            if self.random.random() < 0.5:
                visitor.ok(wire.close_session())
                self.closed.add(name)
            else:
                self.ends[name] = sent + visitor.timeout / 1000
            self.done += 1

    def look(self):
        present = self.client.ok(wire.sync("/"), wire.get_children("/visitors"))
        now = time.monotonic()
        assert self.closed.isdisjoint(present), "an ephemeral node outlived its closed session"
        self.closed.clear()
        for name, end in list(self.ends.items()):
            if name in present:
                assert now < end + PATIENCE, f"session 0x{name} does not expire"
            else:
                assert now >= end, f"session 0x{name} expired {end - now:.3f} s early"
                del self.ends[name]
        return present

    def is_finished(self):
        return not self.look()

"""The clients that follow the writers, with a watch or a stream of each kind."""

import itertools

import wire
from soak.actor import Actor
from wire import BatchKind, Delivery, Error, RecordType

CREDIT = 1 << 20


class Watcher(Actor):
    """Checks that no read shows a change before its event has come, on this connection or on an earlier one."""

    KINDS = ["data", "exist", "child", "persistent", "recursive"]
    PAUSE = 0.2

    def __init__(self, ensemble, seed, kind, ledger):
        super().__init__(ensemble, seed)
        self.kind, self.is_persistent = kind, kind in ("persistent", "recursive")
        self.path = {"exist": "/flag", "child": f"{ledger.root}/left", "recursive": "/mix/kept"}.get(
            kind, f"{ledger.root}/right")
        if self.is_persistent:
            self.client.ok(wire.add_watch(self.path, recursive=kind == "recursive"))
        self.seen = self.look()

    def look(self):
        read = {"child": wire.get_children2, "data": wire.get_data}.get(self.kind, wire.exists)
        value = self.client.call(read(self.path, watch=not self.is_persistent)).value
        stat = value if read is wire.exists else value[1]
        return stat and (stat.pzxid if self.kind in ("child", "recursive") else stat.mzxid)

    def restore(self):
        if self.is_persistent or not self.client.events:
            kind = "data" if self.kind == "exist" and self.seen else self.kind
            self.client.ok(wire.set_watches2(self.client.last_zxid, **{kind: [self.path]}))

    def step(self):
        seen = self.look()
        if seen != self.seen:
            assert self.client.events, f"a {self.kind} watch missed a change of {self.path}"
            assert not (seen and self.seen) or seen > self.seen, "a session's reads went backwards"
            self.done += 1
        self.seen, self.client.events = seen, []


class StreamReader(Actor):
    """Reads a stream of /ledgers, and resumes it on any member. The member `survivor` never loses its history."""

    PAUSE = 0.2

    def __init__(self, ensemble, seed, ledgers, survivor):
        super().__init__(ensemble, seed)
        self.ledgers, self.survivor = ledgers, survivor
        self.client.ok(wire.sync("/"))
        self.position = self.client.last_zxid

    def restore(self):
        self.held, self.client.events = [], []
        self.accept(self.client.error(wire.open_stream("/ledgers", self.DELIVERY, CREDIT, after=self.position,
                                                       contents=self.position is None, window_ms=200)))

    def accept(self, error):
        if error == Error.Compacted and self.server is not self.survivor:
            raise ConnectionResetError("its history starts later")
        assert error == Error.Ok, f"a stream after {self.position} got {error!r}"

    def step(self):
        batches = self.client.take_events()
        for batch in batches:
            self.accept(batch.error)
            self.held += batch.changes
            if batch.kind not in (BatchKind.partial, BatchKind.contents):
                self.check_order(batch)
                self.take(self.held)
                self.done += bool(self.held) or batch.kind == BatchKind.signal
                self.held, self.position = [], batch.position
        self.client.ok(wire.grant_credit(sum(batch.size for batch in batches)))

    def check_order(self, batch):
        if self.position is not None:
            assert batch.position >= self.position, "a stream's position went backwards"
            assert all(self.position < record.zxid <= batch.position for record in self.held), \
                "a change lies outside its batch"

    def is_finished(self):
        end = max(self.client.ok(wire.sync("/"), wire.exists(f"{ledger.root}/left")).mzxid for ledger in self.ledgers)
        self.step()
        return self.position is not None and self.position >= end and self.has_everything()


class Auditor(StreamReader):
    """Checks that an `every` stream brings each transaction whole, once and in order."""

    DELIVERY = Delivery.every

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.counts = {ledger.root: 0 for ledger in self.ledgers}

    def take(self, records):
        for _, group in itertools.groupby(records, key=lambda record: record.zxid):
            parts = list(group)
            ledger = next(ledger for ledger in self.ledgers if parts[0].path.startswith(f"{ledger.root}/"))
            number, left = self.counts[ledger.root], f"{ledger.root}/left"
            removal = [f"{left}/{number - ledger.keep:08}"] if number >= ledger.keep else []
            assert [part.path for part in parts] == [left, f"{left}/{number:08}", *removal, f"{ledger.root}/right"] \
                and parts[-1].data == b"%d" % number, f"in place of write {number}, a stream brought {parts[-1]}"
            self.counts[ledger.root] += 1

    def has_everything(self):
        return all(self.counts[ledger.root] == ledger.acknowledged for ledger in self.ledgers)


class Mirror(StreamReader):
    """Checks that a `latest` stream only gives states that the tree really had. It sometimes reloads the contents."""

    DELIVERY = Delivery.latest

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.position, self.nodes = None, {}

    def step(self):
        super().step()
        if self.random.random() < 0.01:
            self.position, self.nodes = None, {}
            self.client.ok(wire.close_stream())
            self.restore()

    def take(self, records):
        for record in records:
            if record.type == RecordType.removed:
                self.nodes.pop(record.path, None)
            else:
                self.nodes[record.path] = record.stat.version
        for ledger in self.ledgers:
            left, version = f"{ledger.root}/left/", self.nodes[f"{ledger.root}/right"]
            names = sorted(path.removeprefix(left) for path in self.nodes if path.startswith(left))
            assert (self.nodes[left[:-1]], names) == (version, ledger.names_at(version)), \
                "a mirror holds a state that the tree never had"

    def has_everything(self):
        return all(self.nodes[f"{ledger.root}/right"] == ledger.acknowledged for ledger in self.ledgers)


class Listener(StreamReader):
    """Checks that a `signal` stream only says that something has changed, and brings no changes."""

    DELIVERY = Delivery.signal

    def take(self, records):
        assert not records, "a signal came with changes"

    def has_everything(self):
        return True

"""The nodes, clients and watchers on which one step acts. Steps share nothing, so each can be rerun alone."""

import contextlib
import selectors
import threading

import wire
from client import PATIENCE
from scenarios import bulk, crowds
from scenarios.costly.shape import REQUEST_BYTES, Shape, long_acl, pick_size
from scenarios.measures import DROPPED, UNSERVED

LIMITS = b"count=-1,bytes=-1=;byteHardLimit=1000000000000;countHardLimit=1000000000"
ENDLESS_CREDIT = 1 << 40


class Audience(threading.Thread):
    """Reads and drops all that the watchers are sent, so that they are healthy clients."""

    def __init__(self, connections):
        super().__init__(daemon=True)
        self.connections, self.ended = connections, []
        self.start()

    def run(self):
        buffer = bytearray(4 * crowds.CHUNK)
        with selectors.DefaultSelector() as selector:
            for connection in self.connections:
                selector.register(connection.socket, selectors.EVENT_READ, connection)
            while selector.get_map():
                for key, _ in selector.select():
                    with contextlib.suppress(OSError):
                        if key.fileobj.recv_into(buffer):
                            continue
                    selector.unregister(key.fileobj)
                    self.ended.append(key.data)

    def dismiss(self, trial):
        """Closes the watchers' sessions. The server closes each connection once it has sent all that was due."""
        trial.add(DROPPED, len(self.ended))
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.write(wire.close_session().frame())
        self.join(PATIENCE)
        trial.add(UNSERVED, len(self.connections) - len(self.ended))


class Stage:
    """`node` is the path of each child of `directory`, with bulk.NUMBER for each of `numbers`."""

    def __init__(self, trial, root, random, scale, large, review):
        self.trial, self.random, self.scale, self.review = trial, random, scale, review
        self.root, self.quota = root, f"/zookeeper/quota{root}"
        self.shape = shape = Shape.pick(random, scale, large)
        # Any member may lead, so the same seed can act through the leader in one run and a follower in the next.
        self.member, self.watched_member = random.choice(trial.ensemble), random.choice(trial.ensemble)
        self.ancestors = [root + "/d" * level for level in range(shape.depth)]
        self.directory = f"{self.ancestors[-1]}/dir"
        self.node = f"{self.directory}/{bulk.NUMBER.ljust(shape.name_bytes, 'x')}"
        self.numbers = range(shape.nodes)
        self.data = random.randbytes(shape.data_bytes)
        self.logins = [f"u{number}:password" for number in range(shape.logins)]
        self.acl = long_acl(shape.scheme, shape.acl_bytes, self.logins[-1])
        self.node_acl = {"open": wire.OPEN, "auth": [wire.Acl(wire.ALL, "auth", "")], "long": self.acl}[shape.node_acl]
        self.audience = None

    def size(self, most):
        return pick_size(self.random, most, self.scale)

    def resize(self, nodes):
        """For a step that chooses its own number of nodes. Call it before the watchers come."""
        self.shape.nodes = max(1, nodes)
        self.shape.limit_watchers(self.scale)
        self.numbers = range(self.shape.nodes)

    def connect(self, member=None, count=1, logins=None, **options):
        """Returns connections whose sessions pass the stage's ACLs."""
        connections = crowds.open_sessions(member or self.member, count, **options)
        for login in logins or self.logins[-1:]:
            crowds.ask_all(connections, wire.auth(login))
        return connections

    def run(self, *requests, expected=wire.Error.Ok):
        bulk.pipeline(self.connection, requests, expected)

    def zxid(self):
        self.connection.write(wire.sync("/").frame())
        return wire.Reader(self.connection.read_frame()).header().zxid

    def paths(self):
        return [bulk.numbered(self.node, number) for number in self.numbers]

    def creates(self, mode=wire.Mode.persistent, **options):
        return bulk.multis(wire.create(self.node, self.data, self.node_acl, mode), self.numbers, **options)

    def sets(self):
        return bulk.multis(wire.set_data(self.node, self.data), self.numbers)

    def deletes(self):
        return bulk.multis(wire.delete(self.node), self.numbers)

    def set_watches(self, kind, zxid):
        """Returns the requests that put a watch of this kind on every node."""
        paths, step = self.paths(), max(1, REQUEST_BYTES // (4 + len(self.node)))
        return [wire.set_watches2(zxid, **{kind: paths[start:start + step]}) for start in range(0, len(paths), step)]

    def begin(self):
        """Creates the directory, without its children."""
        self.connection, = self.connect(logins=self.logins)
        self.run(*map(wire.create, self.ancestors), wire.create(self.directory, acl=self.acl))
        if self.shape.has_quota:
            self.add_quota()

    def add_quota(self):
        self.shape.has_quota = True
        self.run(wire.create(self.quota), wire.create(f"{self.quota}/zookeeper_limits", LIMITS),
                 wire.create(f"{self.quota}/zookeeper_stats", b"count=0,bytes=0"))

    def fill(self, requests=None):
        """Creates the children, and lets the watchers in."""
        self.run(*requests or self.creates())
        self.review("creating the nodes")
        self.admit_watchers()

    def admit_watchers(self):
        kind, zxid = self.shape.watch_kind, self.zxid()
        if kind == "stream":
            delivery = self.random.choice(list(wire.Delivery))
            requests = [wire.open_stream(self.root, delivery, ENDLESS_CREDIT, window_ms=50)]
        elif kind == "recursive":
            requests = [wire.add_watch(self.root, recursive=True)]
        else:
            requests = self.set_watches(kind, zxid) if self.shape.watchers else []
        watchers = self.connect(self.watched_member, self.shape.watchers)
        for watcher in watchers:
            bulk.pipeline(watcher, [wire.sync("/"), *requests])
        self.audience = Audience(watchers)
        self.review("setting the watches")

    def end(self):
        """Deletes the nodes and closes the connections. A step that was cut short may leave some nodes."""
        # Either the watchers leave with their watches, or the deletes fire them.
        if self.audience and self.random.random() < 0.5:
            self.dismiss_watchers()
        self.connection, = self.connect()
        with contextlib.suppress(bulk.Refused):  # The step may have deleted these nodes itself, or not created them.
            self.run(wire.sync("/"), *self.deletes())
        self.review("deleting the nodes")
        if self.audience:
            self.dismiss_watchers()
        quota = [f"{self.quota}/zookeeper_limits", f"{self.quota}/zookeeper_stats", self.quota]
        with contextlib.suppress(bulk.Refused):
            self.run(*map(wire.delete, [*quota, self.directory, *reversed(self.ancestors)]), wire.close_session())
        for member in self.trial.ensemble:
            while member.connections:
                member.connections.pop().drop()
        self.review("deleting the directory")

    def dismiss_watchers(self):
        self.audience.dismiss(self.trial)
        self.audience = None
        self.review("closing the watchers' sessions")

"""Seeded random programs of every opcode, for the differential test.

The programs avoid only those cases in which Rookery differs from ZooKeeper on purpose. Each such case is named here
once, in a comment that starts with "Avoided". test_defects.py and test_catch_up.py cover those cases.
"""

import random

import wire
from servers import SUPER
from wire import ALL, OPEN, Acl, Error, Mode, Op, Request

SESSIONS = ["root", "a", "b", "c"]  # The first is the super user, who can undo any ACL.
LOGINS = ["ann:one", "ann:two", "bob:x:y", "nocolon", "zoë:pw"]
NAMES = ["a", "ab", "b", "é"]
QUOTA = "/zookeeper/quota/q"
# Avoided: the empty path, which ZooKeeper reads as the root, and nulls that it refuses by way of an exception.
ODD_PATHS = ["/", "a", "a/b", "/a/", "//", "//a", "/a//b", "/a/.", "/a/..", "/.", "/missing/..", "/a/./b", "/a/...",
             "/a\0", "/a/\x01", "/\x7f", "/a/\x9f", "/\ue000", "/\ufff0", "/a/\ud7ff", "/a b",
             "/zookeeper", "/zookeeper/config", "/zookeeper/quota", "/zookeeper/x"]
GOOD_IDS = [("world", "anyone"), ("world", "anyone"), ("auth", ""), ("ip", "127.0.0.1"),
            ("ip", "127.0.0.0/8"), ("ip", "10.0.0.0/8"), ("ip", "0.0.0.0/0"), ("ip", "127.0.0.2/31"),
            ("sasl", "ann"), *(("digest", wire.digest(login)) for login in LOGINS)]
ODD_IDS = [("world", "ann"), ("digest", "ann"), ("digest", "a:b:c"), ("digest", "a:"), ("digest", ":b"),
           ("digest", "a:b:"), ("ip", "localhost"), ("ip", "1.2.3"), ("ip", "1.2.3.256"), ("ip", "1.2.3.4/33"),
           ("ip", "1.2.3.4/"), ("super", ""), ("x509", "CN=ann"), ("other", "x"), ("", "")]


class Program:
    def __init__(self, seed, comparison):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.comparison = comparison
        self.known = ["/a"]  # The paths that were created, oldest first. Many have been deleted since.
        self.ever_created = {"/"}
        self.hard_quota = False
        self.batched = False
        self.name = None
        for self.name in SESSIONS:
            self.connect(resume=False)

    def chance(self, probability):
        return self.random.random() < probability

    def weighted(self, choices):
        return self.random.choices(list(choices), list(choices.values()))[0]

    def several(self, make, most):
        return [make() for _ in range(self.random.randint(0, most))]

    # Values

    def path(self):
        if self.chance(0.05):
            return self.pick(ODD_PATHS)
        if self.chance(0.4):
            path = self.pick(self.known[-12:])
        else:
            path = "/" + "/".join([self.pick(["a", "ab", "q"]), *self.several(lambda: self.pick(NAMES), 2)])
        # Avoided: several writes at once under a hard quota, which ZooKeeper lets overshoot.
        return self.path() if self.batched and self.hard_quota and path.startswith("/q") else path

    def data(self):
        return self.pick([None, b"", self.random.randbytes(self.random.randint(1, 12)), b"text", b"x" * 60])

    def version(self):
        return self.pick([-1] * 8 + [0, 0, 1, 2, -2])

    def acl_entry(self):
        perms = self.pick([ALL, ALL, ALL & ~wire.READ, self.random.randrange(32), self.pick([0, 64, -1])])
        return Acl(perms, *self.pick(ODD_IDS if self.chance(0.08) else GOOD_IDS))

    def acl(self, open_share):
        if self.chance(open_share):
            return OPEN
        if self.chance(0.1):  # Avoided: a null beside other entries, which makes ZooKeeper throw as it compares them.
            return self.pick([None, [], [Acl(ALL, "auth", None)], [Acl(ALL, None, "x")]])
        return [self.acl_entry(), *self.several(self.acl_entry, 3)]

    # Requests

    def create(self):
        # Avoided: characters above U+FFFF in paths that a reply has, since ZooKeeper writes them as malformed UTF-8.
        node = ("/a/\U0001f426" if self.chance(0.005) else self.path(), self.data(), self.acl(0.8))
        # Avoided: flags that ZooKeeper accepts although they contradict the opcode. In a multi it accepts more.
        if self.chance(0.08):
            return wire.create_container(*node, self.pick([Mode.container] * 8 + [5, 7]))
        if self.chance(0.1):
            mode = self.pick([Mode.ttl] * 4 + [Mode.ttl_sequential] * 2 + ([7] if self.batched else [0, 3, 4, 7]))
            odd = [0, -1, 2**40] if mode in (Mode.ttl, Mode.ttl_sequential) else [0]
            return wire.create_ttl(*node, mode, ttl=self.pick([3_600_000] * 6 + [2**40 - 1, *odd]))
        mode = self.pick([5, 6, 7, -1] if self.chance(0.04) else [0] * 12 + [1, 1, 1, 2, 3, 3])
        return self.pick([wire.create, wire.create2])(*node, mode)

    def delete(self):
        return wire.delete(self.path(), self.version())

    def set_data(self):
        return wire.set_data(self.path(), self.data(), self.version())

    def check(self):
        return wire.check(self.path(), self.version())

    def write(self):
        return self.weighted({self.create: 5, self.delete: 4, self.set_data: 3})()

    def read(self):
        read = self.pick([wire.exists, wire.get_data, wire.get_children, wire.get_children2])
        return read(self.path(), self.chance(0.6))

    def inquiry(self):
        prefix = self.pick([None, "", " ", "/", "/a", "/a/", self.path()])
        return self.pick([wire.get_acl(self.path()), wire.get_acl(self.path()), wire.count_descendants(self.path()),
                          wire.sync(self.path()), wire.get_ephemerals(prefix), wire.who_am_i(), wire.ping(),
                          wire.get_data(f"{QUOTA}/zookeeper_stats", True)])

    def watch_request(self):
        if self.chance(0.35):
            return wire.add_watch(self.path(), self.pick([0, 1] * 10 + [2]))
        kind = self.pick([*wire.WatchKind] * 5 + [0, 6])
        return self.pick([wire.check_watches, wire.remove_watches])(self.path(), kind)

    def multi(self):
        batched, self.batched = self.batched, True
        parts = self.several(lambda: self.weighted({self.write: 30, self.check: 5, self.stray_part: 1})(), 3)
        if self.chance(0.4):  # Random parts seldom all succeed; these build on each other.
            path = self.path()
            child = f"{path}/{self.pick(NAMES)}"
            chain = [wire.create2(path), wire.create(child, self.data(), self.acl(0.8), self.pick([0, 0, 1, 2])),
                     wire.set_data(path, self.data()), wire.set_data(child), wire.check(child, 1), wire.delete(child),
                     wire.delete(path), wire.create2(path, self.data())]
            parts = [part for part in chain if self.chance(0.7)] + parts[:self.pick([0, 0, 1])]
        self.batched = batched
        return wire.multi(*parts)

    def stray_part(self):
        return self.pick([wire.get_data, wire.get_acl, wire.sync, wire.exists])(self.path())

    def multi_read(self):
        reads = [wire.get_data, wire.get_children]
        parts = self.several(lambda: self.pick(reads)(self.path(), self.chance(0.5)), 4)
        # Avoided: a multiRead of writes alone, whose error ZooKeeper sends with a body.
        if parts and self.chance(0.1):
            parts.append(self.pick([wire.exists, wire.delete])(self.path()))
        return wire.multi_read(*parts)

    def request(self):
        return self.weighted({self.write: 36, self.read: 24, self.inquiry: 10, self.watch_request: 10, self.multi: 12,
                              self.multi_read: 3})()

    # Steps

    def run(self, *requests, **options):
        replies = self.comparison.run(self.name, *requests, **options)
        for request, reply in zip(requests, replies):
            if not callable(request) and not reply.error:
                for op, _, value in reply.value if request.op == Op.multi else [(request.op, None, reply.value)]:
                    if op in (Op.create, Op.create2, Op.create_container, Op.create_ttl):
                        self.remember(value if op == Op.create else value[0])
        return replies

    def remember(self, path):
        self.ever_created.add(path)
        # Avoided: random data in a quota's nodes, which stops ZooKeeper.
        if not path.startswith("/zookeeper/quota"):
            self.known.append(path)

    def single(self):
        self.run(self.request())

    def pipeline(self):
        self.batched = True
        requests = [self.request(), *self.several(self.request, 10)]
        self.batched = False
        self.run(*requests)

    def set_acl(self):
        # Avoided: a write pipelined behind a setACL, which ZooKeeper checks against the old ACL.
        self.run(wire.set_acl(self.path(), self.acl(0.5), self.version()))

    def login(self):
        self.run(wire.auth(self.pick(LOGINS)))

    def change_quota(self):
        self.name = "root"
        count, size = self.pick([-1, 2, 4, 8]), self.pick([-1, 20, 80, 200])
        hard = self.chance(0.6)
        limits = f"count=-1,bytes=-1=;byteHardLimit={size};countHardLimit={count}" if hard else \
            f"count={count},bytes={size}"
        self.run(wire.set_data(f"{QUOTA}/zookeeper_limits", limits.encode()))
        if self.chance(0.4):
            self.run(wire.delete(f"{QUOTA}/zookeeper_limits"), wire.delete(f"{QUOTA}/zookeeper_stats"))
        if self.chance(0.8):
            self.run(wire.create(QUOTA), wire.create(f"{QUOTA}/zookeeper_limits", limits.encode()),
                     wire.create(f"{QUOTA}/zookeeper_stats", b"count=0,bytes=0"))
        self.hard_quota = hard

    def connect(self, resume):
        self.comparison.connect(self.name, resume, self.pick([-1, 0, 1, 70_000, 90_000, 2**31 - 1]))
        if self.name == "root":
            self.run(wire.auth(SUPER))
        elif self.chance(0.6):
            self.login()

    def resume(self):
        # Avoided: a wrong password, for which ZooKeeper closes the owner's connection.
        if self.chance(0.5):
            self.comparison.drop(self.name)
        self.connect(resume=True)
        self.set_watches()

    def crash(self):
        self.comparison.crash()
        for self.name in SESSIONS:
            self.connect(resume=True)
            self.set_watches()

    def set_watches(self):
        since = max(0, self.comparison.writes - self.pick([0, 0, 1, 5, 30]))
        paths = sorted({self.path() for _ in range(8)})
        errors = {path: reply.error for path, reply in zip(paths, self.run(*map(wire.exists, paths)))}
        # Avoided: nodes that the connection may not read, which ZooKeeper reports on.
        paths = [path for path in paths if errors[path] != Error.NoAuth]
        data, exist, child, *persistent = ([path for path in paths if self.chance(0.3)] for _ in range(5))
        if since < self.comparison.writes:
            # Avoided: catch-up, which ZooKeeper lacks, for persistent watches and for nodes that came and went.
            persistent = [[], []]
            exist = [path for path in exist if errors[path] == Error.Ok or path not in self.ever_created]
        if self.chance(0.3):
            self.run(lambda zxids: wire.set_watches(zxids[since], data, exist, child))
        else:
            self.run(lambda zxids: wire.set_watches2(zxids[since], data, exist, child, *persistent))

    def close(self):
        self.run(wire.close_session(), hangs_up=True)
        self.connect(resume=False)

    def misbehave(self):
        if self.chance(0.3):
            # Avoided: opcode 20, with which ZooKeeper lets anyone delete a node.
            self.run(self.pick([Request(0), Request(10), Request(999), self.check(), wire.auth("x", "other")]),
                     hangs_up=True)
            self.connect(resume=True)
        else:
            whole = self.pick([self.read, self.write, self.multi])()
            cut = Request(whole.op, whole.body[:self.random.randrange(len(whole.body))])
            self.run(self.pick([cut, cut, wire.reconfig(leaving="1"), wire.sasl(b""), wire.auth("x", "ip")]))

    def step(self):
        self.name = self.pick(SESSIONS)
        self.weighted({self.single: 70, self.pipeline: 12, self.set_acl: 7, self.login: 1, self.change_quota: 1.5,
                       self.resume: 1, self.set_watches: 2, self.close: 1, self.misbehave: 2, self.crash: 0.1})()

    def read_everything(self):
        self.name = "root"
        pending = ["/"]
        while pending:
            path = pending.pop()
            children = self.run(wire.get_children(path), wire.get_data(path), wire.get_acl(path))[0].value
            pending += [f"{path.rstrip('/')}/{name}" for name in children]

"""Sends each request to two servers, and fails where their answers differ in anything that the protocol fixes."""

import bisect
import collections
import itertools
import time

import wire
from wire import Acl, Event, Op, Part, Reply, Stat

WRITES = {Op.create, Op.create2, Op.create_container, Op.create_ttl, Op.delete, Op.set_data, Op.set_acl, Op.multi,
          Op.close_session}


def took_effect(request, reply):
    if request.op not in WRITES or reply.error:
        return False
    if request.op != Op.multi:
        return True
    return any(part.op != Op.check for part in reply.value) and reply.value[0].op != Op.error


def asks_about_one_shot_watch(request):
    is_about_watch = request.op in (Op.check_watches, Op.remove_watches)
    return is_about_watch and request.call and request.call[1][1] in list(wire.WatchKind)[:3]


class Side:
    """One of the two servers. Its messages are normalized, since zxids, times and session ids may differ."""

    def __init__(self, server):
        self.server = server
        self.clients = {}
        self.owners = {0: None}
        self.zxids = [0]  # The zxids of the writes that took effect. A zxid is compared by its index in this list.
        self.times = {0: 0}
        self.started = int(time.time() * 1000)

    def connect(self, name, resume, timeout):
        if resume:
            before = self.clients[name]
            client = self.server.resume(before, timeout=timeout)
            assert (client.session, client.password) == (before.session, before.password)
            if not before.connection.input.closed:
                assert before.connection.read_to_end() == b""
        else:
            client = self.server.connect(timeout=timeout)
            assert client.session not in self.owners
            self.owners[client.session] = len(self.owners)
        self.clients[name] = client
        return client.timeout

    def exchange(self, name, requests):
        messages = self.exchange_alike(self.clients[name], requests)
        for request, reply in zip(requests, (message for message in messages if isinstance(message, Reply))):
            if took_effect(request, reply):
                assert reply.zxid > self.zxids[-1], f"{request} reuses a zxid"
                self.zxids.append(reply.zxid)
        return self.normalize(messages)

    def exchange_alike(self, client, requests):
        """Exchanges the requests, and hides two answers in which Rookery differs on purpose.

        They are the zxid in the reply to setWatches, and whether there is a one-shot watch on a node that the client
        may not read. test_catch_up.py covers both.
        """
        probes = [wire.exists(request.call[1][0]) if asks_about_one_shot_watch(request) else None
                  for request in requests]
        sent = [each for pair in zip(probes, requests) for each in pair if each]
        messages, answered, is_unreadable = [], iter(sent), False
        for message in client.exchange(*sent):
            if isinstance(message, Reply):
                request = next(answered)
                if any(request is probe for probe in probes):
                    is_unreadable = message.error == wire.Error.NoAuth
                    continue
                if request.op in (Op.set_watches, Op.set_watches2):
                    message = message._replace(zxid=0)
                if is_unreadable and message.error == wire.Error.NoWatcher:
                    message = message._replace(error=wire.Error.Ok)
                is_unreadable = False
            messages.append(message)
        return messages

    def place(self, zxid):
        if zxid == -1:
            return -1
        place = bisect.bisect_left(self.zxids, zxid)
        assert self.zxids[place:place + 1] == [zxid], f"no write had zxid {zxid}"
        return place

    def normalize(self, value):
        if isinstance(value, Reply):  # Failed writes may use up zxids, so this one may not be in the list.
            return Reply(bisect.bisect_right(self.zxids, value.zxid) - 1, value.error, self.normalize(value.value))
        if isinstance(value, Event):
            return value._replace(zxid=self.place(value.zxid))
        if isinstance(value, Part):
            return value._replace(value=self.normalize(value.value))
        if isinstance(value, Stat):
            return self.normalize_stat(value)
        if isinstance(value, list) and value and isinstance(value[0], Acl):  # `auth` expands in any order.
            runs = itertools.groupby(value, lambda entry: entry.scheme == "digest")
            return [entry for digests, run in runs for entry in (sorted(run) if digests else run)]
        if isinstance(value, (list, tuple)):
            return [self.normalize(item) for item in value]
        return value

    def normalize_stat(self, stat):
        for zxid, moment in ((stat.czxid, stat.ctime), (stat.mzxid, stat.mtime)):
            assert self.times.setdefault(zxid, moment) == moment, f"transaction {zxid} has two times"
            assert zxid == 0 or self.started - 1000 <= moment <= time.time() * 1000 + 1000
        return stat._replace(czxid=self.place(stat.czxid), mzxid=self.place(stat.mzxid), pzxid=self.place(stat.pzxid),
                             ctime=None, mtime=None, owner=self.owners[stat.owner])


def events_sorted(messages):
    return sorted(m for m in messages if isinstance(m, Event)) + [m for m in messages if isinstance(m, Reply)]


class Comparison:
    """Each session has a name. `steps` counts the exchanges, and `recent` describes the last 12 of them."""

    def __init__(self, reference, tested):
        self.sides = [Side(reference), Side(tested)]
        self.steps = 0
        self.recent = collections.deque(maxlen=12)
        self.outcomes = collections.Counter()

    @property
    def writes(self):
        return len(self.sides[0].zxids) - 1

    def agree(self, action):
        expected, actual = map(action, self.sides)
        assert expected == actual, f"the servers disagree\n  reference: {expected}\n  tested:    {actual}"
        return expected

    def note(self, name, what):
        self.steps += 1
        self.recent.append(f"{self.steps}. {name}: {what}")

    def connect(self, name, resume, timeout):
        self.note(name, f"{'resumes' if resume else 'connects'} with timeout {timeout}")
        self.agree(lambda side: side.connect(name, resume, timeout))

    def drop(self, name):
        self.note(name, "drops its connection")
        for side in self.sides:
            side.clients[name].drop()

    def crash(self):
        """Kills only the tested server, since to its clients a restart must look like a lost connection and no more."""
        for name in self.sides[0].clients:
            self.drop(name)
        self.note("server", "is killed and started again")
        self.sides[1].server.restart("kill")

    def run(self, name, *requests, hangs_up=False):
        """Pipelines the requests, and returns the replies. A request may be a function of the side's zxids."""
        def requests_for(side):
            return [request(side.zxids) if callable(request) else request for request in requests]

        shown = requests_for(self.sides[0])
        self.note(name, shown)
        writes = self.writes
        # Closing a session may delete its ephemeral nodes in any order.
        arrange = events_sorted if shown[-1].op == Op.close_session else list
        messages = self.agree(lambda side: arrange(side.exchange(name, requests_for(side))))
        if hangs_up:
            for side in self.sides:
                assert side.clients[name].connection.read_to_end() == b""
                side.clients[name].drop()
        for other, client in self.sides[0].clients.items():
            if self.writes > writes and not client.connection.input.closed:
                self.recent[-1] += f"; then events of {other}"
                messages += self.agree(lambda side: arrange(side.exchange(other, [wire.ping()])))[:-1]
        self.outcomes.update(m.change.name if isinstance(m, Event) else m.error.name for m in messages)
        return [message for message in messages if isinstance(message, Reply)]

"""A load whose outcome shows whether any write was lost, repeated, reordered or torn."""

import contextlib
import math

import wire
from wire import Error

WINDOW = 32


class Writer:
    """Pipelines numbered multis.

    Multi number n takes the nodes `left` and `right` from version n to n + 1, and adds a child to `left`. With `keep`,
    it also deletes the oldest child, so that only that many children stay.
    """

    def __init__(self, server, root, keep=math.inf, **handshake):
        self.root, self.keep = root, keep
        self.client = server.connect(**handshake)
        self.client.ok(wire.multi(wire.create(root), wire.create(f"{root}/left"), wire.create(f"{root}/right")))
        self.sent = self.acknowledged = 0

    def fill_window(self):
        while self.sent < self.acknowledged + WINDOW:
            removal = [wire.delete(f"{self.root}/left/{self.sent - self.keep:08}")] if self.sent >= self.keep else []
            self.client.send(wire.multi(wire.set_data(f"{self.root}/left", bytes(200)),
                                        wire.create(f"{self.root}/left/{self.sent:08}"), *removal,
                                        wire.set_data(f"{self.root}/right", b"%d" % self.sent)))
            self.sent += 1

    def take_reply(self):
        reply = self.client.receive()
        assert reply.error == Error.Ok and reply.value[0].value.version == self.acknowledged + 1
        self.acknowledged += 1

    def take_last_replies(self):
        with contextlib.suppress(ConnectionError):
            while True:
                self.take_reply()

    def check_and_resume(self, server):
        self.client = server.resume(self.client)
        assert self.client.session, "the session has expired"
        self.check()

    def names_at(self, version):
        return [f"{n:08}" for n in range(max(0, version - self.keep), version)]

    def check(self):
        names, left = self.client.ok(wire.get_children2(f"{self.root}/left"))
        data, right = self.client.ok(wire.get_data(f"{self.root}/right"))
        assert self.acknowledged <= left.version <= self.sent, "an acknowledged write is lost"
        assert names == self.names_at(left.version), "the writes are no prefix of those sent"
        assert (right.version, right.mzxid) == (left.version, left.mzxid), "a multi is torn"
        assert data == (b"%d" % (left.version - 1) if names else b"")
        self.sent = self.acknowledged = left.version

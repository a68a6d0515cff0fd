"""The bystanders' process: `python3 -m scenarios.probes KINDS PORT...`, where KINDS is a list such as ping,read.

It has a session of each kind on each port. It answers each line on its input with a line of JSON, which says how long
each session has waited since the line before. Being a process of its own, it never waits for the Python code that
causes the trouble.
"""

import contextlib
import json
import math
import os
import sys
import threading
import time

import wire
from client import PATIENCE, Client, Connection

ADDRESS = "127.0.0.2"  # No trouble comes from this address.
NODE, WRITTEN_NODE = "/bystander", "/bystander/written"
REQUESTS = {"ping": wire.ping(), "read": wire.get_data(NODE), "write": wire.set_data(WRITTEN_NODE, bytes(100))}
PACE = 0.01
SESSION_SECONDS = 10


class Probe(threading.Thread):
    """Sends one request again and again, PACE seconds after each reply, and notes how long each reply takes."""

    def __init__(self, port, kind):
        super().__init__(daemon=True)
        self.port, self.kind = port, kind
        self.client = self.connect()
        self.answered = threading.Condition()
        self.last_sent = 0  # When the last request that has been answered was sent.
        self.waits, self.drops = [], 0

    def connect(self):
        # A stock client gives up a connection that has been silent for two thirds of its session timeout.
        connection = Connection(self.port, source=ADDRESS, patience=SESSION_SECONDS * 2 / 3)
        try:
            return Client(connection, timeout=1000 * SESSION_SECONDS)
        except OSError:
            connection.drop()
            raise

    def run(self):
        while True:
            sent = time.monotonic()
            while not self.is_answered():
                time.sleep(0.1)
            with self.answered:
                self.waits.append(time.monotonic() - sent)
                self.last_sent = sent
                self.answered.notify()
            time.sleep(PACE)

    def is_answered(self):
        try:
            self.client = self.client or self.connect()
            self.client.ok(REQUESTS[self.kind])
            return True
        except OSError:
            if self.client:
                self.client.drop()
                with self.answered:
                    self.drops += 1
            self.client = None
            return False

    def report(self, asked):
        """Waits for a request that was sent after `asked`, so that a wait which is under way counts in full."""
        with self.answered:
            if not self.answered.wait_for(lambda: self.last_sent > asked, asked + PATIENCE - time.monotonic()):
                self.waits.append(math.inf)
            report = {"port": self.port, "kind": self.kind, "waits": self.waits, "drops": self.drops}
            self.waits, self.drops = [], 0
        return report


def main(kinds, *ports):
    # The waits should be the server's, and not this process's own waits for a processor. Only root may do this.
    with contextlib.suppress(PermissionError):
        os.nice(-10)
    probes = [Probe(int(port), kind) for port in ports for kind in kinds.split(",")]
    for probe in probes:
        probe.start()
    for _ in sys.stdin:
        asked = time.monotonic()
        print(json.dumps([probe.report(asked) for probe in probes]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""One run of a scenario on one kind of server: the members, the faults that they can be given, and the outcome."""

import contextlib
import functools
import itertools
import shutil
import signal
import time
from pathlib import Path

from client import PATIENCE, wait_until
from ensembles import Ensemble, mode, wipe
from faults import build_library, make_faulty
from network import Network
from scenarios import measures
from scenarios.clients import Clients, Flood
from scenarios.measures import NEVER
from servers import Rookery

# The timing of ZooKeeper's sample zoo.cfg. For Rookery these keys only set the shortest session timeout, 4 s.
KEYS = {"tickTime": 2000, "initLimit": 10, "syncLimit": 5}

library = functools.cache(build_library)


def seconds_until(condition, patience=PATIENCE):
    """Returns the seconds until the condition is true, or NEVER if that takes longer than `patience`."""
    began = time.monotonic()
    while not condition():
        if time.monotonic() - began > patience:
            return NEVER
        time.sleep(0.05)
    return time.monotonic() - began


class Trial(contextlib.ExitStack):
    """`kind` is Rookery or ZooKeeper, and `libraries` is a folder for the preloaded libraries, which trials can share.

    All processes end when the trial is closed. Each member has `faults`, with `log_disk`, `data_disk` and
    `clock_offset_seconds`. The `keys` go into every member's zoo.cfg, and override those of the scenario.
    """

    def __init__(self, kind, folder, libraries, keys=()):
        super().__init__()
        self.kind, self.folder, self.libraries = kind, folder, libraries
        self.keys = dict(keys)
        self.numbers = itertools.count(1)
        self.network = None
        self.outcome = {}

    def start(self, voters=3, observers=0, keys=(), relays=False):
        """Returns the leader, the followers and the observers, in that order. With `relays` there is a `network`."""
        def new_ensemble(keys=(), **options):
            return Ensemble(self.new_server, voters, observers, {**all_keys, **dict(keys)}, **options)

        all_keys = {**KEYS, **dict(keys), **self.keys}
        if relays:
            self.network = Network(new_ensemble, self.folder, library("hosts", self.libraries), redial_seconds=1)
            self.callback(self.network.close)
        self.ensemble = self.network.ensemble if relays else new_ensemble()
        for server in self.ensemble:
            server.launch()
        wait_until(lambda: all(map(mode, self.ensemble)), "all members serve")
        leader = self.leader()
        return [leader, *self.ensemble.without(leader)]

    def new_server(self, keys):
        server = self.kind(self.folder / f"member{next(self.numbers)}", keys)
        server.faults = make_faulty(server, library("faults", self.libraries))
        server.earlier_logs = ""
        self.callback(self.discard, server)
        return server

    def discard(self, server):
        for connection in server.connections:
            connection.drop()
        if server.process:
            server.kill()
            (server.folder / "server.log").write_text(self.log(server))

    def log(self, server):
        """What the member has logged in all its runs."""
        return server.earlier_logs + server.log()

    def leader(self, *absent):
        """Waits for a member that says it leads. Name frozen members in `absent`, since they would not answer."""
        def find():
            running = (server for server in self.ensemble.without(*absent) if server.process.poll() is None)
            return next((server for server in running if mode(server) in ("leader", "standalone")), None)
        return wait_until(find, "there is a leader")

    def record(self, measure, figure):
        self.outcome[measure.name] = figure

    def add(self, measure, count):
        self.record(measure, self.outcome.get(measure.name, 0) + count)

    def remark(self, text):
        """Prints at once what a person needs in order to follow up a figure."""
        print(f"{self.kind.__name__}: {text}", flush=True)

    def __getitem__(self, measure):
        return self.outcome[measure.name]

    def freeze(self, *servers):
        for server in servers:
            server.process.send_signal(signal.SIGSTOP)

    def thaw(self, *servers):
        for server in servers:
            server.process.send_signal(signal.SIGCONT)

    def wipe(self, server):
        """Kills the member, and gives it empty disks."""
        server.kill()
        wipe(server)
        shutil.rmtree(server.keys["dataLogDir"])

    def relaunch(self):
        """Launches the members whose process has ended, as a supervisor would, and does not wait for them."""
        for server in self.ensemble:
            if server.process.poll() is not None:
                server.earlier_logs = self.log(server)
                server.launch()

    def heal(self):
        """Ends every fault but a wrong clock."""
        if self.network:
            self.network.heal()
        for server in self.ensemble:
            server.faults.log_disk.heal()
            server.faults.data_disk.heal()
        self.thaw(*self.ensemble)
        self.relaunch()

    @contextlib.contextmanager
    def clients(self, abandon_lock=True):
        """The trouble goes inside this block. After it the faults are healed, and the usual measures are recorded.

        A lock's holder dies as the block begins. With `abandon_lock=False` the scenario picks the moment for that.
        """
        with contextlib.ExitStack() as cleanup:
            clients = Clients(self.ensemble, cleanup)
            began = time.monotonic()
            wait_until(lambda: clients.are_served_since(began + 0.3), "the clients are served")
            if abandon_lock:
                followers = self.ensemble.without(self.leader())
                clients.abandon_lock((followers or self.ensemble)[-1])
            yield clients
            self.heal()
            end = time.monotonic()
            self.record(measures.RECOVERY, seconds_until(lambda: all(map(mode, self.ensemble))))
            # A member may notice only now that it was cut off, so the clients must be served after that.
            settled = time.monotonic() + 0.5
            seconds_until(lambda: clients.are_served_since(settled) and clients.lock_freed_after() != NEVER,
                          patience=max(5, end + PATIENCE - time.monotonic()))
            for measure, figure in clients.figures(settled).items():
                self.record(measure, figure)

    @contextlib.contextmanager
    def memory_growth(self, server):
        """Records how far Rookery's resident size rises in this block. A JVM's size says little about its live data."""
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # This resets the peak to the present size.
        before = server.peak_resident_bytes()
        yield
        if self.kind is Rookery and not server.is_sanitized():
            self.record(measures.MEMORY_GROWTH, (server.peak_resident_bytes() - before) / 1e6)

    @contextlib.contextmanager
    def floods(self, servers, size, bytes_per_second=None):
        """Runs a Flood through each of the servers, for as long as the `with` block lasts."""
        floods = [Flood(server, size, bytes_per_second) for server in servers]
        began = time.monotonic()
        for flood in floods:
            flood.start()
        try:
            yield floods
        finally:
            for flood in floods:
                flood.stop()
        assert all(flood.has_succeeded_since(began) for flood in floods)

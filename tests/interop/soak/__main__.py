"""Runs three members under load and faults. Checks the promises, that nothing leaks, and that the trees end equal."""

import argparse
import concurrent.futures
import contextlib
import csv
import itertools
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import wire
from client import wait_until
from ensembles import Ensemble, rookery
from network import Network, build_resolver
from servers import SUPER, Rookery
from soak import levels, readers, writers
from soak.faults import Faults

# The history and the checkpoints are kept small, so that they reach their full size in the first third of a run.
KEYS = {"history.maxAgeMs": 60_000, "checkpointBytes": levels.MIB, "znode.container.checkIntervalMs": 500}
JUDGED_SECONDS = 600  # A shorter run cannot tell a leak from warming up.
LEFTOVERS = ["global_sessions", "ephemerals_count", "watch_count", "stream_count"]


class Soak:
    def __init__(self, folder, seconds, seed, cleanup):
        self.folder, self.seconds, self.seed = folder, seconds, seed
        numbers = itertools.count(1)

        def new_server(keys):
            number = next(numbers)
            server = Rookery(folder / f"member{number}", {"ioThreads": 0 if number == 3 else 2, **keys})
            cleanup.callback(lambda: server.process and server.kill())
            return server

        self.network = Network(lambda keys, host: Ensemble(new_server, keys={**KEYS, **keys}, host=host), folder,
                               build_resolver(folder))
        self.ensemble = self.network.ensemble.start()
        self.survivor = self.ensemble[seed % 3]  # The member whose process is never ended.
        self.began, self.samples = time.monotonic(), []

    def elapsed(self):
        return time.monotonic() - self.began

    def say(self, text):
        print(f"{self.elapsed():7.1f}  {text}", flush=True)

    def make_actors(self):
        founder = self.survivor.connect()
        founder.ok(*map(wire.create, writers.FOLDERS), wire.close_session())
        seeds = itertools.count(1000 * self.seed)

        def new(kind, *arguments):
            return kind(self.ensemble, next(seeds), *arguments)

        bookkeepers = [new(writers.Ledger, name) for name in "ab"]
        ledgers, resource = [actor.writer for actor in bookkeepers], writers.Resource()
        return [*bookkeepers, new(writers.Mixer, ledgers[0]), new(writers.SessionOpener),
                *(new(writers.Contender, resource) for _ in range(3)),
                *(new(readers.Watcher, kind, ledgers[1]) for kind in readers.Watcher.KINDS),
                *(new(kind, ledgers, self.survivor) for kind in (readers.Auditor, readers.Mirror, readers.Listener))]

    def take_samples(self, stopping):
        with open(self.folder / "samples.csv", "w", buffering=1) as file:
            table = csv.writer(file)
            table.writerow(levels.Sample._fields)
            while not stopping.wait(1):
                taken = list(filter(None, (levels.sample(server, self.elapsed()) for server in self.ensemble)))
                self.samples += taken
                table.writerows(taken)

    def load(self):
        actors, stopping = self.make_actors(), threading.Event()
        pace = min(6, self.seconds / 10)
        faults = Faults(self.network, self.survivor, self.seed, longest=pace)
        with concurrent.futures.ThreadPoolExecutor(len(actors) + 1) as threads:
            runs = [threads.submit(work, stopping) for work in [self.take_samples, *(actor.run for actor in actors)]]
            try:
                while self.elapsed() < self.seconds or len(faults.counts) < len(faults.KINDS):
                    concurrent.futures.wait(runs, pace, concurrent.futures.FIRST_EXCEPTION)
                    wait_for_progress(actors, runs)
                    faults.strike(self.say)
                wait_for_progress(actors, runs)
            finally:
                stopping.set()
        for run in runs:
            run.result()
        for actor in actors:
            actor.finish()
        self.say("faults: " + ", ".join(f"{count} {kind}" for kind, count in sorted(faults.counts.items())))
        for kind, what in [(writers.Ledger, "multis"), (writers.Mixer, "mixed rounds"),
                           (writers.SessionOpener, "sessions"), (writers.Contender, "locks"),
                           (readers.Watcher, "watched changes"), (readers.StreamReader, "stream batches")]:
            self.say(f"checked {sum(actor.done for actor in actors if isinstance(actor, kind)):,} {what}")
        self.say(f"clients moved {sum(actor.moves for actor in actors):,} times")

    def compare(self):
        for server, name in itertools.product(self.ensemble, LEFTOVERS):
            wait_until(lambda: server.metric(name) == 0, f"member {server.id} has zk_{name} 0")
        for other in self.ensemble.without(self.survivor):
            rookery("diff", *(f"127.0.0.1:{server.port}" for server in (self.survivor, other)),
                    env={**os.environ, "ROOKERY_DIGEST": SUPER})
        for server in self.ensemble:
            assert server.stop() == 0, server.log()
            rookery("check", server.data)
        self.say("no session or watch is left, the replicas are identical, and their folders are whole")

    def judge(self):
        found = list(levels.levels(self.samples, self.survivor.id))
        print(f"\n{'':18}member  middle third  last third     bound")
        for member, resource, *values in found:
            name, unit = (resource, 1) if resource == "descriptors" else (f"{resource}, MiB", levels.MIB)
            middle, last, bound = (value / unit for value in values)
            print(f"{name:18}{member:6}{middle:14.1f}{last:12.1f}{bound:10.1f}")
        if self.seconds < JUDGED_SECONDS:
            print(f"The levels are not judged: that takes a run of {JUDGED_SECONDS} s.")
        else:
            growing = [f"{level.resource} of member {level.member}" for level in found if level.last > level.bound]
            assert not growing, f"still growing: {', '.join(growing)}"


def wait_for_progress(actors, runs):
    def has_passed(actor, mark):
        for run in runs:
            if run.done():
                run.result()
        return actor.done > mark

    for actor, mark in [(actor, actor.done) for actor in actors]:
        wait_until(lambda: has_passed(actor, mark), f"{type(actor).__name__} makes progress")


def main():
    parser = argparse.ArgumentParser(prog="tools/soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=1800, help="default 1800; each fault comes at least once")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the faults and the load")
    parser.add_argument("--keep", action="store_true", help="keep the logs, data and samples.csv after a pass too")
    options = parser.parse_args()
    if not options.seconds >= 3:
        parser.error("--seconds must be at least 3")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="rookery-soak-"))
    try:
        with contextlib.ExitStack() as cleanup:
            soak = Soak(folder, options.seconds, options.seed, cleanup)
            soak.say(f"seed {options.seed}, in {folder}; the process of member {soak.survivor.id} lives throughout")
            soak.load()
            soak.compare()
            soak.judge()
    except (Exception, KeyboardInterrupt):
        traceback.print_exc()
        sys.exit(f"FAILED with seed {options.seed}. The logs, data and samples are in {folder}")
    print(f"passed, at {sum(os.times()[:4]) / soak.elapsed():.0%} of one core")
    if not options.keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()

"""Clients that have no part in a trouble, and the figures that show whether it has held them up."""

import collections
import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import wire
from scenarios import probes
from scenarios.measures import DROPPED, LEADER_CHANGES, LONGEST_PING, LONGEST_READ, NEVER, UNSERVED
from servers import Rookery
from web_client import HTTP, Http

LONG_SESSION_MS = 600_000
LONGEST = {"ping": LONGEST_PING, "read": LONGEST_READ}
SLOW_TURNS_SHOWN = 3


def start(trial, voters=3, keys=()):
    """Starts members that can take a crowd, and returns them with the leader first."""
    # ZooKeeper's listen queue holds 50 connections by default, and one that finds it full waits for a second.
    usual = {"maxSessionTimeout": LONG_SESSION_MS, "clientPortListenBacklog": 4096}
    return trial.start(voters, keys={**usual, **(HTTP if trial.kind is Rookery else {}), **dict(keys)})


def elections(trial):
    """A number that rises by one with each election that a member wins."""
    if trial.kind is Rookery:
        logs = "".join(map(trial.log, trial.ensemble))
        return len(set(re.findall(r"member [1-9]\d* leads in term (\d+)", logs)))
    files = (member.data / "version-2/currentEpoch" for member in trial.ensemble)
    return max((int(file.read_text()) for file in files if file.exists()), default=0)


def describe_turns(member):
    """Says how many of the member's turns were slow. A release without that histogram gives an empty string."""
    metrics = Http(member).expect(200, "GET", "/metrics").body.decode()
    buckets = {float(limit): int(float(count)) for limit, count in
               re.findall(r'^rookery_turn_duration_seconds_bucket{le="(.*)"} (\S+)$', metrics, re.MULTILINE)}
    if not buckets:
        return ""
    total = max(buckets.values())
    slow = [f"{total - count:,} over {1000 * limit:g} ms" for limit, count in buckets.items()
            if limit >= 0.01 and count < total]
    return f"rookery_turn_duration_seconds has {total:,} turns, {', '.join(slow) or 'none over 10 ms'}"


class Bystanders:
    """Asks the process of probes.py what its sessions have seen, and adds that to the trial's outcome."""

    def __init__(self, trial, process):
        self.trial, self.process = trial, process
        self.ask()  # The first answer comes once all sessions are open.
        self.waits = collections.defaultdict(list)  # In seconds, by the kind of request.
        self.elections = elections(trial)
        self.log_lengths = {member: len(trial.log(member)) for member in trial.ensemble}

    def ask(self):
        print(file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, "the bystanders' process has ended"
        return json.loads(answer)

    def review(self, phase):
        """Ends a phase of the trouble. If the phase has done harm, or had a slow turn, a remark says so."""
        reports = self.ask()
        findings = [f"member {member.id}: {finding}" for member in self.trial.ensemble for finding in
                    [*self.harm([one for one in reports if one["port"] == member.port]), *self.slow_turns(member)]]
        earlier, self.elections = self.elections, elections(self.trial)
        self.trial.add(LEADER_CHANGES, self.elections - earlier)
        if self.elections > earlier:
            findings.append("the leader has changed")
        if findings:
            self.trial.remark("\n  ".join([f"{phase}:", *findings]))

    def harm(self, reports):
        """Records the reports of one member's bystanders. Yields a description if any of them was harmed."""
        drops = sum(report["drops"] for report in reports)
        self.trial.add(DROPPED, drops)
        longest = {}
        for report in reports:
            self.waits[report["kind"]] += report["waits"]
            if measure := LONGEST.get(report["kind"]):
                longest[measure] = 1000 * max(report["waits"])
                self.trial.record(measure, max(longest[measure], self.trial.outcome.get(measure.name, 0)))
        if drops or any(measure.is_beyond_bound(figure) for measure, figure in longest.items()):
            waits = ", ".join(f"{measure.name.lower()} {measure.show(figure)}" for measure, figure in longest.items())
            yield f"{waits}, {drops} connections lost"

    def slow_turns(self, member):
        log = self.trial.log(member)
        lines = re.findall(r"a turn took.*", log[self.log_lengths[member]:])
        self.log_lengths[member] = len(log)
        yield from (line[:300] for line in lines[:SLOW_TURNS_SHOWN])
        if len(lines) > SLOW_TURNS_SHOWN:
            yield f"{len(lines) - SLOW_TURNS_SHOWN} more slow turns"

    def p99_ms(self, kind):
        """A bystander sends nothing while it waits, so each long wait also counts for the requests that it put off."""
        if NEVER in self.waits[kind]:
            return NEVER
        waits = sorted(wait - put_off * probes.PACE for wait in self.waits[kind]
                       for put_off in range(1 + int(wait / probes.PACE)))
        return 1000 * waits[len(waits) * 99 // 100]


@contextlib.contextmanager
def bystanders(trial, phase="the trouble", kinds=("ping", "read")):
    """The trouble goes inside this block. `phase` names what follows the block's last `review`."""
    founder = trial.ensemble[0].connect()
    founder.ok(wire.create(probes.NODE, bytes(100)), wire.create(probes.WRITTEN_NODE), wire.close_session())
    command = [sys.executable, "-m", probes.__name__, ",".join(kinds), *(str(member.port) for member in trial.ensemble)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        try:
            watching = Bystanders(trial, process)
            trial.add(UNSERVED, 0)
            yield watching
            watching.review(phase)
        finally:
            process.kill()
    for member in trial.ensemble if trial.kind is Rookery else []:
        if turns := describe_turns(member):
            trial.remark(f"member {member.id}: {turns}")


@contextlib.contextmanager
def healthy_client(trial, name="a healthy client"):
    """If the client in this block loses its connection or gets no answer, the block ends and the trial counts that."""
    try:
        yield
    except (ConnectionError, TimeoutError) as failure:
        trial.remark(f"{name}: {failure!r}")
        trial.add(DROPPED, isinstance(failure, ConnectionError))
        trial.add(UNSERVED, 1)

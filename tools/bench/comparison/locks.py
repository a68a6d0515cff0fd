"""How fast a contended mutex changes hands: Rookery's Mutex on Rookery, beside Curator's on ZooKeeper.

Each contender releases at once and queues again. Requests and wake-ups are from the server's own counts.
"""

import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .model import Case, Column, Row, Table, times
from .rig import Figures, Rig
from .servers import ROOT

LOCKS = Table("locks", "Lock hand-overs", "per s", more_is_better=True,
              columns=(Column("requests", "requests each"), Column("wake_ups", "wake-ups each")))
WAITERS = 800


@dataclass(frozen=True)
class Counts:
    seconds: float
    hand_overs: int
    received: int
    sent: int


def count(load: subprocess.Popen[str], port: int) -> Counts:
    assert load.stdin and load.stdout
    print(file=load.stdin, flush=True)
    if not (hand_overs := load.stdout.readline()):
        raise ChildProcessError("the load ended early")
    now = time.monotonic()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"srvr")
        report = dict(line.partition(": ")[::2] for line in connection.makefile())
    return Counts(now, int(hand_overs), int(report["Received"]), int(report["Sent"]))


def program_for(rig: Rig, server: str) -> list[str | Path]:
    if server == "rookery":
        build = ROOT / "build/release"
        subprocess.run(["cmake", "--build", build, "--target", "lock_bench"], check=True, stdout=sys.stderr)
        return [build / "bin/lock_bench"]
    classpath = subprocess.check_output([ROOT / "tools/zookeeper/classpath"], text=True).strip()
    return ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classpath,
            ROOT / "tools/bench/LockBench.java"]


def measure(rig: Rig, server: str) -> Figures:
    program = program_for(rig, server)
    contenders = str(10 if rig.options.smoke else WAITERS + 1)
    with rig.ready(server) as [host]:
        command = [*rig.load_core, *program, f"127.0.0.1:{host.port}", contenders, contenders]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as load:
            count(load, host.port)
            time.sleep(rig.options.jvm_warmup / (10 if server == "rookery" else 1))  # Curator's JVM is new.
            first = count(load, host.port)
            time.sleep(2 * rig.options.seconds)
            last = count(load, host.port)
    if not (hand_overs := last.hand_overs - first.hand_overs):
        raise ChildProcessError("the lock never changed hands")
    requests = last.received - first.received
    return {"rate": hand_overs / (last.seconds - first.seconds), "requests": requests / hand_overs,
            "wake_ups": (last.sent - first.sent - requests) / hand_overs}


CASES = [Case("locks", measure, (Row(LOCKS, f"A mutex with {WAITERS} waiters", times(5)),))]

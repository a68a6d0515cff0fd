"""How fast a contended mutex changes hands: Rookery's C++ Mutex on Rookery, beside Curator's mutex on ZooKeeper.

Each contender releases the mutex at once and queues again. The numbers of requests and of wake-ups come from the
server's own counters. The case `curator-mutex` has Curator on both servers.
"""

import subprocess
import sys
from pathlib import Path

from .model import Case, Column, Row, Table, times
from .programs import count_operations
from .rig import Figures, Rig
from .servers import ROOT

LOCKS = Table("locks", "Lock hand-overs", "per s", more_is_better=True,
              columns=(Column("requests", "requests each"), Column("wake_ups", "wake-ups each")))
WAITERS = 800


def measure(rig: Rig, server: str) -> Figures:
    contenders = str(10 if rig.options.smoke else WAITERS + 1)
    if server == "rookery":
        build = ROOT / "build/release"
        subprocess.run(["cmake", "--build", build, "--target", "lock_bench"], check=True, stdout=sys.stderr)
        program: list[str | Path] = [build / "bin/lock_bench"]
        arguments, warmup = [contenders, contenders], rig.options.jvm_warmup / 10
    else:
        program = rig.java("JavaLoad")
        arguments, warmup = ["curator-mutex", contenders, "1"], rig.options.jvm_warmup
    with rig.ready(server) as [host]:
        counts = count_operations(rig, [*program, host.address, *arguments], host, warmup)
    events = counts.messages_sent - counts.messages_received  # Each request has one reply.
    return {"rate": counts.operations / counts.seconds, "requests": counts.messages_received / counts.operations,
            "wake_ups": events / counts.operations}


CASES = [Case("locks", "Curator on ZooKeeper, our C++ on Rookery", measure,
              (Row(LOCKS, f"A mutex with {WAITERS} waiters", times(5)),))]

"""Load from client libraries that people already use. Both servers get the same program with the same arguments.

These clients fill their own core long before they fill Rookery's, which limits the ratio of the rates. So each case
also gives the server's processor time for an operation.
"""

import subprocess
from pathlib import Path

from .model import CURATOR, JAVA, KAZOO, Case, Column, Goal, Row, Table, times
from .programs import count_operations
from .rig import Figures, Rig
from .servers import ROOT

UNCHANGED = Table("unchanged", "Unchanged clients", "per s", more_is_better=True,
                  columns=(Column("processor_us", "processor time each, µs"),))
CHEAPER = Goal("1x, with 1/3 of the processor time", 1,
               lambda zookeeper, rookery: 3 * rookery["processor_us"] <= zookeeper["processor_us"],
               " in processor time")


def program_and_warmup(rig: Rig, client: str, server: str, workload: str) -> tuple[list[str | Path], float]:
    if client == KAZOO:
        subprocess.run([ROOT / "tools/setup", "kazoo"], check=True)
        return ["/usr/bin/python3", ROOT / "tools/bench/kazoo_load.py"], rig.warmup(server, workload)
    # The client's JVM is new, so it needs the same warm-up whichever server it talks to.
    return rig.java("JavaLoad"), rig.options.client_jvm_warmup


def unchanged(name: str, client: str, title: str, clients: int, in_flight: int = 1) -> Case:
    def run(rig: Rig, server: str) -> Figures:
        program, warmup = program_and_warmup(rig, client, server, name)
        with rig.ready(server) as [host]:
            arguments = [host.address, name, str(2 if rig.options.smoke else clients), str(in_flight)]
            counts = count_operations(rig, [*program, *arguments], host, warmup)
        return {"rate": counts.operations / counts.seconds,
                "processor_us": 1e6 * counts.processor_seconds / counts.operations}

    row = Row(UNCHANGED, f"{title}, {clients}x{in_flight}", CHEAPER if client == CURATOR else times(1))
    return Case(name, client, lambda rig, server: rig.median_of_rounds(lambda: run(rig, server)), (row,))


CASES = [
    unchanged("java-get", JAVA, "Blocking getData", 50),
    unchanged("java-set", JAVA, "Blocking setData", 50),
    unchanged("java-async-get", JAVA, "Asynchronous getData", 8, 64),
    unchanged("java-async-set", JAVA, "Asynchronous setData", 8, 64),
    unchanged("curator-get", CURATOR, "Blocking getData", 50),
    unchanged("curator-set", CURATOR, "Blocking setData", 50),
    unchanged("curator-mutex", CURATOR, "InterProcessMutex", 50),
    unchanged("kazoo-get", KAZOO, "Blocking getData", 50),
    unchanged("kazoo-set", KAZOO, "Blocking setData", 50),
    unchanged("kazoo-async-get", KAZOO, "Asynchronous getData", 8, 64),
    unchanged("kazoo-async-set", KAZOO, "Asynchronous setData", 8, 64),
]

"""How long a quiet client's writes take while a neighbour floods the server."""

import json
import subprocess
import time

from .model import PYTHON, Case, Column, Row, Table, times
from .rig import Figures, Rig
from .servers import ROOT

NEIGHBOURS = Table("neighbours", "A quiet client's p99 for writes, beside a flood", "p99, ms",
                   columns=(Column("p50_ms", "p50, ms"), Column("flood_rate", "flood, per s")))
# The flood shares the load's core with the quiet clients. In this scheduling class it yields to them at once.
YIELDING = ["chrt", "--idle", "0"]
MARGIN_SECONDS = 0.5  # The flood runs this much longer at each end than the quiet clients do.


def beside(name: str, title: str, flood: str, ratio: float) -> Case:
    """`flood` has the arguments of `rookery bench`."""

    def run(rig: Rig, server: str) -> Figures:
        seconds, warmup = 4 * rig.options.seconds, rig.warmup(server, flood.split()[0])
        with rig.ready(server) as [host]:
            command = rig.bench_command([host], flood, warmup, seconds + 2 * MARGIN_SECONDS)
            with subprocess.Popen([*YIELDING, *command], stdout=subprocess.PIPE) as load:
                time.sleep(warmup + MARGIN_SECONDS)
                quiet = subprocess.check_output([*rig.load_core, "/usr/bin/python3",
                                                 ROOT / "tools/bench/quiet_writers.py", str(host.port), str(seconds)])
                report, _ = load.communicate()
            if load.returncode != 0:
                raise ChildProcessError("the flood failed")
        return {**json.loads(quiet), "flood_rate": json.loads(report)["rate"]}

    return Case(name, PYTHON, lambda rig, server: rig.median_of_rounds(lambda: run(rig, server)),
                (Row(NEIGHBOURS, title, times(ratio), "p99_ms"),))


CASES = [
    beside("beside-small-writes", "setData, 8x4096", "set -c 8 -d 4096 -n 1000", 2),
    beside("beside-listings", "getChildren of 5,000, 8x256", "children -c 8 -d 256 -n 5000", 10),
    beside("beside-large-writes", "setData of 30 KB, 8x256", "set -b 30000 -c 8 -d 256 -n 100", 10),
]

"""How long a quiet client's writes take while a neighbour floods the server."""

import json
import subprocess
import time

from .model import PYTHON, Case, Column, Row, Table, times
from .programs import background_load, statistics_of
from .rig import Figures, Rig
from .servers import ROOT

NEIGHBOURS = Table("neighbours", "A quiet client's p99 for writes, beside a flood", "p99, ms",
                   columns=(Column("p50_ms", "p50, ms"), Column("flood_rate", "flood, per s")))
FLOODING_CONNECTIONS = 8


def beside(name: str, title: str, flood: str, ratio: float) -> Case:
    """`flood` has the arguments of `rookery bench`."""

    def run(rig: Rig, server: str) -> Figures:
        warmup = rig.warmup(server, flood.split()[0])
        with rig.ready(server) as [host], background_load(rig, host, flood, FLOODING_CONNECTIONS, warmup):
            received, began = int(statistics_of(host)["Received"]), time.monotonic()
            quiet = json.loads(subprocess.check_output([
                *rig.load_core, "/usr/bin/python3", ROOT / "tools/bench/quiet_writers.py", str(host.port),
                str(4 * rig.options.seconds)]))
            flooded = int(statistics_of(host)["Received"]) - received - quiet.pop("count")
            return {**quiet, "flood_rate": flooded / (time.monotonic() - began)}

    return Case(name, PYTHON, lambda rig, server: rig.median_of_rounds(lambda: run(rig, server)),
                (Row(NEIGHBOURS, title, times(ratio), "p99_ms"),))


CASES = [
    beside("beside-small-writes", "setData, 8x4096", "set -d 4096 -n 1000", 2),
    beside("beside-listings", "getChildren of 1,000, 8x256", "children -d 256 -n 1000", 10),
    beside("beside-large-writes", "setData of 30 KB, 8x256", "set -b 30000 -d 256 -n 100", 10),
]

"""The slowest requests under a load that does not wait for the server, at half of ZooKeeper's peak."""

import functools

from .model import BENCH, Case, Column, Row, Table, times
from .rig import Figures, Rig

OPEN_LOOP = Table("open-loop", "p99.9 at half of ZooKeeper's peak", "p99.9, ms",
                  columns=(Column("p50_ms", "p50, ms"), Column("rate", "rate, per s")))


@functools.cache
def half_of_peak(rig: Rig, workload: str) -> int:
    with rig.ready("zookeeper") as servers:
        return round(rig.bench(servers, workload, rig.warmup("zookeeper", workload))["rate"] / 2)


def paced(workload: str, title: str, requests: int) -> Case:
    def measure(rig: Rig, server: str) -> Figures:
        rate = half_of_peak(rig, workload)
        with rig.ready(server) as servers:
            return rig.bench(servers, f"{workload} --rate {rate}", rig.warmup(server, workload),
                             None if rig.options.smoke else requests / rate)

    return Case(f"paced-{workload}", BENCH, measure, (Row(OPEN_LOOP, title, times(5), "p999_ms"),))


CASES = [
    paced("mixed", "The mix, 300,000 requests", 300_000),
    # Rookery merges its checkpoints once there are 16, and this many writes make more than 16.
    paced("set", "setData, 1,500,000 requests", 1_500_000),
]

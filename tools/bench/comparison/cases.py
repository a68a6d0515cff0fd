"""Every case, in the order in which they run. Cases that can share a warm ZooKeeper are next to each other."""

from . import core_loop, core_time, failover, loads, locks, neighbours, open_loop, scale, unchanged, web

CASES = [
    *loads.CASES,
    *open_loop.CASES,
    *neighbours.CASES,
    *web.CASES,
    *unchanged.CASES,
    *locks.CASES,
    *loads.TLS_CASES,
    *loads.ENSEMBLE_CASES,
    *failover.CASES,
    *core_loop.CASES,
    *core_time.CASES,
    *scale.CASES,
]

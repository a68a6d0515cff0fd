"""Every case, in the order in which they run. Cases that can share a warm ZooKeeper are next to each other."""

from . import core_loop, failover, loads, locks, open_loop, scale, unchanged, web

CASES = [
    *loads.CASES,
    *open_loop.CASES,
    *web.CASES,
    *unchanged.CASES,
    *locks.CASES,
    *loads.TLS_CASES,
    *loads.ENSEMBLE_CASES,
    *failover.CASES,
    *core_loop.CASES,
    *scale.CASES,
]

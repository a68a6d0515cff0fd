"""Every case, in the order in which they run. Those that share a warm ZooKeeper are neighbours."""

from . import core_loop, failover, loads, locks, open_loop, scale, web

CASES = [
    *loads.CASES,
    *open_loop.CASES,
    *web.CASES,
    *locks.CASES,
    *loads.TLS_CASES,
    *loads.ENSEMBLE_CASES,
    *failover.CASES,
    *core_loop.CASES,
    *scale.CASES,
]

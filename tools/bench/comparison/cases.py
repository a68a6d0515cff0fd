"""Every case, in the order in which they run and are shown."""

from . import failover, loads

CASES = [
    *loads.CASES,
    *failover.CASES,
]

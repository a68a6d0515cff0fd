"""Samples each member's memory, disk space and descriptors, and judges whether they have stopped growing."""

import contextlib
import os
from collections import namedtuple
from pathlib import Path

Sample = namedtuple("Sample", "seconds member memory disk descriptors")
Level = namedtuple("Level", "member resource middle last bound")

MIB = 1 << 20
# The level in the last third of a run may exceed that in the middle third by this share plus this amount. The first
# third is a warm-up.
ALLOWANCES = {"memory": (0.05, MIB), "disk": (0.15, 2 * MIB), "descriptors": (0, 8)}


def disk_bytes(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(os.path.join(parent, name)).st_size
    return total


def sample(server, seconds):
    """Returns None while the member is down."""
    process = Path(f"/proc/{server.process.pid}")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        pages = int((process / "statm").read_text().split()[1])
        if pages:
            return Sample(round(seconds), server.id, pages * os.sysconf("SC_PAGE_SIZE"), disk_bytes(server.data),
                          len(os.listdir(process / "fd")))


def levels(samples, survivor):
    """A level is the 90th percentile of the samples, which follows the top of a sawtooth but ignores a single spike.

    The bound of the member with the id `survivor` follows from its own level in the middle third. The other members
    restart at random times, so their bound follows from the highest level that any member had.
    """
    third = samples[-1].seconds / 3
    ids = sorted({sample.member for sample in samples})

    def level(member, resource, start):
        values = sorted(getattr(sample, resource) for sample in samples
                        if sample.member == member and start <= sample.seconds <= start + third)
        return values[len(values) * 9 // 10]

    for resource, (share, amount) in ALLOWANCES.items():
        middle = {member: level(member, resource, third) for member in ids}
        for member in ids:
            base = middle[member] if member == survivor else max(middle.values())
            yield Level(member, resource, middle[member], level(member, resource, 2 * third),
                        base * (1 + share) + amount)

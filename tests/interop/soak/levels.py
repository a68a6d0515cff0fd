"""What each member uses, and whether that has stopped growing."""

import contextlib
import os
from collections import namedtuple
from pathlib import Path

Sample = namedtuple("Sample", "seconds member memory disk descriptors")
Level = namedtuple("Level", "member resource middle last bound")

MIB = 1 << 20
# By how much the last third of a run may exceed the middle one: a share, and an amount. The first third warms up.
ALLOWANCES = {"memory": (0.05, MIB), "disk": (0.15, 2 * MIB), "descriptors": (0, 8)}


def disk_bytes(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.stat(os.path.join(parent, name)).st_size
    return total


def sample(server, seconds):
    """None while the member is down."""
    process = Path(f"/proc/{server.process.pid}")
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        pages = int((process / "statm").read_text().split()[1])
        if pages:
            return Sample(round(seconds), server.id, pages * os.sysconf("SC_PAGE_SIZE"), disk_bytes(server.data),
                          len(os.listdir(process / "fd")))


def levels(samples, keeper):
    """A level is the ninth decile: the top of a sawtooth, but not a single spike.

    The member with the id `keeper` is held to its own earlier level. The others start afresh at random times, so
    they are held to the highest that any member had.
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
            base = middle[member] if member == keeper else max(middle.values())
            yield Level(member, resource, middle[member], level(member, resource, 2 * third),
                        base * (1 + share) + amount)

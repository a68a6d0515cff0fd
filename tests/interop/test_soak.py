"""A short soak, and that the judge of a long one tells a leak from a level."""

import subprocess

import pytest

from servers import ROOT
from soak.levels import MIB, Sample, levels

pytestmark = pytest.mark.rookery_only


def test_a_short_soak_meets_every_fault():
    done = subprocess.run([ROOT / "tools/soak", "--seconds=6", "--seed=1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the replicas are identical" in done.stdout


@pytest.mark.parametrize("resource, rate", [(None, 0), ("memory", 8000), ("disk", 50_000), ("descriptors", 0.02)])
def test_a_slow_leak_shows_through_a_sawtooth(resource, rate):
    def sample(second, member):
        level = Sample(second, member, (40 + second % 7) * MIB, (20 + second % 90 / 3) * MIB, 40 + second % 16)
        if resource and member == 2:
            return level._replace(**{resource: getattr(level, resource) + rate * second})
        return level

    samples = [sample(second, member) for second in range(1800) for member in (1, 2, 3)]
    growing = [(level.member, level.resource) for level in levels(samples, survivor=2) if level.last > level.bound]
    assert growing == ([(2, resource)] if resource else [])

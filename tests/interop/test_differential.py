"""Random programs get the same replies, stats and events from Rookery as from ZooKeeper 3.9.

ROOKERY_SEEDS=17 replays one seed, and ROOKERY_SEEDS=1-200 runs many.
"""

import os

import pytest

from comparison import Comparison
from programs import Program
from servers import ZooKeeper
from wire import Change

STEPS = 5000
KEYS = {"enforceQuota": "true", "minSessionTimeout": 60_000, "znode.container.checkIntervalMs": 3_600_000,
        "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"}
BOUNDS = os.environ.get("ROOKERY_SEEDS", "1-3").split("-")


@pytest.mark.rookery_only
@pytest.mark.parametrize("seed", range(int(BOUNDS[0]), int(BOUNDS[-1]) + 1))
def test_agrees_with_zookeeper(new_server, seed):
    reference = new_server({**KEYS, "forceSync": "no"}, ZooKeeper).start()
    comparison = Comparison(reference, new_server({**KEYS, "checkpointBytes": 8192}).start())
    try:
        program = Program(seed, comparison)
        while comparison.steps < STEPS:
            program.step()
        program.read_everything()
    except Exception as failure:
        story = "\n".join([f"ROOKERY_SEEDS={seed} fails at step {comparison.steps}:", *comparison.recent])
        raise AssertionError(story) from failure
    print(comparison.writes, "writes;", dict(comparison.outcomes))
    # A program that met only errors would prove little.
    assert comparison.writes > STEPS / 10
    assert {*Change.__members__, "NoAuth", "BadVersion", "NotEmpty", "InvalidACL"} <= set(comparison.outcomes)

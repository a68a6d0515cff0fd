"""No client stalls the others (P8), and overload disconnects no healthy client (P11): the scenarios, at small sizes.

The tests check what the clients got. How long they waited is for tools/scenarios to judge, on a quiet machine.
"""

import time

import pytest

from scenarios.bystanders import bystanders, start
from scenarios.measures import DROPPED, LEADER_CHANGES, LONGEST_PING, LONGEST_READ, MEASURES, NEVER, UNSERVED
from scenarios.troubles import generated, hogs, overload, stalls

pytestmark = pytest.mark.rookery_only

MB = 1_000_000
SMALL_BUFFERS = {"maxBufferBytes": 8 * MB}
SMALL_SIZES = {
    stalls.stall_many_acl_checks: {"checks": 25_000},
    stalls.stall_long_acl: {"checks": 600},
    stalls.stall_closing_session: {"ephemerals": 100_000},
    stalls.stall_watched_multi: {"watchers": 300},
    stalls.stall_small_writes: {"seconds": 0.5},
    stalls.stall_huge_writes: {"size": 10 * MB, "spinners_per_core": 1},
    stalls.stall_tls_reconnects: {"clients": 300},
    overload.overload_writers: {"clients": 300, "keys": SMALL_BUFFERS},
    overload.overload_writers_least_buffers: {"clients": 300},
    overload.overload_readers: {"clients": 20},
    overload.overload_readers_least_buffers: {"size": 5 * MB, "clients": 30},
    overload.overload_watcher: {"rounds": 60, "bytes_per_second": 20 * MB},
    hogs.hog_sessions: {"sessions": 3000},
    hogs.hog_watches: {"watch_bytes": 8 * MB},
    hogs.hog_buffers: {"connections": 60, "seconds": 1.5, "keys": SMALL_BUFFERS},
    hogs.hog_never_reads: {"readers": 40, "watchers": 40, "seconds": 1.5},
    generated.generated_programs: {"scale": 0.01},
}


@pytest.mark.parametrize("scenario", SMALL_SIZES, ids=lambda scenario: scenario.__name__)
def test_everyone_is_served(trial, scenario):
    scenario(trial, **SMALL_SIZES[scenario])
    assert (trial[DROPPED], trial[UNSERVED], trial[LEADER_CHANGES]) == (0, 0, 0)
    assert NEVER not in trial.outcome.values()
    assert not {name: figure for name, figure in trial.outcome.items()
                if MEASURES[name].unit != "ms" and MEASURES[name].is_beyond_bound(figure)}


def test_the_bystanders_see_a_pause_a_lost_connection_and_an_election(trial):
    leader, follower, _ = start(trial)
    with bystanders(trial) as watching:
        trial.freeze(follower)
        time.sleep(0.4)
        trial.thaw(follower)
        watching.review("the pause")
        assert min(trial[LONGEST_PING], trial[LONGEST_READ], watching.p99_ms("read")) > 250
        assert (trial[DROPPED], trial[LEADER_CHANGES]) == (0, 0)
        leader.kill()
        trial.leader(leader)
        trial.relaunch()
    assert trial[DROPPED] >= 2 and trial[LEADER_CHANGES] >= 1

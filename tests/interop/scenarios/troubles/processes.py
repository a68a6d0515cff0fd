"""Members that freeze, crash, or have the wrong time."""

import concurrent.futures
import contextlib
import itertools
from time import monotonic, sleep

from client import wait_until
from scenarios.catalogue import scenario
from scenarios.measures import Measure, duration

DAY = 24 * 3600
ALL_RESUMED = duration("All sessions resumed")
NOT_RESUMED = Measure("Sessions not resumed")


@scenario
def leader_clock_jumps(trial):
    """The leader's wall clock jumps a day ahead, and after 4 s to a day behind."""
    leader, *_ = trial.start()
    with trial.clients():
        for offset in DAY, -DAY:
            leader.faults.clock_offset_seconds = offset
            sleep(4)


@scenario
def long_leader_pause(trial):
    """The leader is frozen for 12 s, which is longer than its clients' sessions."""
    leader, *_ = trial.start()
    with trial.clients():
        trial.freeze(leader)
        sleep(12)


@scenario
def all_members_pause(trial):
    """All members are frozen for 3 s, as when the host of their virtual machines stalls."""
    members = trial.start()
    with trial.clients():
        trial.freeze(*members)
        sleep(3)


@scenario
def leader_crash_loop(trial):
    """Every 5 s, four times, the member that leads is killed and restarted."""
    trial.start()
    with trial.clients():
        for _ in range(4):
            trial.leader().kill()
            trial.relaunch()
            sleep(5)


@scenario
def power_cut(trial):
    """All members are killed at once, and restarted after 2 s."""
    members = trial.start()
    with trial.clients():
        trial.freeze(*members)
        for member in members:
            member.kill()
        sleep(2)


@scenario
def reconnect_storm(trial, sessions=1000):
    """A follower with 1,000 sessions dies, and they all resume on the other members at once."""
    leader, follower, other = trial.start()

    def resume(client, server):
        def attempt():
            with contextlib.suppress(ConnectionError):
                return server.resume(client)
        return wait_until(attempt, "the session is resumed")

    with concurrent.futures.ThreadPoolExecutor(sessions) as threads:
        crowd = list(threads.map(lambda _: follower.connect(timeout=60_000), range(sessions)))
        with trial.clients():
            follower.kill()
            began = monotonic()
            resumed = list(threads.map(resume, crowd, itertools.cycle([leader, other])))
            trial.record(ALL_RESUMED, monotonic() - began)
            trial.record(NOT_RESUMED, sum(client.session == 0 for client in resumed))

"""Disks that are slow, hung or broken."""

from time import sleep

from scenarios.catalogue import scenario, worse_on_purpose
from scenarios.measures import READ_PAUSE, WRITE_PAUSE


@scenario
def slow_leader_disk(trial):
    """For 12 s each sync of the leader's log takes 1.5 s."""
    leader, *_ = trial.start()
    with trial.clients():
        leader.faults.log_disk.slow_down(1.5)
        sleep(12)


@scenario
def all_disks_stall(trial):
    """All log disks hang for 6 s, and then recover."""
    members = trial.start()
    with trial.clients():
        for member in members:
            member.faults.log_disk.hang_syncs()
        sleep(6)


@scenario
@worse_on_purpose(READ_PAUSE, WRITE_PAUSE)
def election_on_slow_disks(trial):
    """For 20 s every sync on every disk takes 1.2 s. After 2 s of that the leader dies."""
    leader, *_ = members = trial.start()
    with trial.clients():
        for member in members:
            member.faults.log_disk.slow_down(1.2)
            member.faults.data_disk.slow_down(1.2)
        sleep(2)
        leader.kill()
        sleep(18)


@scenario
def follower_down_and_disk_stall(trial):
    """One follower dies, and then the leader's log disk hangs for 5 s."""
    leader, follower, _ = trial.start()
    with trial.clients():
        follower.kill()
        sleep(1)
        leader.faults.log_disk.hang_syncs()
        sleep(5)


@scenario
def leader_disk_errors(trial):
    """For 8 s the leader's log disk fails every write. Then the member is restarted, if it has ended."""
    leader, *_ = trial.start()
    with trial.clients():
        leader.faults.log_disk.fail()
        sleep(8)


@scenario
@worse_on_purpose(READ_PAUSE)
def resume_during_disk_stall(trial):
    """All log disks hang for 8 s. A follower dies after the first second, so its clients must move."""
    _, follower, _ = members = trial.start()
    with trial.clients():
        for member in members:
            member.faults.log_disk.hang_syncs()
        sleep(1)
        follower.kill()
        sleep(7)

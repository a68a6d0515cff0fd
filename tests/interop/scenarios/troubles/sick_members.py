"""A member that is sick while the others are well, and an ensemble in which all are overloaded alike.

test_sick_members.py runs these at smaller sizes.
"""

import random
from time import sleep

import wire
from client import wait_until
from ensembles import mode
from scenarios.catalogue import scenario
from scenarios.measures import NEVER, Measure, duration
from scenarios.trial import seconds_until
from servers import Rookery

MB = 1_000_000
HOUR = 3600
TTL_NODES_WRONG = Measure("TTL nodes early or late")
CAUGHT_UP = duration("Caught up")
SNAPSHOTS = Measure("Snapshots")
FLOODS_DISCONNECTED = Measure("Floods disconnected")


@scenario
def hung_follower_disk(trial):
    """For 15 s a follower's log syncs hang."""
    _, follower, _ = trial.start()
    with trial.clients():
        follower.faults.log_disk.hang_syncs()
        sleep(15)


@scenario
def hung_leader_data_disk(trial, megabytes=80, write_seconds=4, seconds=16, keys=()):
    """For 16 s only the leader's `dataDir` hangs. 80 MB are written, and then a client takes a lock and dies."""
    leader, follower, _ = trial.start(keys=keys)
    with trial.clients(abandon_lock=False) as clients:
        leader.faults.data_disk.hang()
        with trial.floods([follower], 100_000, megabytes * MB / write_seconds):
            sleep(write_seconds)
        clients.abandon_lock(follower)
        sleep(seconds - write_seconds)


@scenario
def throttled_leader(trial):
    """The leader is frozen for 600 ms every 3 s, until the dead holder's lock is free or 24 s have passed."""
    leader, *_ = trial.start()
    with trial.clients() as clients:
        for _ in range(8):
            trial.freeze(leader)
            sleep(0.6)
            trial.thaw(leader)
            if seconds_until(lambda: clients.lock_freed_after() != NEVER, patience=2.4) != NEVER:
                break


@scenario
def wrong_follower_clocks(trial):
    """One follower's clock is 2 h slow and the other's 2 h fast. Their clients make nodes with a TTL."""
    _, slow, fast = trial.start(keys={"znode.container.checkIntervalMs": 100})
    slow.faults.clock_offset_seconds = -2 * HOUR
    fast.faults.clock_offset_seconds = 2 * HOUR
    with trial.clients():
        slow.connect().ok(wire.create_ttl("/hour", ttl=1000 * HOUR))
        client = fast.connect()
        client.ok(wire.create_ttl("/moment", ttl=500))
        is_late = seconds_until(lambda: not client.has("/moment"), patience=5) == NEVER
        trial.record(TTL_NODES_WRONG, is_late + (not client.has("/hour")))


@scenario
def wiped_follower_under_writes(trial, megabytes=1000, megabytes_per_second=30, keys=()):
    """A wiped follower returns to a tree of 1 GB, while 30 MB/s are written."""
    leader, follower, _ = trial.start(keys=keys)
    filler, value = leader.connect(), random.randbytes(100_000)
    for megabyte in range(megabytes):
        filler.ok(*(wire.create(f"/{megabyte}-{n}", value) for n in range(10)))
    with trial.clients(), trial.floods([leader], 100_000, megabytes_per_second * MB):
        trial.wipe(follower)
        trial.relaunch()
        trial.record(CAUGHT_UP, seconds_until(lambda: mode(follower)))
    if trial.kind is Rookery:
        trial.record(SNAPSHOTS, follower.log().count("installing the snapshot"))


@scenario
def rolling_wipe(trial, is_ready=mode, keys=()):
    """Each member in turn is wiped and restarted, as soon as `srvr` says that the one before it serves."""
    members = trial.start(keys=keys)
    for member in members:
        member.faults.log_disk.slow_down(0.05)  # A fast disk would hide a member that reports ready too early.
    with trial.clients(abandon_lock=False) as clients:
        for member in reversed(members):
            # A new leader renews every session's lease, which delays the freeing of the lock. The holder dies together
            # with the leader, so that both servers have that delay, however soon the leader's turn comes.
            if member is members[0]:
                clients.abandon_lock(member)
            trial.wipe(member)
            trial.relaunch()
            wait_until(lambda: is_ready(member), f"the wiped member {member.id} is ready")


@scenario
def write_floods(trial, seconds=12):
    """For 12 s each member has one client that floods it with writes of 100 bytes, and one with 100 KB."""
    members = trial.start()
    with trial.clients(), trial.floods(members, 100) as small, trial.floods(members, 100_000) as large:
        sleep(seconds)
    trial.record(FLOODS_DISCONNECTED, sum(flood.disconnections for flood in small + large))


@scenario
def all_disks_slow(trial, seconds=15):
    """For 15 s each sync of every member's log takes 2.5 s."""
    members = trial.start()
    with trial.clients():
        for member in members:
            member.faults.log_disk.slow_down(2.5)
        sleep(seconds)

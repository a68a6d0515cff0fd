"""Members die, freeze, are cut off and fall behind under load. No acknowledged write is lost or doubled, no live
session expires, the survivors keep their connections, and the replicas end up identical."""

import contextlib
import os
import signal
import threading
import time
from pathlib import Path

import pytest

import wire
from client import changes, wait_until
from ensembles import Load, members, mode, wait_for_log, wipe
from network import Network
from wire import Error

pytestmark = pytest.mark.rookery_only

MIB = 1 << 20


@pytest.fixture
def network(new_ensemble, tmp_path, resolver):
    with contextlib.closing(Network(new_ensemble, tmp_path, resolver)) as made:
        yield made


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_kill(new_ensemble, role):
    ensemble = new_ensemble(keys={"checkpointBytes": 65_536}).start()
    with Load(ensemble) as load:
        victim = getattr(ensemble, role)()
        victim.kill()
        load.wait_for_progress()
        victim.start()
        load.wait_for_progress()
    assert load.moves([victim]) == 1 and load.moves(ensemble.without(victim)) == 0
    ensemble.check_identical()


def test_kill_all(ensemble):
    with Load(ensemble) as load:
        for server in ensemble:
            server.kill()
        ensemble.start()
        load.wait_for_progress()
    ensemble.check_identical()


def test_freeze_the_leader(ensemble):
    with Load(ensemble) as load:
        frozen = ensemble.leader()
        frozen.process.send_signal(signal.SIGSTOP)
        ensemble.leader(frozen)
        load.wait_for_progress(frozen)
        frozen.process.send_signal(signal.SIGCONT)
        load.wait_for_progress()
    assert load.moves(ensemble.without(frozen)) == 0
    ensemble.check_identical()


def test_rolling_restart(ensemble):
    with Load(ensemble) as load:
        for server in [ensemble.leader(), *ensemble]:
            elsewhere = [home for home, writer in load.writers.items() if writer.server is not server]
            moves = load.moves(elsewhere)
            assert server.stop() == 0
            load.wait_for_progress()
            server.start()
            load.wait_for_progress()
            assert load.moves(elsewhere) == moves
    ensemble.check_identical()


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_partition(network, role):
    ensemble = network.ensemble.start()
    with Load(ensemble) as load:
        alone = getattr(ensemble, role)()
        network.cut(alone, ensemble.without(alone))
        wait_until(lambda: mode(alone) is None, "the member that is cut off stops serving")
        load.wait_for_progress()
        network.heal()
        ensemble.leader()
        load.wait_for_progress()
    assert load.moves([alone]) == 1 and load.moves(ensemble.without(alone)) == 0
    ensemble.check_identical()


def test_a_leader_that_is_cut_off_answers_no_sync_with_an_old_value(network):
    ensemble = network.ensemble.start()
    old = ensemble.leader()
    reader, writer = old.connect(), ensemble.follower().connect()
    reader.ok(wire.create("/a", b"old"))
    network.cut(old, ensemble.without(old))
    writer.ok(wire.set_data("/a", b"new"))
    with pytest.raises(ConnectionError):
        reader.calls(wire.sync("/a"), wire.get_data("/a"))


def test_names_that_do_not_resolve_at_first_or_lead_elsewhere(network):
    first, second, late = ensemble = network.ensemble
    for server in ensemble:
        network.point(server, late, "")
    for server in first, second:
        network.point(late, server, "")
    for server in ensemble:
        server.launch()
    wait_for_log(first, "no link with member 3")
    wait_for_log(late, "cannot listen for other members")

    # Only the others can find the late member, so both its own look-up and theirs must be repeated.
    network.point(late, late, "127.0.0.1")
    for server in first, second:
        network.point(server, late)
    ensemble.leader()

    late.stop()
    network.point(late, late, "127.0.9.9")
    for server in first, second:
        network.point(server, late, "127.0.9.9")
    late.start().connect().ok(wire.create("/moved"))


def test_connecting_while_the_leader_changes_is_answered_or_refused(ensemble):
    leader, follower = ensemble.leader(), ensemble.follower()
    killer = threading.Timer(0.05, leader.kill)
    killer.start()
    after = 0
    while after < 20:
        with contextlib.suppress(ConnectionError):  # Silence is a TimeoutError, and fails the test.
            client = follower.connect()
            client.ok(wire.close_session())
            client.drop()
            after += not killer.is_alive()


def test_a_session_moves_with_its_watches(ensemble):
    first, second, third = ensemble
    client = first.connect()
    client.ok(wire.create("/mine", mode=wire.Mode.ephemeral), wire.create("/a"), wire.get_data("/a", watch=True))
    moved = second.resume(client)
    assert moved.session == client.session
    with contextlib.suppress(ConnectionError):
        assert client.error(wire.create("/stale")) == Error.SessionMoved
    other = third.connect()
    other.ok(wire.set_data("/a", b"1"))
    moved.ok(wire.sync("/"), wire.set_watches(client.last_zxid, data=["/a"]))
    assert changes(moved.take_events()) == [(wire.DATA_CHANGED, "/a")]
    assert other.has("/mine") and not other.has("/stale")


def test_the_session_of_a_dead_client_expires_under_the_next_leader(ensemble):
    leader, watcher = ensemble.leader(), ensemble.follower().connect()
    leader.connect(timeout=1000).ok(wire.create("/mine", mode=wire.Mode.ephemeral))
    leader.kill()
    watcher.ok(wire.sync("/"))
    wait_until(lambda: not watcher.has("/mine"), "the session expires")


def test_a_member_that_is_a_little_behind_catches_up_from_the_log(new_ensemble):
    ensemble = new_ensemble(keys={"checkpointBytes": 262_144}).start()
    behind = ensemble.follower()
    with Load(ensemble.without(behind)) as load:
        behind.stop()
        client = ensemble.leader(behind).connect()
        for n in range(10):  # A few checkpoints' worth, of the 16 that are kept for it.
            client.ok(wire.create(f"/n{n}", bytes(100_000)))
        load.wait_for_progress()
        behind.start()
    assert "snapshot" not in behind.log()
    ensemble.check_identical()


def test_a_member_that_is_far_behind_gets_a_snapshot_in_bounded_memory(new_ensemble):
    ensemble = new_ensemble(keys={"checkpointBytes": 2 * MIB}).start()
    leader, behind = ensemble.leader(), ensemble.follower()
    behind.stop()
    client = leader.connect()
    for n in range(110):
        client.ok(wire.create(f"/big{n}", os.urandom(1_000_000)))
    leader = ensemble.leader(behind)
    with Load(ensemble.without(behind)) as load:
        Path(f"/proc/{leader.process.pid}/clear_refs").write_text("5")  # The peak starts anew.
        before = leader.peak_resident_bytes()
        behind.start()
        wait_for_log(behind, "installing the snapshot")
        wait_until(behind.is_serving, "it serves")
        load.wait_for_progress()
    assert load.moves(load.writers) == 0
    if not leader.is_sanitized():
        assert leader.peak_resident_bytes() - before < 50 * MIB
        assert behind.peak_resident_bytes() < 200 * MIB, "it held two copies of the tree"
    ensemble.check_identical()


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_wiped_member_rejoins_and_votes_again(new_ensemble, role):
    ensemble = new_ensemble(keys={"checkpointBytes": 16_384}).start()
    with Load(ensemble) as load:
        wiped = getattr(ensemble, role)()
        wiped.kill()
        wipe(wiped)
        wiped.start()
        ensemble.wait_for_votes()
        other = ensemble.without(wiped)[0]
        other.kill()
        load.wait_for_progress()
        other.start()
    ensemble.check_identical()


def test_wiped_voters_with_an_outdated_zoo_cfg_found_nothing_beside_a_later_member(ensemble):
    founders, outdated = list(ensemble), [dict(server.keys) for server in ensemble]
    later = ensemble.enlist()
    later.launch()
    wait_for_log(founders[0], f"linked with member {later.id}")
    members(founders[0], "--add", later.line)
    for server in founders:
        server.kill()
    for server, keys in zip(founders, outdated):
        wipe(server)
        server.keys = keys
        server.launch()
    wait_for_log(founders[0], f"waits to be let into the ensemble of member {later.id}")
    assert [mode(server) for server in founders] == [None] * 3


def test_a_wiped_member_makes_no_majority_with_one_that_missed_a_write(ensemble):
    keeper = ensemble.leader()
    wiped, stale = ensemble.without(keeper)
    stale.kill()
    keeper.connect().ok(wire.create("/acknowledged"))
    for server in keeper, wiped:
        server.kill()
    wipe(wiped)
    for server in wiped, stale:
        server.launch()
    wait_for_log(stale, f"linked with member {wiped.id}")
    for _ in range(30):  # For longer than an election takes.
        assert mode(stale) is None and mode(wiped) is None
        time.sleep(0.1)
    keeper.start()
    ensemble.wait_for_votes()
    assert all(server.connect().has("/acknowledged") for server in ensemble)
    assert len(members(stale)) == 3

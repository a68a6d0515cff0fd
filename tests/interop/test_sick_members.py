"""P10 on real processes: a sick member steps aside, an overloaded ensemble stays whole, and one member leads."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from client import wait_until
from ensembles import members, mode, refusal, rookery, wipe
from scenarios.measures import (DISCONNECTED, LOCK_FREED, NEVER, RECOVERY, SESSION_PAUSE, SESSIONS_LOST, STALENESS,
                                WRITE_PAUSE, WRITES_LOST)
from scenarios.trial import seconds_until
from scenarios.troubles import sick_members
from web_client import HTTP, Http

pytestmark = pytest.mark.rookery_only


def is_ready(member):
    return Http(member).ask("GET", "/readyz").status == 200


def stepped_aside(trial):
    return [member for member in trial.ensemble if "steps aside" in trial.log(member)]


def check_nothing_is_lost(trial):
    assert NEVER not in trial.outcome.values()
    assert (trial[WRITES_LOST], trial[SESSIONS_LOST]) == (0, 0)


def holds_for_a_second(condition):
    return seconds_until(lambda: not condition(), patience=1) == NEVER


def test_a_follower_whose_log_hangs_steps_aside_and_returns(trial):
    _, follower, _ = trial.start(keys=HTTP)
    with trial.clients() as clients:
        follower.faults.log_disk.hang_syncs()
        assert seconds_until(lambda: not is_ready(follower), patience=6) != NEVER
        assert mode(follower) is None and "not currently serving" in follower.word("mntr")
        assert follower.word("ruok") == "imok" and Http(follower).ask("GET", "/healthz").status == 200
        with pytest.raises(ConnectionError):
            follower.connect()
        wait_until(lambda: clients.readers[follower.id - 1].states, "its clients are let go")
    check_nothing_is_lost(trial)
    assert stepped_aside(trial) == [follower] and is_ready(follower)
    assert trial[DISCONNECTED] == 2 and trial[STALENESS] < 5
    assert trial[RECOVERY] > 4, "it returned without a stable period"


def test_a_leader_whose_data_disk_hangs_hands_over(trial):
    sick_members.hung_leader_data_disk(trial, megabytes=8, write_seconds=0.5, seconds=7,
                                       keys={"checkpointBytes": 1 << 20})
    check_nothing_is_lost(trial)
    assert trial[STALENESS] < 5 and trial[SESSION_PAUSE] < 5 and trial[LOCK_FREED] < 11
    [old_leader] = stepped_aside(trial)
    assert mode(old_leader) == "follower"


def test_pauses_of_the_leader_do_not_keep_a_dead_holders_lock(trial):
    sick_members.throttled_leader(trial)
    check_nothing_is_lost(trial)
    assert 3.5 < trial[LOCK_FREED] < 8


def test_a_ttl_counts_from_the_leaders_clock(trial):
    sick_members.wrong_follower_clocks(trial)
    assert trial[sick_members.TTL_NODES_WRONG] == 0


def test_a_wiped_follower_needs_one_snapshot_under_steady_writes(trial):
    sick_members.wiped_follower_under_writes(trial, megabytes=40, megabytes_per_second=20,
                                             keys={"checkpointBytes": 1 << 17})
    check_nothing_is_lost(trial)
    assert trial[sick_members.SNAPSHOTS] == 1


def test_each_member_can_be_wiped_as_soon_as_the_one_before_is_ready(trial):
    sick_members.rolling_wipe(trial, lambda member: mode(member) or is_ready(member), keys=HTTP)
    check_nothing_is_lost(trial)
    trial.ensemble.wait_for_votes()


@pytest.mark.parametrize("overload, seconds", [(sick_members.write_floods, 4), (sick_members.all_disks_slow, 6)])
def test_an_overloaded_ensemble_keeps_its_members_and_clients(trial, overload, seconds):
    overload(trial, seconds)
    check_nothing_is_lost(trial)
    assert stepped_aside(trial) == []
    assert trial[DISCONNECTED] == trial.outcome.get(sick_members.FLOODS_DISCONNECTED.name, 0) == 0
    assert trial[WRITE_PAUSE] < 6
    assert all(trial.log(member).count("leads in term") == 1 for member in trial.ensemble), "the leader has changed"


@pytest.mark.parametrize("reads", [["get", "-c", 200, "-d", 256], ["children", "-n", 30_000]], ids=["get", "children"])
def test_a_flood_of_reads_does_not_keep_a_follower_from_replicating(trial, reads):
    leader, follower, _ = trial.start()

    def flood(member, *workload):
        rookery("bench", *workload, "-t", 5, "--server", f"127.0.0.1:{member.port}")

    with trial.clients(), ThreadPoolExecutor() as pool:
        for run in [pool.submit(flood, leader, "set", "-c", 64, "-d", 256), pool.submit(flood, follower, *reads)]:
            run.result()
    check_nothing_is_lost(trial)
    assert stepped_aside(trial) == [] and trial[DISCONNECTED] == 0
    assert "lost its quorum" not in trial.log(follower)


def test_an_operator_cannot_make_a_hung_member_indispensable_and_can_stop_it(trial):
    leader, hung, healthy = trial.start()
    hung.faults.log_disk.hang_syncs()
    leader.connect().ok(wire.create("/before"))
    wait_until(lambda: "its log does not sync" in (members(leader)[hung.id]["trouble"] or ""), "the leader knows")
    assert "no majority" in refusal(leader, "--remove", healthy.id)
    assert "cannot lead" in refusal(leader, "--lead", hung.id)
    healthy.connect().ok(wire.create("/after"))
    hung.stop()
    assert "a disk may hang" in trial.log(hung)


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_the_monitor_command_claims_no_role_without_a_quorum(new_ensemble, role):
    ensemble = new_ensemble(keys=HTTP).start()
    survivor = getattr(ensemble, role)()
    assert Http(survivor).get("/commands/monitor")["server_state"] == role
    for member in ensemble.without(survivor):
        member.kill()
    wait_until(lambda: mode(survivor) is None, "it has lost its quorum")
    answer = Http(survivor).ask("GET", "/commands/monitor").json
    assert answer.get("server_state", "looking") == "looking"
    assert "server_state" in answer or "not currently serving" in answer["error"]


def test_a_follower_that_is_far_behind_does_not_count_as_synced(trial):
    leader, follower, _ = trial.start()
    wait_until(lambda: leader.metric("synced_followers") == 2, "both followers count")
    follower.faults.log_disk.hang_syncs()
    with trial.floods([leader], 10_000, 10 * sick_members.MB):
        assert seconds_until(lambda: leader.metric("synced_followers") == 1, patience=8) != NEVER
    trial.heal()
    wait_until(lambda: leader.metric("synced_followers") == 2, "it counts again")


@pytest.fixture
def stopped(ensemble, tmp_path):
    """Three stopped members with data, and in `tmp_path` a backup that lacks their last write."""
    client = ensemble.leader().connect()
    client.ok(wire.create("/early"))
    rookery("backup", tmp_path / "backup", "--config", ensemble.leader().write_config())
    client.ok(wire.create("/late"))
    ensemble.check_identical()
    for member in ensemble:
        member.kill()
    return ensemble


@pytest.mark.parametrize("command", ["restore", "import"])
def test_a_member_with_other_data_never_serves_beside_the_old_ensemble(stopped, tmp_path, command):
    odd, *others = stopped
    wipe(odd)
    if command == "restore":
        rookery("restore", tmp_path / "backup", odd.write_config())
    else:
        rookery("export", tmp_path / "zookeeper", "--backup", tmp_path / "backup")
        rookery("import", tmp_path / "zookeeper", odd.write_config(), "--no-logs")
    odd.launch()
    assert holds_for_a_second(lambda: mode(odd) is None), "it serves alone"

    for member in others:
        member.launch()
    stopped.leader(odd)
    assert holds_for_a_second(lambda: mode(odd) is None and all(map(mode, others)))
    assert all(member.connect().has("/late") for member in others)
    others[0].connect().ok(wire.create("/later"))


def test_a_recovered_member_gives_way_to_the_old_ensemble(stopped):
    recovered, *others = stopped
    rookery("recover", recovered.write_config(), "--yes")
    client = recovered.start().connect()
    client.ok(wire.create("/alone"))

    for member in others:
        member.launch()
    stopped.leader(recovered)
    assert seconds_until(lambda: mode(recovered) is None, patience=5) != NEVER, "there are two leaders"
    with pytest.raises(ConnectionError):
        client.ok(wire.create("/too-late"))
    assert holds_for_a_second(lambda: mode(recovered) is None and all(map(mode, others)))
    assert not others[0].connect().has("/alone")

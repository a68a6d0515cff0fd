"""tools/scenarios: that its faults reach both servers, that its measures see harm, and how it judges."""

import json
import subprocess
import time

import pytest

import wire
from scenarios import catalogue
from scenarios.measures import (DISCONNECTED, LONGEST_PING, NEVER, READ_PAUSE, SESSIONS_LOST, STALENESS, WRITE_PAUSE,
                                WRITES_LOST)
from scenarios.report import Comparison
from scenarios.trial import Trial
from servers import ROOT, Rookery, ZooKeeper

pytestmark = pytest.mark.rookery_only


@pytest.mark.parametrize("kind", [Rookery, ZooKeeper])
def test_disk_and_clock_faults_reach_the_server(kind, tmp_path, tmp_path_factory):
    with Trial(kind, tmp_path, tmp_path_factory.getbasetemp()) as trial:
        [server] = trial.start(voters=1)
        client = server.connect()
        server.faults.clock_offset_seconds = -7200
        server.faults.log_disk.slow_down(0.5)
        began = time.monotonic()
        _, stat = client.ok(wire.create2("/slow"))
        assert time.monotonic() - began >= 0.5
        assert stat.ctime / 1000 == pytest.approx(time.time() - 7200, abs=60)

        server.faults.log_disk.fail()
        with pytest.raises(ConnectionError):
            client.ok(wire.create("/failed"))


def test_the_measures_see_a_pause_and_a_lost_write(tmp_path, tmp_path_factory):
    with Trial(Rookery, tmp_path, tmp_path_factory.getbasetemp()) as trial:
        [server] = trial.start(voters=1)
        with trial.clients() as clients:
            trial.freeze(server)
            time.sleep(1)
            trial.thaw(server)
            server.connect().ok(wire.delete(min(clients.acknowledged())))
    assert (trial[WRITES_LOST], trial[SESSIONS_LOST], trial[DISCONNECTED]) == (1, 0, 0)
    assert trial[WRITE_PAUSE] > 0.9 and trial[READ_PAUSE] > 0.9
    assert trial[STALENESS] > 0, "the readers now count one write too few"


@pytest.mark.parametrize("ours, theirs, verdict", [
    (5.9, 4, "alike"), (6.1, 4, "WORSE"), (4, 6.1, "better"), (NEVER, 30, "WORSE"), (NEVER, NEVER, "alike")])
def test_a_time_is_judged_with_its_tolerance(ours, theirs, verdict):
    assert Comparison("any", {WRITE_PAUSE.name: ours}, {WRITE_PAUSE.name: theirs}).verdict() == verdict


@pytest.mark.parametrize("ours, theirs, verdict", [
    (99, 1, "alike"), (99, 5000, "better"), (101, 5000, "BEYOND A BOUND"), (99, None, "within bounds"),
    (101, None, "BEYOND A BOUND")])
def test_a_bound_holds_whatever_zookeeper_does(ours, theirs, verdict):
    comparison = Comparison("any", {LONGEST_PING.name: ours}, theirs and {LONGEST_PING.name: theirs})
    assert (comparison.verdict(), comparison.passes()) == (verdict, ours <= 100)


def test_only_the_measure_that_a_scenario_names_may_be_worse():
    catalogue.load()
    theirs = {READ_PAUSE.name: 0, WRITES_LOST.name: 0}
    assert Comparison("network_blackout", {**theirs, READ_PAUSE.name: 2}, theirs).verdict() == "worse, for safety"
    assert Comparison("network_blackout", {READ_PAUSE.name: 2, WRITES_LOST.name: 1}, theirs).verdict() == "WORSE"
    assert Comparison("power_cut", {**theirs, READ_PAUSE.name: 2}, theirs).verdict() == "WORSE"


@pytest.mark.parametrize("rookery, status, text", [
    ({WRITES_LOST.name: 0, READ_PAUSE.name: 1}, 0, "| `power_cut` | better |"),
    ({WRITES_LOST.name: 1, READ_PAUSE.name: 1}, 1, "| `power_cut` | **1 / 0** |"),
    ("no leader", 1, "Rookery failed: no leader")])
def test_the_exit_status_follows_the_verdict(tmp_path, rookery, status, text):
    zookeeper = {WRITES_LOST.name: 0, READ_PAUSE.name: 9}
    saved = tmp_path / "outcomes.json"
    saved.write_text(json.dumps({"power_cut": {"name": "power_cut", "rookery": rookery, "zookeeper": zookeeper}}))
    done = subprocess.run([ROOT / "tools/scenarios", "--only=neither", "--outcomes", saved, "--markdown", "power_*"],
                          capture_output=True, text=True)
    assert done.returncode == status and text in done.stdout, done.stdout + done.stderr

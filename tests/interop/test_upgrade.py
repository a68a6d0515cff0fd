"""A rolling upgrade from the previous release. $ROOKERY_PREVIOUS_BIN names its program, if that is built already."""

import os
import subprocess

import pytest

import wire
from ensembles import Load, members, wait_for_log, wipe
from servers import ROOKERY, ROOT

pytestmark = pytest.mark.rookery_only


@pytest.fixture
def previous():
    return (os.environ.get("ROOKERY_PREVIOUS_BIN") or
            subprocess.check_output([ROOT / "tools/previous-release"], text=True).strip())


def install(server, program):
    server.command = [program, "serve"].copy


def test_three_members_are_upgraded_one_at_a_time_under_writes(new_ensemble, previous):
    # With so small a checkpoint the log is soon trimmed, and an empty member can only join by a snapshot.
    first, second, third = ensemble = new_ensemble(keys={"checkpointBytes": 16_384})
    for server in ensemble:
        install(server, previous)
    ensemble.start()
    idle = first.connect(timeout=120_000)
    idle.ok(wire.create("/idle", mode=wire.Mode.ephemeral))

    def settle():
        ensemble.wait_for_votes()
        load.wait_for_progress()

    def lead(server):
        members(server, "--lead", server.id)
        assert ensemble.leader() is server
        load.wait_for_progress()

    def upgrade(server):
        assert server.stop() == 0
        install(server, ROOKERY)
        load.wait_for_progress()
        server.start()
        settle()

    def send_snapshot(sender, receiver):
        lead(sender)
        receiver.kill()
        wipe(receiver)
        receiver.launch()
        wait_for_log(receiver, "installing the snapshot")
        settle()

    with Load(ensemble) as load:  # It fails if a writer loses its session or an acknowledged write.
        lead(third)
        upgrade(first)
        send_snapshot(third, first)  # From the previous release to this one.
        send_snapshot(first, second)  # And the other way.

        first.restart("kill")  # The previous release elects a successor to this one's leader.
        settle()
        upgrade(second)
        lead(third)
        upgrade(third)  # The previous release hands over to this one.

    ensemble.check_identical()
    assert second.resume(idle).ok(wire.get_ephemerals("/")) == ["/idle"]

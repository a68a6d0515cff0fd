"""A rolling upgrade from the previous release. $ROOKERY_PREVIOUS_BIN names its program, if that is built already."""

import os
import subprocess

import pytest

import wire
from client import wait_until
from ensembles import Load, members, wait_for_log, wipe
from servers import ROOKERY, ROOT
from web_client import HTTP, Http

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


def offers_czxid(server):
    client = server.connect()
    data, _ = client.ok(wire.sync("/"), wire.get_data("/zookeeper/rookery"))
    client.ok(wire.close_session())
    return b"czxid" in data.split()


def check_conditional_writes(ensemble):
    """Each kind of write with If-Match, through each member, on a node that was deleted and created again."""
    acl = {"acl": [{"scheme": "world", "id": "anyone", "permissions": "rwa"}]}
    for server in ensemble:
        http = Http(server)
        stale = http.expect(201, "PUT", "/v1/nodes/a").headers["ETag"]
        http.expect(204, "DELETE", "/v1/nodes/a", headers={"If-Match": stale})
        fresh = http.expect(201, "PUT", "/v1/nodes/a").headers["ETag"]
        http.expect(412, "PUT", "/v1/nodes/a", b"x", {"If-Match": stale})
        racers = [Http(member).send("PUT", "/v1/nodes/a", b"x", {"If-Match": fresh}) for member in ensemble]
        assert sorted(racer.receive().status for racer in racers) == [200, 412, 412]
        acl_tag = http.expect(200, "GET", "/v1/acl/a?sync=true").headers["ETag"]
        assert http.expect(200, "PUT", "/v1/acl/a", acl, {"If-Match": acl_tag}).json["stat"]["aversion"] == 1
        http.expect(204, "DELETE", "/v1/nodes/a")
    ensemble.check_identical()


def test_a_new_write_waits_for_the_last_member_and_if_match_never_does(new_ensemble, previous):
    first, second, third = ensemble = new_ensemble(keys={"checkpointBytes": 16_384, **HTTP})
    for server in ensemble:
        install(server, previous)
    ensemble.start()
    new_write = wire.multi(wire.check_czxid("/", 0), wire.create("/new", mode=wire.Mode.sequential))

    def restart_with(program, server):
        assert server.stop() == 0
        install(server, program)
        server.start()
        ensemble.leader()

    def wait_until_all_offer_czxid():
        wait_until(lambda: all(map(offers_czxid, ensemble)), "all members offer check_czxid")

    check_conditional_writes(ensemble)  # The upgraded members will replay these entries.
    for server in first, second:
        restart_with(ROOKERY, server)
        check_conditional_writes(ensemble)
        assert not offers_czxid(server)
        assert server.connect().error(new_write) == wire.Error.Unimplemented

    # The old member writes checkpoints, which leave out the versions that the other two have registered.
    third.connect().ok(*[wire.set_data("/", bytes(1000))] * 200)
    restart_with(ROOKERY, third)
    wait_until_all_offer_czxid()

    # Nothing has used the new version yet, so there is a way back.
    restart_with(previous, third)
    assert not offers_czxid(first)
    assert first.connect().error(new_write) == wire.Error.Unimplemented
    check_conditional_writes(ensemble)

    restart_with(ROOKERY, third)
    wait_until_all_offer_czxid()
    for server in ensemble:
        server.connect().ok(new_write)
    check_conditional_writes(ensemble)


def test_an_old_member_that_first_starts_after_a_new_write_stops_and_says_why(new_ensemble, previous):
    first, second, late = ensemble = new_ensemble(voters=2, observers=1)
    first.launch()
    second.launch()
    ensemble.leader(late).connect().ok(wire.multi(wire.check_czxid("/", 0), wire.create("/new")))

    install(late, previous)
    late.launch()
    wait_for_log(late, "the log needs behaviour version 3")
    late.process.wait()
    install(late, ROOKERY)
    late.start()
    ensemble.leader()
    ensemble.check_identical()

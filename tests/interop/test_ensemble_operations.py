"""What an operator does with an ensemble: trying one, changing its members, and repairing it."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import NotReadOnlyCallError

import wire
from client import PATIENCE, Client, Connection, wait_until
from ensembles import Load, give_id, members, mode, refusal, rookery, wait_for_log, wipe
from servers import ROOKERY, SUPER, free_port
from wire import Error

pytestmark = pytest.mark.rookery_only


def test_a_local_ensemble_comes_back_with_its_data(tmp_path):
    def run(request, ending):
        with subprocess.Popen([ROOKERY, "serve", "--ensemble", "3", "--port", "0"], cwd=tmp_path, text=True,
                              stdout=subprocess.PIPE) as program:
            try:
                ports = [int(port) for port in re.findall(r"127\.0\.0\.1:(\d+)", program.stdout.readline())]
                assert len(ports) == 3
                Client(Connection(ports[2])).ok(request)
                table = rookery("members", "--config", "data/1/zoo.cfg", cwd=tmp_path).stdout
                assert (table.count("leader"), table.count("follower")) == (1, 2)
                assert "in use" in rookery("serve", "--ensemble", 3, cwd=tmp_path, status=1).stderr
            finally:
                program.send_signal(ending)
        assert program.returncode == 0
        return ports

    assert run(wire.create("/kept"), signal.SIGINT) == run(wire.get_data("/kept"), signal.SIGTERM)
    assert "--ensemble 3" in rookery("serve", "--ensemble", 5, cwd=tmp_path, status=1).stderr


def test_members_needs_the_super_user(ensemble, tmp_path):
    first, second, _ = ensemble
    command = ["members", "--server", f"127.0.0.1:{first.port}"]
    assert first.line in rookery(*command, "--data-dir", first.data).stdout
    assert first.line in rookery(*command, env={**os.environ, "ROOKERY_DIGEST": SUPER}).stdout
    (tmp_path / "login").write_bytes(f"\ufeff{SUPER}\r\n".encode())
    assert first.line in rookery(*command, "--digest-file", tmp_path / "login").stdout

    assert "admin.token" in rookery(*command, cwd=tmp_path, status=1).stderr
    assert "its own dataDir" in rookery(*command, "--data-dir", second.data, status=1).stderr
    assert "not the super user" in rookery(*command, env={**os.environ, "ROOKERY_DIGEST": "ann:pw"}, status=1).stderr


def test_handing_over_the_lead(ensemble):
    with Load(ensemble) as load:
        for heir in ensemble:
            assert members(ensemble[0], "--lead", heir.id)[heir.id]["role"] == "leader"
            assert ensemble.leader() is heir
    assert load.moves(ensemble) == 0


def test_changes_that_are_refused_say_why(ensemble):
    first, second, third = ensemble
    third.kill()
    wait_until(lambda: not members(first)[3]["reachable"], "it is missed")
    assert "no majority" in refusal(first, "--remove", 2)
    assert "no member has that id" in refusal(first, "--remove", 7)
    assert "expected server.ID=" in refusal(first, "--add", "4=127.0.0.1")
    assert "same address" in refusal(first, "--add", second.line.replace("server.2", "server.4"))
    assert "not reachable" in refusal(first, "--lead", 3)
    assert first.connect(SUPER).error(wire.reconfig(leaving="3")) == Error.ReconfigDisabled
    assert list(members(first)) == [1, 2, 3]


def test_a_single_server_grows_to_three_with_its_data(new_ensemble):
    first, *joiners = ensemble = new_ensemble()
    first.keys = {key: value for key, value in first.keys.items() if not key.startswith("server.")}
    (first.data / "myid").unlink()
    first.start()
    assert members(first)[1]["role"] == "standalone"
    with Load([first]) as load:
        for server in joiners:
            server.launch()
        listed = members(first, *(f"--add={server.line}" for server in ensemble))
        assert [(member["line"], member["votes"]) for member in listed.values()] == [(s.line, True) for s in ensemble]
    assert load.moves([first]) == 0
    ensemble.check_identical()
    first.kill()
    joiners[0].connect().ok(wire.create("/without-the-first"))
    assert first.start().connect().has("/without-the-first")


def test_replacing_the_leader_with_a_new_member(ensemble):
    old = ensemble.leader()
    staying = ensemble.without(old)
    configs = [(server.folder / "zoo.cfg").read_text() for server in staying]
    with Load(staying) as load:
        new = ensemble.enlist()
        new.launch()
        listed = members(staying[0], "--add", new.line, "--remove", old.id)
        assert {id: member["votes"] for id, member in listed.items()} == {s.id: True for s in ensemble.without(old)}
        wait_for_log(old, "is not listed in the ensemble")
        old.stop()
        load.wait_for_progress()
    assert load.moves(staying) == 0
    assert [(server.folder / "zoo.cfg").read_text() for server in staying] == configs
    staying[0].restart()
    wait_for_log(staying[0], f"rookery members --add '{old.line}'")


def test_an_observer_serves_and_makes_no_majority(new_ensemble):
    first, second, observer = ensemble = new_ensemble(voters=2, observers=1).start()
    client = observer.connect()
    client.ok(wire.create("/a"), wire.get_data("/a", watch=True))
    first.connect().ok(wire.set_data("/a", b"1"))
    assert client.receive().path == "/a"
    assert mode(observer) == "observer"
    assert "has no vote" in refusal(first, "--lead", 3)

    absent = ensemble.enlist("observer")
    assert members(first, "--add", absent.line)[4] == {
        "id": 4, "line": absent.line, "role": "observer", "votes": False, "reachable": False, "zxid": "0", "lag": None,
        "bounds": [], "trouble": None}
    second.kill()
    wait_until(lambda: mode(first) is None and mode(observer) is None, "both stop serving")


def test_read_only_mode(new_ensemble):
    last, *others = ensemble = new_ensemble(keys={"readonlymode.enabled": "true"}).start()
    last.connect().ok(wire.create("/a", b"1"))
    for server in others:
        server.kill()
    wait_until(lambda: last.word("isro") == "ro", "it is read-only")
    with pytest.raises(ConnectionError):
        last.connect()
    kazoo = KazooClient(f"127.0.0.1:{last.port}", read_only=True, timeout=PATIENCE)
    kazoo.start(PATIENCE)
    try:
        assert kazoo.get("/a")[0] == b"1"
        with pytest.raises(NotReadOnlyCallError):
            kazoo.set("/a", b"2")
        others[0].launch()
        ensemble.leader(others[1])
        wait_until(lambda: kazoo.client_state == "CONNECTED", "the client has a real session")
        kazoo.set("/a", b"2")
    finally:
        kazoo.stop()
        kazoo.close()


@pytest.mark.parametrize("checkpoint_bytes", [None, 4096])
def test_recovery_from_the_loss_of_a_majority(new_ensemble, checkpoint_bytes):
    survivor, *lost = ensemble = new_ensemble(keys={"checkpointBytes": checkpoint_bytes}).start()
    config = survivor.folder / "zoo.cfg"
    client = survivor.connect()
    client.ok(wire.create("/lock", mode=wire.Mode.ephemeral))
    for n in range(100):
        client.ok(wire.create(f"/n{n}", bytes(100)))
    client.ok(wire.delete("/n0"))
    assert "in use" in rookery("recover", config, "--yes", status=1).stderr
    survivor.kill()
    unseen = lost[0].connect().ok(wire.create2("/unseen"))[1].czxid
    for server in lost:
        server.kill()
        wipe(server)

    declined = rookery("recover", config, input="no\n", status=1)
    assert "are lost" in declined.stdout and "nothing has changed" in declined.stderr
    assert rookery("recover", config, input="recover\r\n").stdout.startswith(declined.stdout)
    rookery("recover", config, "--yes")  # Twice does no harm.

    after = survivor.start().connect()
    assert after.ok(wire.get_children("/")) == sorted(["zookeeper", *(f"n{n}" for n in range(1, 100))])
    assert after.ok(wire.create2("/lock"))[1].czxid > unseen + 1_000_000
    assert survivor.resume(client).session == 0
    for server in lost:
        server.launch()
    ensemble.wait_for_votes()
    survivor.restart("kill")
    ensemble.leader()
    ensemble.check_identical()


def test_founding_without_all_voters(new_ensemble):
    first, second, _ = new_ensemble()
    for server in first, second:
        server.launch()
    wait_for_log(first, "rookery recover")
    assert mode(first) is None
    first.stop()
    assert "new, empty ensemble" in rookery("recover", first.folder / "zoo.cfg", "--yes").stdout
    first.start().connect().ok(wire.create("/a"))
    wait_until(lambda: [member["votes"] for member in members(first).values()] == [True, True, False], "two vote")
    assert second.connect().has("/a")


def test_recover_makes_no_folder(tmp_path):
    assert "no such folder" in rookery("recover", "--yes", "--data-dir", tmp_path / "typo", status=1).stderr
    assert not (tmp_path / "typo").exists()


def test_a_member_of_another_ensemble_is_ignored(ensemble):
    first, _, foreign = ensemble
    foreign.stop()
    rookery("recover", foreign.folder / "zoo.cfg", "--yes")
    foreign.launch()
    wait_for_log(first, "member 3 belongs to another ensemble")
    wait_for_log(foreign, "member 1 belongs to another ensemble")
    wait_for_log(foreign, "serves no clients")
    assert mode(foreign) is None
    first.connect().ok(wire.create("/ours"))
    assert not members(first)[3]["reachable"]


def test_a_repeated_id_is_named_and_does_no_harm(ensemble, new_server):
    first, second, third = ensemble
    twin = new_server({key: value for key, value in third.keys.items() if key.startswith("server.")})
    twin.keys["server.3"] = f"127.0.0.1:{free_port()}:{free_port()}"
    give_id(twin, 3)
    with Load(ensemble) as load:
        twin.launch()
        wait_for_log(twin, "the id 3 is repeated")
        wait_for_log(first, "the id 3 is repeated")
        load.wait_for_progress()
    assert mode(twin) is None and load.moves(ensemble) == 0


def test_a_missing_or_changed_myid_stops_the_start(ensemble):
    first, second, _ = ensemble
    for server in first, second:
        server.stop()
    (first.data / "myid").unlink()
    assert "myid is missing" in first.refusal()
    second.keys["dataDir"] = first.data
    give_id(first, 2)
    assert "the data belongs to member 1" in second.refusal()


@pytest.mark.parametrize("is_founded_alone", [False, True])
def test_each_member_writes_its_own_host_as_every_interface(new_ensemble, tmp_path, is_founded_alone):
    secret = tmp_path / "ensemble.secret"
    secret.touch(0o600)
    secret.write_text(os.urandom(32).hex())
    first, *_ = ensemble = new_ensemble(keys={"ensemble.secretFile": secret}, host="127.0.0.1{}")
    for server in ensemble:
        key = f"server.{server.id}"
        server.keys[key] = server.keys[key].replace(f"127.0.0.1{server.id}:", "0.0.0.0:")
    if is_founded_alone:
        first.launch()
        wait_for_log(first, "is listening on")
        first.stop()
        rookery("recover", first.folder / "zoo.cfg", "--yes")
    for _ in "founded", "restarted":
        ensemble.start().wait_for_votes()
        wait_until(lambda: [member["line"] for member in members(first).values()] == [s.line for s in ensemble],
                   "every member is stored under its name")
        assert "nobody can dial" in refusal(first, "--add", f"server.1={first.keys['server.1']}")
        ensemble.check_identical()
        for server in ensemble:
            server.stop()
            assert "differ" not in server.log() and " at 0.0.0.0" not in server.log()
            assert re.findall(r"listening for other members on (.*):", server.log()) == ["0.0.0.0"]


@pytest.mark.parametrize("original", [0, 1])
def test_a_folder_that_was_cloned_before_the_founding_is_named(new_ensemble, original):
    first, _, clone = ensemble = new_ensemble()
    ensemble[original].launch()
    wait_for_log(ensemble[original], "is listening on")
    ensemble[original].stop()
    shutil.copytree(ensemble[original].data, clone.data, dirs_exist_ok=True)
    give_id(clone, 3)
    for server in ensemble:
        server.launch()
    wait_for_log(first, "copies of one data folder")
    assert [mode(server) for server in ensemble] == [None] * 3
    clone.stop()
    wipe(clone)
    clone.launch()
    ensemble.wait_for_votes()


def test_lines_that_differ_are_named_without_a_quorum_too(new_ensemble):
    first, second, _ = ensemble = new_ensemble(keys={"checkpointBytes": 4096}).start()
    client = first.connect()
    for n in range(100):
        client.ok(wire.create(f"/n{n}", bytes(4096)))
    for server in ensemble:
        server.stop()
    first.keys["server.2"] = first.keys["server.2"].replace(f":{second.peer_port}:", f":{free_port()}:")
    first.launch()
    wait_for_log(first, f"--add 'server.2={first.keys['server.2']}'")


def test_four_letter_words(new_ensemble):
    ensemble = new_ensemble(observers=1).start()
    leader = ensemble.leader()
    assert sorted(map(mode, ensemble)) == ["follower", "follower", "leader", "observer"]
    assert [leader.metric(name) for name in ("synced_followers", "synced_observers", "quorum_size")] == [2, 1, 3]
    for server in ensemble:
        assert server.metric("leader_id") == leader.id
        assert server.word("isro") == "rw"
        assert all(text in server.word("conf") for text in (f"serverId={server.id}\n", *(s.line for s in ensemble)))
    for server in ensemble.without(leader):
        server.kill()
    wait_until(lambda: "not currently serving requests" in leader.word("srvr"), "it has no quorum")
    assert (leader.word("ruok"), leader.word("isro")) == ("imok", "null")

"""The commands that work on a server's folders, and the checks of a start: they refuse early, and change nothing."""

import re
import shlex
import shutil
import subprocess

import pytest

import wire
from client import wait_until
from ensembles import give_id, mode, rookery, wait_for_log, wipe
from scenarios.measures import NEVER
from scenarios.trial import seconds_until
from servers import ZooKeeper, free_port

pytestmark = pytest.mark.rookery_only

SMALL_LOGS = {"preAllocSize": 64}


def everything_in(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def value_at(server):
    return server.connect().ok(wire.get_data("/a"))[0]


def command_in(refusal):
    return shlex.split(refusal.split("run: rookery ")[-1])


@pytest.fixture
def zookeeper(new_server):
    """A running ZooKeeper that has the node /a."""
    server = new_server(SMALL_LOGS, ZooKeeper).start()
    server.connect(timeout=120_000).ok(wire.create("/a", b"imported"))
    return server


@pytest.fixture(scope="module")
def stopped_zookeeper(tmp_path_factory):
    """The dataDir of a ZooKeeper with a tree of 100 KB."""
    server = ZooKeeper(tmp_path_factory.mktemp("zookeeper") / "1", SMALL_LOGS)
    try:
        server.start().connect().ok(wire.create("/a", bytes(100_000)))
    finally:
        server.discard()
    return server.data


@pytest.fixture
def server(new_server):
    """Unlike the usual `server` fixture, this server may be left stopped."""
    return new_server().start()


@pytest.fixture
def backup(server, client, tmp_path):
    client.ok(wire.create("/a", bytes(100_000)))
    rookery("backup", tmp_path / "backup", "--config", server.write_config())
    return tmp_path / "backup"


@pytest.mark.parametrize("is_in_place", [True, False])
def test_a_start_is_refused_once_zookeeper_has_changed_a_node_since_the_import(zookeeper, new_server, is_in_place):
    zookeeper.kill()
    server = new_server({"dataDir": zookeeper.data} if is_in_place else {})
    rookery("import", zookeeper.data, server.write_config())

    zookeeper.start().connect().ok(wire.get_data("/a"), wire.close_session())  # As a comparison of the two does.
    assert value_at(server.start()) == b"imported"
    server.stop()

    zookeeper.connect(timeout=120_000).ok(wire.set_data("/a", b"later"))
    zookeeper.kill()
    refusal = server.refusal()
    assert "ZooKeeper's files have moved on" in refusal
    for folder in re.search(r"move (\S+) and (\S+) away", refusal).groups():
        shutil.rmtree(folder)
    rookery(*command_in(refusal))
    assert value_at(server.start()) == b"later"


def test_a_zookeeper_that_never_stopped_is_noticed_and_its_changes_can_be_given_up(zookeeper, new_server):
    server = new_server({"dataDir": zookeeper.data})
    rookery("import", zookeeper.data, server.write_config())
    zookeeper.connect(timeout=120_000).ok(wire.set_data("/a", b"later"))  # In the log that the import has read.
    zookeeper.kill()
    (zookeeper.data / re.search(r"delete (\S+)\. ", server.refusal())[1]).unlink()
    assert value_at(server.start()) == b"imported"
    server.restart()


def test_zookeepers_files_that_come_back_to_a_member_are_noticed(stopped_zookeeper, new_server):
    server = new_server().start()
    server.stop()
    shutil.copytree(stopped_zookeeper, server.data, dirs_exist_ok=True)
    assert "ZooKeeper's files have moved on" in server.refusal()


def test_copying_archiving_or_deleting_zookeepers_files_is_harmless(stopped_zookeeper, new_server):
    server = new_server()
    files = shutil.copytree(stopped_zookeeper, server.data) / "version-2"
    rookery("import", server.data, server.write_config())
    [log] = files.glob("log.*")
    for tidy in [log.touch, lambda: subprocess.run(["gzip", *files.iterdir()], check=True),
                 lambda: shutil.rmtree(files)]:
        tidy()
        assert len(value_at(server.start())) == 100_000
        server.stop()


UNSTARTABLE = [
    ({"server.1": "127.0.0.1:{port}:1", "server.2": "member2.test:2888:3888"}, "need a shared secret"),
    ({"ensemble.secretFile": "/missing/secret"}, "/missing/secret"),
    ({"secureClientPort": "{port}", "ssl.keyStore.location": "/missing/keys.pem", "ssl.clientAuth": "none"},
     "/missing/keys.pem"),
    ({"dataLogDir": "/dev/null/logs"}, "/dev/null"),
]


@pytest.mark.parametrize("keys, cause", [*UNSTARTABLE, ({"maxTreeBytes": "65536"}, "above maxTreeBytes")])
def test_an_import_makes_the_checks_of_the_start(stopped_zookeeper, new_server, keys, cause):
    server = new_server({key: value.format(port=free_port()) for key, value in keys.items()})
    give_id(server, 1)
    config, before = server.write_config(), everything_in(server.data)
    for command in [["import", stopped_zookeeper, config, "--dry-run"], ["import", stopped_zookeeper, config]]:
        assert cause in rookery(*command, status=1).stderr
    if (keys, cause) in UNSTARTABLE:
        assert cause in server.refusal()
    assert everything_in(server.data) == before


def test_a_restore_only_warns_of_what_this_machine_lacks_for_a_start(backup, new_server):
    server = new_server({"ensemble.secretFile": "/missing/secret"})
    done = rookery("restore", backup, server.write_config())
    assert "/missing/secret" in done.stdout + done.stderr and "Restored" in done.stdout


def test_a_dry_run_names_a_store_in_the_way_a_busy_port_and_an_unknown_key(stopped_zookeeper, server, new_server):
    next_one = new_server({"clientPort": server.port, "maxClientCnxn": 5})
    report = rookery("import", stopped_zookeeper, next_one.write_config(), "--dry-run").stdout
    assert f"cannot listen on 127.0.0.1:{server.port}" in report and "did you mean maxClientCnxns" in report
    assert str(server.port) in next_one.refusal()
    assert not next_one.data.exists()
    server.stop()
    assert "not overwritten" in rookery("import", stopped_zookeeper, server.write_config(), "-n", status=1).stderr


def test_export_from_a_member_needs_the_zxid_to_reach(ensemble, tmp_path):
    leader, behind = ensemble.leader(), ensemble.follower()
    behind.stop()
    leader.connect(timeout=120_000).ok(wire.create("/last"))
    zxid = re.search(r"Zxid: (\S+)", leader.word("srvr"))[1]
    for server in ensemble:
        server.kill()

    target = tmp_path / "exported"
    for server in ensemble:
        assert "Give --last-zxid" in rookery("export", target, server.write_config(), status=1).stderr
    assert "was behind" in rookery("export", target, behind.write_config(), "--last-zxid", zxid, status=1).stderr
    assert not target.exists()
    rookery("export", target, leader.write_config(), "--last-zxid", zxid)
    assert b"/last" in next(target.glob("version-2/snapshot.*")).read_bytes()


def test_export_holds_a_backup_to_the_zxid_too(backup, client, tmp_path):
    client.ok(wire.create("/later"))
    command = "export", tmp_path / "exported", "--backup", backup, "--last-zxid", hex(client.last_zxid)
    assert "newer backup" in rookery(*command, status=1).stderr


@pytest.mark.parametrize("key", ["dataDir", "dataLogDir"])
def test_a_folder_that_systemd_would_erase_is_refused(new_server, tmp_path, key):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    (tmp_path / "link").symlink_to(temporary)
    server = new_server({key: tmp_path / "link/zookeeper"})

    def under(unit, setting=""):
        """The mount that PrivateTmp makes."""
        private = tmp_path / f"systemd-private-0123456789abcdef-{unit}.service-a1B2c3/tmp"
        private.mkdir(parents=True, exist_ok=True)
        return ["unshare", "--map-root-user", "--mount", "sh", "-c",
                f'mount --bind "$0" "$1" && shift && exec env {setting} "$@"', private, temporary]

    for wrapper in under("rookery"), under("renamed", "SYSTEMD_EXEC_PID=$$"):
        server.launch(wrapper)
        wait_until(lambda: server.process.poll() == 1, "the start is refused")
        assert re.search(rf"{key}=.*PrivateTmp", server.log())
    server.start(under("build-agent"))


@pytest.mark.parametrize("key", ["db.autocreate", "datadir.autocreate"])
def test_without_autocreate_an_empty_folder_needs_the_initialize_marker(new_server, key):
    server = new_server({key: "false"})
    server.data.mkdir()
    marker = server.data / "initialize"
    assert re.search(f"{key}=false.*{marker}", server.refusal())
    assert everything_in(server.data) == {}

    marker.touch()
    server.start().connect().ok(wire.create("/a", b"kept"))
    server.restart()
    assert value_at(server) == b"kept" and not marker.exists()
    server.stop()
    for half in server.data.glob("rookery-*"):
        shutil.rmtree(half)
    assert key in server.refusal()


def test_without_autocreate_empty_members_join_an_ensemble_but_found_none(new_ensemble):
    *marked, unmarked = ensemble = new_ensemble(keys={"db.autocreate": "false"})
    for server in marked:
        (server.data / "initialize").touch()
    for server in ensemble:
        server.launch()
    wait_for_log(unmarked, "only joins an ensemble")
    for _ in range(2):  # It is just as empty at its second start, although it has a store by then.
        assert seconds_until(lambda: any(map(mode, ensemble)), patience=1.5) == NEVER
        unmarked.kill()
        unmarked.launch()

    unmarked.kill()
    (unmarked.data / "initialize").touch()
    unmarked.start().connect().ok(wire.create("/a", b"kept"))
    wait_until(lambda: all(map(mode, ensemble)), "all are ready")
    wipe(unmarked)
    assert value_at(unmarked.start()) == b"kept"


def test_other_ways_to_start_without_autocreate(new_server, backup):
    prepared, restored = new_server({"datadir.autocreate": "false"}), new_server({"db.autocreate": "false"})
    (prepared.data / "version-2").mkdir(parents=True)
    prepared.start()
    rookery("restore", backup, restored.write_config())
    assert restored.start().connect().has("/a")


def test_a_declined_recovery_leaves_an_empty_folder_empty(backup, tmp_path):
    folder = tmp_path / "empty"
    folder.mkdir()
    assert "nothing has changed" in rookery("recover", "-d", folder, input="no\n", status=1).stderr
    assert everything_in(folder) == {}
    rookery("restore", backup, "-d", folder)


def test_commands_that_only_read_a_store_change_no_file(server, client, backup, tmp_path):
    client.ok(wire.create("/only-in-the-log"))
    server.kill()
    config, before = server.write_config(), everything_in(server.data)
    for command, status in [(["check", "--config", config], 0), (["export", tmp_path / "exported", config], 0),
                            (["recover", config], 1), (["restore", backup, config], 1)]:
        done = rookery(*command, status=status)
        assert ("not overwritten" if command[0] == "restore" else "6 nodes") in done.stdout + done.stderr
        assert everything_in(server.data) == before, command

    (server.data / "rookery-log/ACCEPT_LOSS").touch()
    before = everything_in(server.data)
    assert "start the server once" in rookery("check", server.data, status=1).stderr
    assert everything_in(server.data) == before

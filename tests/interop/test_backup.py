"""backup, restore and check."""

import contextlib
import os
import pty
import signal
import subprocess

import pytest

import wire
from client import PATIENCE, wait_until
from ensembles import Load, rookery, tree_of
from servers import ROOKERY, SUPER, ZooKeeper
from wire import Error, Mode

pytestmark = pytest.mark.rookery_only


def read_checkpoint(page):
    return wire.Request(0x5208, wire.int64(page), lambda reader: (reader.int32(), reader.rest()))


@pytest.fixture
def backup(server, client, tmp_path):
    """The tree is large enough for its backup to take several pages."""
    client.ok(wire.create("/mine", mode=Mode.ephemeral), *(wire.create(f"/{n}", bytes(300_000)) for n in range(9)))
    rookery("backup", tmp_path / "backup", "--config", server.write_config())
    return tmp_path / "backup"


def test_a_restore_starts_a_new_timeline(server, client, backup, new_server):
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "14 nodes" in rookery("check", backup).stdout
    expected = tree_of(server)
    client.ok(*(wire.create("/lost-", mode=Mode.sequential) for _ in range(50)))
    assert "not overwritten" in rookery("backup", backup, "--config", server.write_config(), status=1).stderr

    restored = new_server()
    rookery("restore", backup, restored.write_config())
    assert "not overwritten" in rookery("restore", backup, restored.write_config(), status=1).stderr
    restored.start()
    assert restored.resume(client).session == 0
    later = restored.connect(last_zxid=client.last_zxid)
    assert later.ok(wire.create2("/new"))[1].czxid > client.last_zxid
    found = tree_of(restored)
    assert found.keys() ^ expected.keys() == {"/mine", "/new"}
    assert all(found[path] == expected[path] for path in expected.keys() - {"/", "/mine"})

    assert later.error(wire.open_stream("/", wire.Delivery.every, credit=127, after=5)) == Error.Compacted

    rookery("backup", backup.with_name("again"), "--config", restored.write_config())
    zookeeper = new_server({}, ZooKeeper)
    rookery("export", zookeeper.data, "--backup", backup.with_name("again"))
    rookery("diff", f"127.0.0.1:{restored.port}", f"127.0.0.1:{zookeeper.start().port}")
    assert zookeeper.connect(last_zxid=later.last_zxid).ok(wire.create2("/newer"))[1].czxid > later.last_zxid


def test_a_refused_page_is_audited_as_a_failure(new_server):
    server = new_server({"audit.enable": "true"}).start()
    assert server.connect(SUPER).error(read_checkpoint(1)) == Error.BadArguments
    assert "operation=backup result=failure error=BadArguments" in server.log()
    assert "operation=backup result=success" not in server.log()


def test_a_follower_under_load_gives_all_that_was_acknowledged(ensemble, new_ensemble, tmp_path):
    with Load(ensemble):
        ensemble.leader().connect().ok(wire.create("/just-before"))
        rookery("backup", tmp_path / "backup", "--config", ensemble.follower().write_config())
    restored = new_ensemble()
    rookery("restore", tmp_path / "backup", restored[2].write_config())
    restored.start().wait_for_votes()
    restored.check_identical()
    found = tree_of(restored[0])
    assert "/just-before" in found and "/writer1" in found and "/writer1/alive" not in found
    assert restored[0].line in restored[1].connect().ok(wire.get_data("/zookeeper/config"))[0].decode()


def test_pages_are_of_one_moment_and_for_the_super_user_alone(new_server, tmp_path):
    server = new_server({"checkpointBytes": 65536}).start()
    client, admin = server.connect(), server.connect(SUPER)
    client.ok(*(wire.create(f"/{n}", b"old!" * 100_000) for n in range(6)))
    assert client.error(read_checkpoint(0)) == Error.NoAuth
    assert admin.error(read_checkpoint(1)) == Error.BadArguments
    pages = [wait_until(lambda: admin.ok(read_checkpoint(0))[1], "a checkpoint is saved")]
    while pages[-1]:
        client.ok(*(wire.set_data(f"/{n}", b"new!" * 100_000) for n in range(6)))
        pages.append(admin.ok(read_checkpoint(len(pages)))[1])
    assert len(pages) > 3 and b"".join(pages).count(b"old!") == 600_000

    (tmp_path / "login").write_text("ann:pw\r\n")
    refusal = rookery("backup", tmp_path / "out", "--server", f"127.0.0.1:{server.port}",
                      "--digest-file", tmp_path / "login", status=1)
    assert "super user" in refusal.stderr
    assert {path.name for path in tmp_path.iterdir() if path.is_file()} == {"login"}


def test_skip_acl_gives_nobody_a_backup(new_server, tmp_path):
    server = new_server({"skipACL": "yes"}).start()
    assert server.connect().error(read_checkpoint(0)) == Error.NoAuth
    rookery("backup", tmp_path / "backup", "--config", server.write_config())


def test_damage_is_named_and_makes_no_store(server, client, backup, tmp_path):
    backup.write_bytes(backup.read_bytes()[:-1])
    assert "cut short" in rookery("check", backup, status=1).stderr
    assert "cut short" in rookery("restore", backup, "--data-dir", tmp_path / "new", status=1).stderr
    assert not (tmp_path / "new").exists()
    assert "no finished store" in rookery("check", tmp_path, status=1).stderr
    assert "in use" in rookery("check", server.data, status=1).stderr

    client.ok(wire.create("/only-in-the-log"))
    server.kill()
    assert "15 nodes" in rookery("check", server.data).stdout
    for table in server.data.glob("rookery-state/db/*.sst"):
        whole = table.read_bytes()
        if len(whole) > 1_000_000:
            table.write_bytes(whole[:500_000] + b"?" + whole[500_001:])
            assert "is damaged" in rookery("check", server.data, status=1).stderr
            table.write_bytes(whole)
    assert "15 nodes" in rookery("check", "--config", server.write_config()).stdout
    server.start()


def test_no_server_starts_on_an_interrupted_restore(backup, new_server):
    restored = new_server()
    command = "restore", backup, restored.write_config()
    assert subprocess.run(["prlimit", "--fsize=1000000", "--core=0", ROOKERY, *command]).returncode != 0
    assert "has not finished" in restored.refusal()
    rookery(*command)
    assert restored.start().connect().has("/8")


def test_an_interrupted_backup_leaves_nothing(server, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    server.process.send_signal(signal.SIGSTOP)
    with subprocess.Popen([ROOKERY, "backup", folder / "backup", "--config", server.write_config()]) as job:
        wait_until(lambda: len(os.listdir(f"/proc/{job.pid}/task")) > 1, "it has begun")
        job.terminate()
        assert job.wait(PATIENCE) == -signal.SIGTERM
    server.process.send_signal(signal.SIGCONT)
    assert os.listdir(folder) == []


def test_progress_shows_on_a_terminal_alone(backup):
    assert rookery("check", backup).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([ROOKERY, "check", backup], stderr=terminal, check=True)
    os.close(terminal)
    with contextlib.closing(os.fdopen(screen, "rb", buffering=0)) as shown:
        assert b"Reading the backup: " in shown.read(4096)

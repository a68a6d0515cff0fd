"""import, export and diff, with a real ZooKeeper on the other side."""

import contextlib
import itertools
import random
import shlex
import struct
import subprocess
import threading

import pytest

import wire
from client import PATIENCE, wait_until
from ensembles import rookery, tree_of
from servers import SUPER, ZooKeeper
from wire import Error, Mode

pytestmark = pytest.mark.rookery_only

PROMPT_REAPER = {"znode.container.checkIntervalMs": 100}
PRIVATE = (wire.Acl(wire.ALL, "digest", wire.digest("ann:pw")),)


@pytest.fixture(autouse=True)
def log_in_as_super_user(monkeypatch):
    monkeypatch.setenv("ROOKERY_DIGEST", SUPER)


def diff(first, second, **options):
    return rookery("diff", f"127.0.0.1:{first.port}", f"127.0.0.1:{second.port}", **options).stdout


def files_in(*folders):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for folder in folders for path in folder.iterdir()}


def make_every_kind(client):
    client.ok(wire.create("/app", b"data"), wire.create("/app/null", None), wire.create("/app/secret", acl=PRIVATE),
              wire.create("/app/mine", mode=Mode.ephemeral), wire.create("/app/job-", mode=Mode.sequential),
              wire.create("/app/zoë", bytes(range(256)) * 1000), wire.set_data("/", b"root"),
              wire.create_container("/box"), wire.create("/box/last"), wire.create_ttl("/slow", ttl=3_600_000),
              wire.create_ttl("/brief", ttl=500), wire.create("/zookeeper/quota/app"),
              wire.create("/zookeeper/quota/app/zookeeper_limits", b"count=-1,bytes=-1=;countHardLimit=7"),
              wire.create("/zookeeper/quota/app/zookeeper_stats", b"count=0,bytes=0"))


def churn(client, progress):
    """Makes, changes and deletes a few paths, until the server dies."""
    choices = random.Random(1)

    def request():
        path = "/churn" + "".join(f"/{choices.randrange(3)}" for _ in range(choices.randint(1, 3)))
        return choices.choice([
            wire.create(path, b"new"), wire.create2(path, acl=PRIVATE), wire.delete(path), wire.delete(path),
            wire.set_data(path, choices.randbytes(9)), wire.set_acl(path, PRIVATE),
            wire.multi(wire.delete(path), wire.create(path, mode=Mode.ephemeral)),
            wire.create("/churn/job-", mode=Mode.sequential)])

    with contextlib.suppress(ConnectionError):
        for number in itertools.count():
            client.calls(*(request() for _ in range(100)))
            progress.append(number)


def fuzzy_snapshots(folder):
    """The complete snapshots whose trailer says that transactions went on while they were written, in zxid order."""
    named = {int(path.suffix[1:], 16): path.read_bytes() for path in folder.glob("snapshot.*")}
    return sorted(zxid for zxid, data in named.items()
                  if data.endswith(b"\0\0\0\1/") and struct.unpack(">q", data[-21:-13])[0] > zxid > 0)


def test_a_swap_after_a_kill_under_load_and_the_way_back(new_server, java, tmp_path):
    old = new_server({"snapCount": 400, "preAllocSize": 64, "dataLogDir": tmp_path / "the logs"}, ZooKeeper).start()
    snapshots, logs = old.data / "version-2", tmp_path / "the logs/version-2"
    with subprocess.Popen([*java, "HeldLock", f"127.0.0.1:{old.port}"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as curator, contextlib.ExitStack() as cleanup:
        cleanup.callback(curator.kill)
        assert curator.stdout.readline() == "held\n"
        client = old.connect(SUPER, timeout=120_000)
        make_every_kind(client)
        client.ok(wire.delete("/brief"), wire.create("/churn"), wire.create("/ballast"),
                  *(wire.create(f"/ballast/{number}", bytes(200)) for number in range(3000)))
        progress = []
        load = threading.Thread(target=churn, args=(old.connect(SUPER, timeout=120_000), progress))
        load.start()
        wait_until(lambda: len(progress) > 20 and fuzzy_snapshots(snapshots), "a snapshot is fuzzy")
        old.kill()
        load.join()
        for path in snapshots.glob("snapshot.*"):  # So that the import starts from a fuzzy one.
            if int(path.suffix[1:], 16) > fuzzy_snapshots(snapshots)[-1]:
                path.unlink()
        before = files_in(snapshots, logs)

        # In ZooKeeper's place: its folders and its port, by the command that the refusal gives.
        new = new_server({"dataDir": old.data, "dataLogDir": logs.parent, "clientPort": old.port,
                          "enforceQuota": "true", **PROMPT_REAPER})
        new.port = old.port
        command = shlex.split(new.refusal().split("run: ")[-1])
        assert command[:2] == ["rookery", "import"]
        assert "before --last-zxid" in rookery(*command[1:], "--last-zxid", "0xffffff", status=1).stderr
        assert "as srvr shows it" in rookery(*command[1:], "--last-zxid", "12", status=1).stderr
        report = rookery(*command[1:], "--last-zxid", hex(client.last_zxid)).stdout
        assert "Imported" in report and "The tree has the digest that ZooKeeper recorded" in report
        assert "not overwritten" in rookery(*command[1:], status=1).stderr
        new.start()
        assert files_in(snapshots, logs) == before

        print(file=curator.stdin, flush=True)
        assert curator.stdout.readline() == "still held\n"
        witness = new_server({"dataDir": old.data, "dataLogDir": logs.parent}, ZooKeeper).start()
        assert diff(witness, new).startswith("0 of ")
        assert tree_of(new)["/app/null"][0] == hash(None)
        witness.kill()
        print(file=curator.stdin, flush=True)
        assert curator.wait(PATIENCE) == 0

    resumed = new.resume(client, SUPER)
    assert resumed.session == client.session
    assert resumed.ok(wire.create("/app/job-", mode=Mode.sequential)) == "/app/job-0000000005"
    assert resumed.last_zxid > 1 << 32
    assert resumed.error(wire.create("/app/eighth")) == Error.QuotaExceeded
    resumed.ok(wire.delete("/box/last"))
    wait_until(lambda: not resumed.has("/box") and not resumed.has("/lock"), "the containers are gone")
    assert new.connect().error(wire.get_data("/app/secret")) == Error.NoAuth

    new.stop()
    back = new_server({}, ZooKeeper)
    assert "files already" in rookery("export", old.data, new.folder / "zoo.cfg", status=1).stderr
    rookery("export", back.data, new.folder / "zoo.cfg")
    assert diff(new.start(), back.start()).startswith("0 of ")
    assert back.connect(last_zxid=resumed.last_zxid).ok(wire.create("/app/job-", mode=Mode.sequential)).endswith("06")


@pytest.mark.parametrize("method", ["gz", "snappy"])
def test_a_compressed_snapshot_founds_an_ensemble(new_server, new_ensemble, method):
    old = new_server({"snapshot.compression.method": method, "preAllocSize": 64,
                      "znode.container.checkIntervalMs": 3_600_000}, ZooKeeper).start()
    client = old.connect(SUPER, timeout=120_000)
    make_every_kind(client)
    old.restart()  # It takes a snapshot as it starts.
    expected = tree_of(old)
    old.kill()
    for log in old.data.glob("version-2/log.*"):
        log.unlink()

    ensemble = new_ensemble(keys=PROMPT_REAPER)
    command = "import", old.data, ensemble[1].write_config()
    assert "--zookeeper-log-dir" in rookery(*command, status=1).stderr
    assert "Would import" in rookery(*command, "--no-logs", "--dry-run").stdout
    assert f".{method}\n" in rookery(*command, "--no-logs").stdout
    ensemble.start().wait_for_votes()
    resumed = ensemble[2].resume(client)
    wait_until(lambda: not resumed.has("/brief"), "the node's time to live is over")
    ensemble.check_identical()
    found = tree_of(ensemble[0])
    assert all(found[path][:2] == expected[path][:2] for path in expected.keys() - {"/", "/brief", "/zookeeper/config"})
    resumed.ok(wire.close_session())
    assert not ensemble[1].connect().has("/app/mine")


@pytest.mark.parametrize("charset", ["UTF-8", "US-ASCII"])
def test_the_digest_is_zookeepers_after_every_kind_of_transaction(new_server, charset):
    old = new_server({"preAllocSize": 64}, ZooKeeper)
    old.environment = {"JVMFLAGS": old.environment()["JVMFLAGS"].replace("UTF-8", charset)}.copy
    client = old.start().connect(SUPER)
    make_every_kind(client)
    client.ok(wire.delete("/brief"))
    for request in [wire.set_acl("/app", PRIVATE), wire.delete("/none"), wire.delete("/app/null"),
                    wire.multi(wire.create("/a"), wire.delete("/none")), wire.create("/b", mode=Mode.ephemeral),
                    wire.multi(wire.create("/a"), wire.check("/a")), wire.close_session()]:
        client.call(request)
        assert "The tree has the digest" in rookery("import", old.data, "--dry-run").stdout, request


def test_diff_names_each_difference_and_shows_no_data(new_server, monkeypatch):
    first, second = new_server().start(), new_server().start()
    first.connect().ok(wire.create("/both", b"hidden"), wire.create("/a"), wire.create("/a/below"))
    second.connect().ok(wire.create("/both", b"veiled", PRIVATE), wire.create("/b"))
    lines = diff(first, second, status=1).splitlines()
    assert {"/a: only in A", "/b: only in B", "3 of 6 nodes differ."} <= set(lines)
    assert any(line.startswith("/both: data, ACL") for line in lines)
    assert not any("hidden" in line or "veiled" in line for line in lines)
    monkeypatch.delenv("ROOKERY_DIGEST")
    assert "/both: not compared" in diff(first, second, status=1)

"""Unchanged clients: zkCli, the Java client, Curator and kazoo. tools/kazoo/suite runs kazoo's own tests."""

import queue
import subprocess

import pytest
from kazoo.client import KazooClient

import wire
from client import PATIENCE
from servers import SUPER, free_port


def test_zkcli(java, server):
    commands = ["create /app hello", "create -s /app/job- x", "create -e /app/mine", "create -c /box",
                "create -t 60000 /brief", "get -w /app", "set /app world", "get -s /app", "ls -R /app",
                "addauth digest ann:pw", "setAcl /app auth::cdrwa", "getAcl /app", "whoami", "setquota -n 5 /app",
                "listquota /app", "getAllChildrenNumber /app", "getEphemerals /", "delete /app", "deleteall /box",
                "sync /", "ls /", "quit"]
    output = subprocess.run([*java, "org.apache.zookeeper.ZooKeeperMain", "-server", f"127.0.0.1:{server.port}"],
                            input="\n".join(commands) + "\n", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, timeout=2 * PATIENCE).stdout
    for text in ("Created /app/job-0000000000", "hello\n", "type:NodeDataChanged path:/app", "world\n",
                 "dataVersion = 1", "\n/app/mine\n", f"'digest,'{wire.digest('ann:pw')}", "digest: ann",
                 "count=3,bytes=6", "\n2\n", "[/app/mine]", "Node not empty: /app", "Sync is OK",
                 "[app, brief, zookeeper]"):
        assert text in output


def test_curator_lock_and_cache(java, server):
    output = subprocess.check_output([*java, "Recipes", f"127.0.0.1:{server.port}"], text=True, timeout=2 * PATIENCE)
    assert output.splitlines() == ["counter 100", "NODE_CREATED /cached first", "NODE_CREATED /cached/child red",
                                   "NODE_CHANGED /cached/child green", "NODE_DELETED /cached/child green"]


@pytest.mark.rookery_only
def test_a_java_watch_hears_of_a_deletion_made_while_it_was_cut_off(java, server, client):
    client.ok(wire.create("/a"))
    with subprocess.Popen([*java, "PersistentWatch", f"127.0.0.1:{server.port}", "/a"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        assert watcher.stdout.readline() == "watching\n"
        known_port = server.port
        server.move_to(free_port())
        assert watcher.stdout.readline() == "Disconnected None\n"
        server.connect().ok(wire.delete("/a"))
        server.move_to(known_port)
        assert watcher.stdout.readline() == "SyncConnected None\n"
        assert watcher.stdout.readline() == "SyncConnected NodeDeleted\n"


def test_kazoo_keeps_its_lock_and_its_watch_across_a_kill(server):
    kazoo = KazooClient(f"127.0.0.1:{server.port}", timeout=PATIENCE)
    kazoo.start(PATIENCE)
    try:
        assert kazoo.server_version()[:2] == (3, 9)
        values = queue.Queue()
        kazoo.create("/app/config", b"red", makepath=True)
        kazoo.DataWatch("/app/config", lambda data, stat: values.put(data))
        assert values.get(timeout=PATIENCE) == b"red"
        with kazoo.Lock("/lock", "holder"):
            session = kazoo.client_id
            server.restart("kill")
            server.connect().ok(wire.set_data("/app/config", b"green"))
            assert values.get(timeout=PATIENCE) == b"green"
            assert kazoo.client_id == session
            assert kazoo.Lock("/lock").contenders() == ["holder"]
        assert kazoo.get_children("/lock") == []
    finally:
        kazoo.stop()
        kazoo.close()


@pytest.mark.rookery_only
def test_curator_follows_a_reconfig(java, new_ensemble):
    ensemble = new_ensemble(keys={"reconfigEnabled": "true"}).start()
    first, second, third = ensemble
    with subprocess.Popen([*java, "Tracker", f"127.0.0.1:{first.port}"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as curator:
        def expect(*members):
            wanted = {f"127.0.0.1:{member.port}" for member in members}
            assert any(set(line.strip().split(",")) == wanted for line in curator.stdout)

        expect(first, second, third)
        fourth = ensemble.enlist()
        fourth.launch()
        admin = first.connect(SUPER)
        config, _ = admin.ok(wire.reconfig(joining=fourth.line))
        assert fourth.line in config.decode()
        expect(first, second, third, fourth)
        admin.ok(wire.reconfig(leaving="2"))
        expect(first, third, fourth)

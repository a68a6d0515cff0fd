"""What `rookery serve` says and refuses as it starts, and how it stops."""

import signal

import pytest

import wire
from client import PATIENCE, wait_until

pytestmark = pytest.mark.rookery_only


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_says_where_it_listens_and_stops_cleanly(server, client, number):
    wait_until(lambda: f"127.0.0.1:{server.port}" in server.log(), "the log has the address")
    client.ok(wire.create("/a", b"kept"))
    server.open().write(b"\0\0")
    server.process.send_signal(number)
    assert server.process.wait(PATIENCE) == 0
    assert client.connection.read_to_end() == b""
    assert server.start().connect().ok(wire.get_data("/a"))[0] == b"kept"


def test_warns_of_a_misspelt_key_and_accepts_jvm_tuning(new_server):
    log = new_server({"maxClientCnxn": 5, "snapCount": 1000, "autopurge.purgeInterval": 1}).start().log()
    assert "maxClientCnxns" in log
    assert "snapCount" not in log


@pytest.mark.parametrize("key, value", [
    ("ssl.crl", "true"), ("sessionRequireClientSASLAuth", "true"), ("enforce.auth.enabled", "true"),
    ("tickTime", "soon"), ("clientPort", 70_000)])
def test_refuses_a_key_that_it_cannot_honour(new_server, key, value):
    assert key in new_server({key: value}).refusal()


def test_refuses_to_start_empty_over_zookeepers_files(new_server):
    server = new_server()
    snapshot = server.data / "version-2/snapshot.0"
    snapshot.parent.mkdir(parents=True)
    snapshot.write_bytes(b"ZKSN")
    for _ in range(2):  # The first refusal must leave nothing that lets the second start through.
        assert "ZooKeeper" in server.refusal()
    assert snapshot.read_bytes() == b"ZKSN"


def test_refuses_a_data_folder_in_use(new_server, server, client):
    client.ok(wire.create("/before"))
    assert str(server.data) in new_server({"dataDir": server.data}).refusal()
    client.ok(wire.create("/after"))
    server.restart("kill")
    assert server.connect().ok(wire.get_children("/")) == ["after", "before", "zookeeper"]


def test_refuses_a_port_in_use(new_server, server):
    assert str(server.port) in new_server({"clientPort": server.port}).refusal()


def test_refuses_a_data_folder_that_is_a_file(new_server):
    server = new_server()
    server.data.write_text("precious")
    assert str(server.data) in server.refusal()
    assert server.data.read_text() == "precious"

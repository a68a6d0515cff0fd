"""At one of Rookery's own bounds a stock client lives on, and everyone else is told which bound it was."""

import contextlib
import json
import re

import pytest
from kazoo import exceptions
from kazoo.client import KazooClient

import wire
from client import PATIENCE, wait_until
from ensembles import rookery
from web_client import HTTP, Http, token
from wire import Error

pytestmark = pytest.mark.rookery_only

DEGRADED = 10
TREE_FULL = -0x5210


@contextlib.contextmanager
def kazoo_at(server):
    client = KazooClient(f"127.0.0.1:{server.port}", timeout=PATIENCE)
    client.start(PATIENCE)
    try:
        yield client
    finally:
        client.stop()
        client.close()


def run(server, *words, **options):
    return rookery(*words, "--config", server.folder / "zoo.cfg", **options)


def counted(server):
    text = Http(server).expect(200, "GET", "/metrics").body.decode()
    counts = re.findall(r'^rookery_bound_reached_total{bound="(.*)"} (\d+)$', text, re.MULTILINE)
    assert counts
    return {bound: int(count) for bound, count in counts if count != "0"}


def listed(server):
    """The ensemble's health, and the bounds that each member has reached, as this one knows them."""
    status = Http(server, token(server)).get("/v1/status")
    return status["health"], {member["id"]: [bound["name"] for bound in member["bounds"]]
                              for member in status["members"] if member["bounds"]}


def test_kazoo_keeps_its_session_at_a_full_tree(new_server):
    server = new_server({**HTTP, "maxTreeBytes": 65536}).start()
    with kazoo_at(server) as kazoo:
        kazoo.create("/lock", ephemeral=True)
        with pytest.raises(exceptions.APIError):
            kazoo.create_async("/large", bytes(100_000)).get(timeout=10)
        transaction = kazoo.transaction()
        for path, size in [("/before", 1), ("/large", 100_000), ("/after", 1)]:
            transaction.create(path, bytes(size))
        assert [type(result) for result in transaction.commit()] == [
            exceptions.RolledBackError, exceptions.APIError, exceptions.RuntimeInconsistency]
        assert sorted(kazoo.get_children("/")) == ["lock", "zookeeper"]

    assert "refusing a request from 127.0.0.1: the bound maxTreeBytes is reached" in server.log()
    assert counted(server) == {"maxTreeBytes": 2}
    assert re.search(r"is degraded.*\n1 +maxTreeBytes +2 ", run(server, "status", status=DEGRADED).stdout, re.DOTALL)


def test_our_own_clients_name_the_bound(new_server):
    server = new_server({**HTTP, "maxTreeBytes": 65536, "maxWatchBytes": 1024}).start()
    assert "maxTreeBytes" in run(server, "create", "/large", "x" * 100_000, status=1).stderr
    long_path = "/" + "x" * 2000
    assert "maxWatchBytes" in run(server, "watch", long_path, status=1).stderr
    for request, bound in [(("PUT", "/v1/nodes/large", bytes(100_000)), "maxTreeBytes"),
                           (("GET", f"/v1/changes{long_path}"), "maxWatchBytes")]:
        refusal = Http(server).expect(507, *request).json
        assert refusal["error"] == "QuotaExceeded" and bound in refusal["message"]

    # Only a connection that has asked for the extensions gets the exact code, behind the one that all clients know.
    client = server.connect()
    assert client.error(wire.create("/large", bytes(100_000))) == Error.APIError
    client.ok(wire.get_data("/zookeeper/rookery"))
    multi = wire.multi(wire.create("/large", bytes(100_000)))
    multi.read = lambda reader: (reader.parts()[0].error, reader.int32())
    assert client.call(multi).value == (Error.APIError, TREE_FULL)


def long_watch(client):
    assert client.error(wire.exists("/" + "x" * 2000, True)) == Error.APIError


def restored_watch(client):
    with pytest.raises(ConnectionError):
        client.call(wire.set_watches(0, exist=["/" + "x" * 2000]))


def large_reply(client):
    client.ok(wire.create("/a", bytes(900_000)))
    assert client.error(wire.multi_read(*[wire.get_data("/a")] * 3)) == Error.APIError


def large_acl(client):
    client.ok(wire.auth("a" * 10_000 + ":password"))
    acl = [wire.Acl(wire.ALL, "auth", str(n)) for n in range(200)]
    assert client.error(wire.create("/a", acl=acl)) == Error.InvalidACL


def large_login(client):
    assert client.error(wire.auth("a" * 20_000 + ":password")) == Error.AuthFailed


def large_request(client):
    with pytest.raises(ConnectionError):
        client.call(wire.create("/a", bytes(2_000_000)))


@pytest.mark.parametrize("bound, setting, provoke, health", [
    ("maxWatchBytes", 1024, long_watch, "degraded"), ("maxWatchBytes", 1024, restored_watch, "degraded"),
    ("maxConnectionWatchBytes", 1024, long_watch, "healthy"), ("maxReplyBytes", 2_000_000, large_reply, "healthy"),
    ("aclBytes", None, large_acl, "healthy"), ("identityBytes", None, large_login, "healthy"),
    ("jute.maxbuffer", None, large_request, "healthy")])
def test_the_log_the_metric_and_the_status_name_each_bound(new_server, bound, setting, provoke, health):
    server = new_server({**HTTP, bound: setting}).start()
    provoke(server.connect())
    assert f"the bound {bound} is reached" in server.log()
    assert counted(server) == {bound: 1}
    assert listed(server) == (health, {1: [bound]})


def test_a_refused_connection_is_counted(new_server):
    server = new_server({**HTTP, "maxClientCnxns": 2}).start()
    with pytest.raises(ConnectionError):
        for _ in range(3):
            server.connect()
    assert counted(server) == {"maxClientCnxns": 1}


def test_the_status_of_any_member_shows_the_bounds_of_all(new_ensemble):
    asked, reached, _ = new_ensemble(keys={**HTTP, "maxWatchBytes": 1024}).start()
    long_watch(reached.connect())
    wait_until(lambda: listed(asked) == ("degraded", {reached.id: ["maxWatchBytes"]}), "the other member has heard")
    members = json.loads(run(asked, "status", "--json", status=DEGRADED).stdout)["members"]
    assert [(bound["count"], bound["degrades"]) for member in members for bound in member["bounds"]] == [(1, True)]
    assert counted(asked) == {}

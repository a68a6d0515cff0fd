"""Each limit has a defined outcome, and takes nothing else with it."""

import contextlib

import pytest

import wire
from client import Client, changes, wait_until
from wire import CREATED, Error, Mode


def admitted(server, source="127.0.0.1"):
    """A new client, or None if the server hung up on it."""
    with contextlib.suppress(ConnectionError):
        return Client(server.open(source=source))


def until_refused(client, request):
    """Sends request(0), request(1) and so on, and returns the first number that is refused at a bound."""
    for n in range(20_000):
        if (error := client.error(request(n))) == Error.APIError:
            return n
        assert error in (Error.Ok, Error.NoNode)
    pytest.fail("the limit was never reached")


@pytest.mark.parametrize("setting, limit", [(None, wire.MAX_FRAME), (4096, 4096), (3_000_000, 3_000_000)])
def test_jute_maxbuffer_bounds_the_whole_request(new_server, setting, limit):
    server = new_server({"jute.maxbuffer": setting}).start()
    client = server.connect()
    room = limit - (len(wire.set_data("/a").frame()) - 4)
    client.ok(wire.create("/a"), wire.set_data("/a", bytes(room)))
    with pytest.raises(ConnectionError):
        client.call(wire.set_data("/a", bytes(room + 1)))
    assert server.resume(client).ok(wire.get_data("/a"))[0] == bytes(room)


def test_max_client_cnxns_counts_each_address_alone(new_server):
    server = new_server({"maxClientCnxns": 3}).start()
    clients = [admitted(server, "127.0.0.2") for _ in range(4)]
    assert [client is not None for client in clients] == [True, True, True, False]
    assert admitted(server, "127.0.0.3")
    clients[0].drop()
    wait_until(lambda: admitted(server, "127.0.0.2"), "the place is free again")


@pytest.mark.rookery_only
def test_max_cnxns_counts_all_addresses_together(new_server):
    server = new_server({"maxCnxns": 3}).start()
    clients = [wait_until(lambda: admitted(server, f"127.0.0.{n}"), "a client is let in") for n in (1, 2, 3)]
    assert not admitted(server, "127.0.0.4")
    clients[0].drop()
    wait_until(lambda: admitted(server), "the place is free again")


@pytest.mark.rookery_only
def test_max_tree_bytes_refuses_growth_alone(new_server):
    server = new_server({"maxTreeBytes": 1_000_000}).start()
    client = server.connect()
    count = until_refused(client, lambda n: wire.create(f"/{n}", bytes(10_000)))
    assert 80 <= count <= 100
    assert client.error(wire.set_data("/0", bytes(30_000))) == Error.APIError
    assert client.call(wire.multi(wire.create("/more", bytes(30_000)))).value[0].error == Error.APIError
    client.ok(wire.delete("/0"), wire.create("/0", bytes(10_000)))

    server.keys["maxTreeBytes"] = 100_000
    server.restart("kill")
    client = server.connect()
    assert client.ok(wire.exists("/")).children == count + 1
    assert client.error(wire.create("/more")) == Error.APIError
    client.ok(wire.set_data("/1", bytes(10_000)), wire.set_data("/1", b"less"), wire.delete("/2"))


@pytest.mark.rookery_only
@pytest.mark.parametrize("watch", [lambda path: wire.exists(path, True), wire.add_watch], ids=["exists", "add_watch"])
def test_max_connection_watch_bytes(new_server, watch):
    server = new_server({"maxConnectionWatchBytes": 100_000}).start()
    greedy, other = server.connect(), server.connect()
    count = until_refused(greedy, lambda n: watch(f"/{n:0100}"))
    assert 100 <= count <= 1000
    first, refused = f"/{0:0100}", f"/{count:0100}"
    other.ok(wire.add_watch(refused), wire.create(refused), wire.create(first))
    assert changes(other.take_events()) == [(CREATED, refused)]
    assert changes(greedy.take_events()) == [(CREATED, first)]
    greedy.ok(wire.remove_watches(f"/{1:0100}", wire.WatchKind.any), wire.add_watch(f"/{1:099}x"))


@pytest.mark.rookery_only
def test_restoring_too_many_watches_closes_the_connection(new_server):
    """Stock clients ignore an error from setWatches, and would go on without their watches."""
    server = new_server({"maxConnectionWatchBytes": 100_000}).start()
    client = server.connect()
    with pytest.raises(ConnectionError):
        client.call(wire.set_watches(0, exist=[f"/{n:0100}" for n in range(2000)]))
    assert server.metric("watch_count") == 0
    assert server.resume(client).session == client.session


@pytest.mark.rookery_only
def test_max_reply_bytes_refuses_the_reply_and_keeps_the_connection(new_server):
    client = new_server({"maxReplyBytes": 2_000_000}).start().connect()
    client.ok(wire.create("/p", bytes(900_000)))
    for n in range(25):
        client.ok(wire.create(f"/p/{n:0100000}", mode=Mode.ephemeral))
    for request in (wire.get_children("/p", watch=True), wire.get_children2("/p"), wire.get_ephemerals("/"),
                    wire.multi_read(*[wire.get_data("/p")] * 3)):
        assert client.error(request) == Error.APIError, request
    assert client.error(wire.check_watches("/p", wire.WatchKind.any)) == Error.NoWatcher
    assert len(client.ok(wire.multi_read(*[wire.get_data("/p")] * 2))) == 2

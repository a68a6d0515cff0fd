"""After setWatches2, a stock client's watches hear what they missed while it was away."""

import contextlib
import random

import pytest

import wire
from client import PATIENCE, Client, changes, wait_until
from scenarios.measures import SESSIONS_LOST
from scenarios.trial import Trial
from scenarios.troubles import catch_up
from servers import Rookery
from wire import ALL, CHILDREN_CHANGED, CREATED, DATA_CHANGED, DELETED, Acl, Event, Mode

pytestmark = pytest.mark.rookery_only

PRIVATE = [Acl(ALL, "digest", wire.digest("ann:pw"))]


def write(client, request):
    client.ok(request)
    return client.last_zxid


def missed(client, since, **watches):
    """The events that come before the reply. None may come after it."""
    *events, reply = client.exchange(wire.set_watches2(since, **watches))
    assert not reply.error
    assert client.take_events() == []
    return events


@pytest.mark.parametrize("restart", [None, "stop", "kill"])
@pytest.mark.parametrize("checkpoint_bytes", [None, 1024])
def test_a_recursive_watch_hears_each_paths_last_change(new_server, restart, checkpoint_bytes):
    server = new_server({"checkpointBytes": checkpoint_bytes}).start()
    writer = server.connect()
    writer.ok(*(wire.create(path) for path in ("/r", "/r/same", "/r/set", "/r/gone", "/r/again", "/rr")))
    since = writer.last_zxid
    writer.ok(wire.set_data("/r/set"), wire.set_data("/r/gone"), wire.set_data("/rr"))
    expected = [Event(write(writer, request), change, path) for request, change, path in [
        (wire.create("/r/same/new"), CREATED, "/r/same/new"), (wire.delete("/r/gone"), DELETED, "/r/gone"),
        (wire.set_data("/r/set"), DATA_CHANGED, "/r/set"), (wire.delete("/r/again"), DELETED, "/r/again"),
        (wire.create("/r/again"), CREATED, "/r/again")]]
    writer.ok(wire.set_acl("/r/same", wire.OPEN))
    for _ in range(5):  # Enough for a checkpoint to take the changes above out of the log.
        writer.ok(wire.set_data("/rr", bytes(1024)))
    if restart:
        server.restart(restart)
    watcher = server.connect()
    assert missed(watcher, since, recursive=["/r"]) == expected
    overlapping = dict(recursive=["/r", "/r/again"], persistent=["/r/again"])
    assert missed(server.connect(), expected[2].zxid, **overlapping) == expected[3:]
    zxid = write(server.connect(), wire.set_data("/r/same"))
    assert watcher.take_events() == [Event(zxid, DATA_CHANGED, "/r/same")]


def test_a_persistent_watch_hears_once_that_children_changed(server, client):
    client.ok(wire.create("/p"), wire.create("/p/old"))
    since = client.last_zxid
    client.ok(wire.create("/p/a"), wire.create("/p/b"), wire.set_data("/p"))
    children, data = write(client, wire.delete("/p/a")), write(client, wire.set_data("/p"))
    client.ok(wire.set_data("/p/old"), wire.create("/p/old/deep"))
    assert missed(server.connect(), since, persistent=["/p"]) == [
        Event(children, CHILDREN_CHANGED, "/p"), Event(data, DATA_CHANGED, "/p")]


def test_a_node_that_came_and_went(server, client):
    since = write(client, wire.create("/before"))
    owner = server.connect()
    owner.ok(*[wire.create("/brief"), wire.delete("/brief")] * 2, wire.create("/brief", mode=Mode.ephemeral))
    gone = write(owner, wire.close_session())
    assert missed(server.connect(), since, persistent=["/brief"]) == [Event(gone, DELETED, "/brief")]
    watcher = server.connect()
    assert changes(missed(watcher, since, exist=["/brief", "/never"])) == [(CREATED, "/brief")]
    client.ok(wire.create("/brief"), wire.create("/never"))
    assert changes(watcher.take_events()) == [(CREATED, "/never")]


def test_unreadable_nodes_are_withheld(server):
    ann = server.connect("ann:pw")
    ann.ok(wire.create("/r"), wire.create("/r/closed later"), wire.create("/r/opened later", acl=PRIVATE),
           wire.create("/r/gone", acl=PRIVATE), wire.create("/r/parent", acl=PRIVATE))
    since = ann.last_zxid
    ann.ok(wire.create("/r/secret", acl=PRIVATE), wire.delete("/r/gone"), wire.create("/r/parent/open"),
           wire.set_data("/r/closed later"), wire.set_acl("/r/closed later", PRIVATE),
           wire.set_data("/r/opened later"), wire.set_acl("/r/opened later", wire.OPEN),
           wire.create("/brief", acl=PRIVATE), wire.delete("/brief"))
    watches = dict(recursive=["/r"], persistent=["/r/parent"], exist=["/brief"])
    assert changes(missed(server.connect(), since, **watches)) == [(CREATED, "/r/parent/open")]
    assert len(missed(server.connect("ann:pw"), since, **watches)) == 7


@pytest.mark.parametrize("ask", [wire.check_watches, wire.remove_watches])
@pytest.mark.parametrize("kind", ["data", "child"])
def test_watches_reveal_no_zxid_of_an_unreadable_node(server, kind, ask):
    ann = server.connect("ann:pw")
    ann.ok(wire.create("/secret", acl=PRIVATE))
    changed = write(ann, wire.multi(wire.set_data("/secret"), wire.create("/secret/a")))

    def answers(since, meanwhile):
        spy = server.connect()
        others = server.metric("watch_count")
        assert missed(spy, since, **{kind: ["/secret"]}) == []
        added = server.metric("watch_count") - others
        ann.ok(meanwhile)
        return added, spy.error(ask("/secret", wire.WatchKind[kind])), spy.take_events()

    change = wire.multi(wire.set_data("/secret"), wire.create("/secret/b"))
    assert answers(changed - 1, wire.ping()) == answers(changed, wire.ping()) == answers(changed, change)


def test_a_cut_between_two_requests_loses_no_event(server, client):
    """Java sends its watches in several requests, and returns with the zxid of the last reply that it got."""
    watcher = server.connect()
    watcher.ok(wire.create("/first"), wire.create("/second"))
    client.ok(wire.set_data("/second"))
    watcher = server.resume(watcher)
    watcher.ok(wire.set_watches(watcher.last_zxid, data=["/first"]))
    watcher = server.resume(watcher)
    assert changes(missed(watcher, watcher.last_zxid, data=["/first", "/second"])) == [(DATA_CHANGED, "/second")]


@pytest.mark.parametrize("scenario, sizes", [
    (catch_up.idle_java_clients_return, dict(clients=50, changes=1_000_000)),
    (catch_up.mixed_watchers_return, dict(clients=400, changes=500_000, large_nodes=10_000))], ids=["java", "mixed"])
def test_a_crowd_far_behind_costs_little(tmp_path, scenario, sizes):
    with Trial(Rookery, tmp_path, tmp_path) as trial:
        scenario(trial, **sizes)
    assert trial[catch_up.ALL_SERVED] < PATIENCE and trial[catch_up.PROCESSOR_TIME] < 1.5
    assert trial[SESSIONS_LOST] == trial.outcome.get(catch_up.MISINFORMED.name, 0) == 0


def test_beyond_the_history_the_tree_answers(new_server):
    server = new_server({"history.maxBytes": 20_000, "checkpointBytes": 10_000}).start()
    writer = server.connect()
    writer.ok(*(wire.create(path) for path in ("/same", "/set", "/gone", "/parent", "/filler")))
    since = writer.last_zxid
    writer.ok(wire.set_data("/set"), wire.delete("/gone"), wire.create("/parent/child"), wire.create("/brief"),
              wire.delete("/brief"))

    def forgotten():
        writer.ok(*[wire.set_data("/filler", bytes(1000))] * 200)
        return not missed(server.connect(), since, exist=["/brief"])

    wait_until(forgotten, "the history is trimmed")
    watcher = server.connect()
    assert sorted(changes(missed(watcher, since, persistent=["/same", "/set", "/gone", "/parent"]))) == [
        (DELETED, "/gone"), (DATA_CHANGED, "/set"), (CHILDREN_CHANGED, "/parent")]
    assert (DATA_CHANGED, "/set") in changes(missed(server.connect(), since, recursive=["/set"]))
    writer.ok(wire.create("/gone"))
    assert changes(watcher.take_events()) == [(CREATED, "/gone")]


def test_a_watcher_that_never_reads_is_cut_off_once_the_history_has_moved_on_and_catches_up(new_server):
    server = new_server({"maxBufferBytes": 8 << 20, "history.maxBytes": 16 << 20}).start()
    writer = server.connect()
    watcher = Client(server.open(receive_buffer=4096), timeout=120_000)
    watcher.ok(wire.create("/r"), wire.create("/mine", mode=Mode.ephemeral), wire.add_watch("/r", recursive=True))
    paths = []

    def cut_off():
        batch = [f"/r/{len(paths) + n:04000}" for n in range(200)]
        writer.ok(*map(wire.create, batch))
        paths.extend(batch)
        return server.metric("watch_count") == 0

    wait_until(cut_off, "the watcher is disconnected")
    heard = []
    with contextlib.suppress(ConnectionError):
        while True:
            heard.append(watcher.receive().path)
    assert heard == paths[:len(heard)] and len(heard) < len(paths)
    resumed = server.resume(watcher)
    assert changes(missed(resumed, watcher.last_zxid, recursive=["/r"])) == [(CREATED, path) for path in paths]
    assert resumed.ok(wire.exists("/mine")).owner == watcher.session


@pytest.mark.parametrize("seed", range(3))
def test_a_mirror_kept_by_events_ends_equal_to_the_tree(new_server, seed):
    """The watcher comes and goes while writes are in flight, so catch-up and live events must join without a gap."""
    choose = random.Random(seed)
    server = new_server({"checkpointBytes": 4096}).start()
    writer, watcher = server.connect(), server.connect()
    watcher.ok(wire.create("/r"), wire.add_watch("/r", recursive=True))
    since, mirror = watcher.last_zxid, {}
    for _ in range(30):
        watcher.drop()
        requests = [choose.choice([wire.create, wire.set_data, wire.delete])(f"/r/{choose.randrange(30)}")
                    for _ in range(choose.randrange(1, 150))]
        writer.calls(*requests[:len(requests) // 2])
        watcher = server.resume(watcher)
        writer.send(*requests[len(requests) // 2:])
        watcher.ok(wire.set_watches2(since, recursive=["/r"]))
        writer.calls()
        events = watcher.take_events()
        since = watcher.last_zxid
        assert [event.zxid for event in events] == sorted({event.zxid for event in events})
        for event in events:
            mirror[event.path] = None if event.change == DELETED else event.zxid
        paths = [f"/r/{name}" for name in writer.ok(wire.get_children("/r"))]
        assert {path: zxid for path, zxid in mirror.items() if zxid} == {
            path: writer.ok(wire.exists(path)).mzxid for path in paths}

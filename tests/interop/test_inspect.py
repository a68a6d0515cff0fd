"""status, sessions, locks, watches and top, against real ensembles with clients on every member."""

import contextlib
import json
import os
import re
import signal
import threading

import pytest
from kazoo.client import KazooClient, KazooState

import wire
from client import PATIENCE, wait_until
from ensembles import rookery
from servers import SUPER
from wire import Delivery, Error, Mode, Request

pytestmark = pytest.mark.rookery_only

USAGE, NOT_FOUND, NOT_ALLOWED, UNREACHABLE, DEGRADED = 2, 3, 4, 6, 10
QUESTIONS = [["sessions"], ["locks", "/"], ["watches", "/"], ["top"]]
LONG = 120_000  # These clients send no pings.


def run(server, *words, status=0):
    return rookery(*words, "--config", server.folder / "zoo.cfg", status=status)


def ask(server, *words, status=0):
    return json.loads(run(server, *words, "--json", status=status).stdout)


def place(server, client):
    return {"member": server.id, "address": "127.0.0.1", "port": client.connection.socket.getsockname()[1]}


def sessions(server, **options):
    return {int(session["id"], 16): session for session in ask(server, "sessions", **options)["sessions"]}


def queue(server, path):
    return [(one["mode"], one["holds"], int(one["session"], 16)) for one in ask(server, "locks", path)["contenders"]]


def enqueue(client, path, data=b""):
    return client.ok(wire.create(path, data, mode=Mode.ephemeral_sequential))


@pytest.fixture
def kazoo_on():
    clients = []

    def start(server):
        clients.append(KazooClient(f"127.0.0.1:{server.port}", timeout=PATIENCE))
        clients[-1].start(PATIENCE)
        return clients[-1]

    yield start
    for client in clients:
        client.stop()
        client.close()


def test_status_tells_health_and_the_silent_are_named(ensemble):
    leader = ensemble.leader()
    asked, frozen = ensemble.without(leader)
    ensemble.wait_for_votes()
    status = ask(asked, "status")
    assert (status["health"], status["self"], status["leader"]) == ("healthy", asked.id, leader.id)
    assert sorted(member["role"] for member in status["members"]) == ["follower", "follower", "leader"]
    near, far = leader.connect(timeout=LONG), frozen.connect(timeout=LONG)

    frozen.process.send_signal(signal.SIGSTOP)  # Its links stay up, so only its silence shows.
    listing = sessions(asked, status=DEGRADED)
    assert listing[near.session]["connection"] == place(leader, near) and listing[far.session]["connection"] is None

    frozen.kill()
    for words in QUESTIONS:
        assert ask(asked, *words, status=DEGRADED)["silent"] == [frozen.id]
        assert f"no answer from member {frozen.id}" in run(asked, *words, status=DEGRADED).stderr
    assert "degraded" in run(asked, "status", status=DEGRADED).stdout
    leader.kill()
    run(asked, "status", "--timeout", 1, status=UNREACHABLE)


@pytest.mark.parametrize("skip_acl", ["no", "yes"])
def test_only_the_super_user_may_ask(new_ensemble, skip_acl):
    asked = new_ensemble(keys={"skipACL": skip_acl, "audit.enable": "true"}).start().follower()
    victim = asked.connect(timeout=LONG)
    server = ["--server", f"127.0.0.1:{asked.port}"]
    for words in [*QUESTIONS, ["sessions", "expire", hex(victim.session)], ["status"]]:
        done = rookery(*words, *server, env={**os.environ, "ROOKERY_DIGEST": "ann:pw"}, status=NOT_ALLOWED)
        assert "super user" in done.stderr and not done.stdout
    for op in range(0x5209, 0x520e):
        assert victim.error(Request(op)) == Error.NoAuth
    assert 'user="digest:ann" operation=expireSession result=failure error=NoAuth' in asked.log()
    assert hex(victim.session) in rookery("sessions", *server, env={**os.environ, "ROOKERY_DIGEST": SUPER}).stdout


def test_sessions_of_every_member(ensemble):
    clients = [server.connect(f"user{server.id}:pw", timeout=LONG - server.id) for server in ensemble]
    for server, client in zip(ensemble, clients):
        client.ok(*(wire.create(f"/{server.id}-{n}", mode=Mode.ephemeral) for n in range(server.id)))
        client.ok(wire.get_data("/", True), wire.get_children("/zookeeper", True),
                  wire.open_stream("/s", Delivery.every, 1000))
    gone, moved = ensemble[0].connect(timeout=LONG), ensemble[0].connect(timeout=LONG)
    gone.drop()
    moved = ensemble[2].resume(moved)
    wait_until(lambda: sessions(ensemble[1])[gone.session]["connection"] is None, "the dropped connection is noticed")

    for asked in ensemble:
        listing = sessions(asked)
        for server, client in zip(ensemble, clients):
            assert listing[client.session].pop("connected_at") > 0
            assert listing[client.session] == {
                "id": hex(client.session), "timeout_ms": LONG - server.id, "ephemerals": server.id,
                "connection": place(server, client), "identities": [{"scheme": "digest", "id": f"user{server.id}"}],
                "watches": 2, "streams": 1}
        assert listing[moved.session]["connection"] == place(ensemble[2], moved)
    assert re.search(rf"^{hex(gone.session)} +- +- ", run(ensemble[0], "sessions").stdout, re.MULTILINE)


def test_large_logins_shorten_a_page_and_lose_nothing(ensemble):
    name = "x" * 15_000
    clients = {server.connect(f"{name}:pw", timeout=LONG).session: server.id for server in ensemble[:2] * 50}
    done = run(ensemble[2], "sessions", "--json")
    assert done.stdout.count("\n") > 1, "it was one page"
    listing = json.loads(done.stdout)
    assert (listing["more"], listing["total"], len(listing["sessions"])) == (False, 101, 101)
    assert clients == {int(session["id"], 16): session["connection"]["member"] for session in listing["sessions"]
                       if session["identities"] == [{"scheme": "digest", "id": name}]}


def test_expiry_from_any_member(new_ensemble, kazoo_on):
    ensemble = new_ensemble(keys={"audit.enable": "true"}).start()
    for asked, host in zip(ensemble, ensemble[1:] + ensemble[:1]):
        kazoo, lost = kazoo_on(host), threading.Event()
        kazoo.add_listener(lambda state, lost=lost: lost.set() if state == KazooState.LOST else None)
        kazoo.create("/held", ephemeral=True)
        session = kazoo.client_id[0]
        assert ask(asked, "sessions", "expire", hex(session)) == {"expired": hex(session)}
        assert not asked.connect().has("/held")
        assert lost.wait(PATIENCE)
        assert f'user="super" operation=expireSession target={hex(session)} result=success' in asked.log()
        assert "no such session" in run(asked, "sessions", "expire", session, status=NOT_FOUND).stderr
    for bad in ["0", "0x", "zz", "0x1ffffffffffffffff"]:
        assert "not a session's id" in run(ensemble[0], "sessions", "expire", bad, status=USAGE).stderr


def test_locks_with_curators_names(ensemble):
    a, b, c = clients = [server.connect(timeout=LONG) for server in ensemble]
    a.ok(*map(wire.create, ["/mutex", "/mutex/note", "/rw", "/sem", "/sem/locks", "/sem/leases"]))
    assert "Nobody holds" in run(ensemble[0], "locks", "/mutex").stdout
    run(ensemble[0], "locks", "/missing", status=NOT_FOUND)
    run(ensemble[0], "locks", "mutex", status=USAGE)

    paths = [enqueue(client, f"/mutex/_c_{uuid}-lock-", uuid.encode()) for client, uuid in zip(clients, "zxy")]
    found = ask(ensemble[0], "locks", "/mutex")["contenders"]
    assert [(one["path"], one["holds"], one["data"], one["connection"]) for one in found] == [
        *zip(paths, [True, False, False], "zxy", map(place, ensemble, clients))]
    assert found[0]["czxid"] == str(a.ok(wire.exists(paths[0])).czxid)
    assert "And 1 more" in run(ensemble[1], "locks", "/mutex", "--limit", 2).stdout

    for client, kind in [(c, "READ"), (b, "READ"), (a, "WRIT"), (c, "READ")]:
        enqueue(client, f"/rw/_c_u-__{kind}__")
    assert queue(ensemble[1], "/rw") == [("shared", True, c.session), ("shared", True, b.session),
                                         ("exclusive", False, a.session), ("shared", False, c.session)]

    enqueue(a, "/sem/leases/_c_u-lease-")
    enqueue(b, "/sem/locks/_c_u-lock-")
    enqueue(c, "/sem/locks/_c_u-lock-")
    enqueue(b, "/sem/leases/_c_u-lease-")  # The first in line makes its lease, and then waits.
    assert queue(ensemble[2], "/sem") == [("lease", True, a.session), ("lease", False, b.session),
                                          ("lease", False, c.session)]


@pytest.mark.parametrize("recipes, expected", [
    (["Lock", "Lock"], [("exclusive", True), ("exclusive", False)]),
    (["ReadLock", "ReadLock", "WriteLock"], [("shared", True), ("shared", True), ("exclusive", False)]),
    (["Semaphore"] * 3, [("lease", True), ("lease", False), ("lease", False)]),
])
def test_locks_of_kazoo(ensemble, kazoo_on, recipes, expected):
    def contend(lock):
        with contextlib.suppress(Exception):  # The waiters end with their clients.
            lock.acquire(timeout=PATIENCE)

    owners = []
    for server, recipe, (mode, holds) in zip(ensemble, recipes, expected):
        kazoo = kazoo_on(server)
        kazoo.ensure_path("/l")
        threading.Thread(target=contend, args=[getattr(kazoo, recipe)("/l")], daemon=True).start()
        owners.append((mode, holds, kazoo.client_id[0]))
        wait_until(lambda: queue(ensemble[0], "/l") == owners, f"the queue is {owners}")


def test_a_long_queue_is_read_in_order(server):
    client = server.connect(timeout=LONG)
    client.ok(wire.create("/q"), *(wire.create(f"/q/{n * 7919 % 10_000}-lock-", mode=Mode.ephemeral_sequential)
                                   for n in range(10_000)))
    found = ask(server, "locks", "/q")
    assert found["total"] == 10_000 and [int(one["path"][-10:]) for one in found["contenders"]] == [*range(1000)]


def test_watches_of_every_kind_on_every_member(ensemble):
    a, b, c = clients = [server.connect(timeout=LONG) for server in ensemble]
    a.ok(wire.create("/app"), wire.create("/app/x"), wire.get_data("/app/x", True), wire.get_children("/app/x", True))
    b.ok(wire.add_watch("/app/x"), wire.add_watch("/", recursive=True), wire.add_watch("/app"),
         wire.add_watch("/ap", recursive=True))
    c.ok(wire.open_stream("/app", Delivery.latest, 1000), wire.add_watch("/app/x/below", recursive=True))
    found = ask(ensemble[1], "watches", "/app/x")
    a, b, c = ({"session": hex(client.session), "connection": place(server, client)}
               for server, client in zip(ensemble, clients))
    assert found == {"path": "/app/x", "next": None, "total": 5, "silent": [], "watches": [
        {"path": "/app/x", "kind": "data", **a}, {"path": "/app/x", "kind": "children", **a},
        {"path": "/", "kind": "recursive", **b}, {"path": "/app/x", "kind": "persistent", **b},
        {"path": "/app", "kind": "stream", "scope": "subtree", "delivery": "latest", **c}]}
    assert "stream:subtree:latest" in run(ensemble[0], "watches", "/app/x").stdout


def test_watches_come_in_pages(ensemble):
    counts = {1: 9000, 2: 3288, 3: 1}  # The third page ends with the last of the second member.
    for server in ensemble:
        server.connect(timeout=LONG).ok(*(
            Request(0x5200, wire.protobuf({1: n + 1, 2: b"/s", 9: LONG}), wire.Reader.rest)
            for n in range(counts[server.id])))
    found = ask(ensemble[1], "watches", "/s")
    assert found["total"] == sum(counts.values())
    assert [watch["connection"]["member"] for watch in found["watches"]] == [
        member for member, count in counts.items() for _ in range(count)]


def test_top_adds_up_a_herd_that_is_spread_over_the_members(ensemble):
    writer = ensemble[0].connect(timeout=LONG)
    assert "No watch has fired" in run(ensemble[0], "top").stdout
    writer.ok(*map(wire.create, ["/herd", "/calm", "/wide", "/edge"]),
              *(wire.create(f"/{name}/{n}") for name in ["wide", "edge"] for n in range(1001)), wire.delete("/edge/0"))
    herd = [server.connect(timeout=LONG) for server in ensemble * 7]
    for client in herd:
        client.ok(wire.add_watch("/herd", recursive=True))
    herd[0].ok(wire.get_children("/calm", True))
    for server, count in zip(ensemble, [990, 10, 1]):
        server.connect(timeout=LONG).ok(*(
            Request(0x5200, wire.protobuf({1: n + 1, 2: b"/idle", 9: LONG}), wire.Reader.rest) for n in range(count)))
    writer.ok(wire.create("/calm/a"), *(wire.create(f"/herd/{n}") for n in range(500)))
    for client in herd[:3]:
        client.ok(wire.sync("/"))

    found = ask(ensemble[2], "top")["paths"]
    assert all(flag["remedy"] for hot in found for flag in hot["flags"])
    assert [(hot["path"], hot["notifications"], hot["changes"], hot["watchers"], hot["children"],
             [flag["name"] for flag in hot["flags"]]) for hot in found] == [
        ("/herd", 10_500, 500, 21, 500, ["many_notifications"]), ("/calm", 1, 1, 1, 1, []),
        ("/idle", 0, 0, 1001, 0, ["many_watchers"]), ("/wide", 0, 0, 0, 1001, ["many_children"])]
    assert [hot["path"] for hot in ask(ensemble[1], "top", "--limit", 3)["paths"]] == ["/herd", "/idle", "/wide"]
    assert "many_children: Spread" in run(ensemble[0], "top").stdout


def test_clients_text_stays_text(server):
    name, path = '\x1b[2J\n"<b>\\', '/"<i>\\ é'
    client = server.connect(f"{name}:pw", "bare password", timeout=LONG)
    client.ok(wire.create(path), wire.add_watch(path))
    enqueue(client, f"{path}/lock-", b"\x1b[2J\n\xff")
    logins = sessions(server)[client.session]["identities"]
    assert [login["id"] for login in logins] == [name, ""]
    assert ask(server, "locks", path)["contenders"][0]["encoding"] == "base64"
    assert ask(server, "watches", path)["watches"][0]["path"] == ask(server, "top")["paths"][0]["path"] == path
    for words, lines in [(["sessions"], 3), (["locks", path], 2), (["watches", path], 2), (["top"], 2)]:
        text = run(server, *words).stdout
        assert "\x1b" not in text and text.count("\n") == lines, text


def test_a_question_keeps_its_place_among_requests(ensemble):
    client = ensemble.follower().connect(SUPER, timeout=LONG)
    replies = client.calls(
        wire.create("/a"), Request(0x520b, wire.protobuf({1: b"/a"}), wire.Reader.rest), wire.delete("/a"),
        Request(0x520b, wire.protobuf({1: b"/a"})), Request(0x5209, b"\xff"),
        Request(0x520c, wire.protobuf({1: b"/a", 2: b"1.x"})), Request(0x520c, wire.protobuf({1: b"a"})),
        Request(0x520a), wire.ping())
    assert [reply.error for reply in replies] == [
        Error.Ok, Error.Ok, Error.Ok, Error.NoNode, Error.MarshallingError, *[Error.BadArguments] * 3, Error.Ok]
    # More than a member works on at once, and some leave before their answers.
    askers = [ensemble[0].connect(SUPER, timeout=LONG) for _ in range(40)]
    for asker in askers:
        asker.send(*[Request(0x520d, read=wire.Reader.rest)] * 3)
    for asker in askers[::2]:
        asker.drop()
    assert all(asker.error(wire.ping()) == Error.Ok for asker in askers[1::2])

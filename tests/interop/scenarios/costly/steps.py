"""The steps of which programs are made. Each acts on a Stage, whose sizes the seed has chosen."""

import contextlib

import wire
from client import wait_until
from ensembles import rookery
from scenarios import bulk, crowds
from scenarios.costly.shape import REQUEST_BYTES, TREE_BYTES
from scenarios.costly.stage import ENDLESS_CREDIT, Audience
from web_client import Http, token
from wire import Error, Mode, Op

STEPS = {}
REPLY_BYTES = 48_000_000  # This is safely below maxReplyBytes.
WORDS = "ruok isro srvr stat cons mntr conf envi dirs dump wchs wchc wchp crst srst".split()


def step(*large):
    """Registers a step, with the names of the sizes in its Shape that it needs large."""
    def register(function):
        STEPS[function.__name__] = function, large
        return function
    return register


def children(stage):
    client = stage.member.connect(stage.logins[-1])
    count = client.ok(wire.sync("/"), wire.exists(stage.directory)).children
    client.ok(wire.close_session())
    return count


def wait_until_empty(stage):
    wait_until(lambda: children(stage) == 0, "the nodes are gone")


@step("nodes")
def listings(stage):
    stage.fill()
    for read in wire.get_children, wire.get_children2, wire.count_descendants, wire.list_page:
        stage.run(*[read(stage.directory)] * 5)
        stage.review(read.__name__)
    # A change between two listings keeps the server from reusing the first.
    extra = f"{stage.directory}/extra"
    stage.run(*[wire.create(extra), wire.get_children(stage.directory), wire.delete(extra)] * 5)


@step("nodes")
def large_multis(stage):
    stage.admit_watchers()
    stage.run(*stage.creates(), *stage.sets())


@step("nodes", "watchers")
def watched_multis(stage):
    stage.fill()
    stage.run(*stage.sets())


@step("nodes", "watchers")
def one_watched_node(stage):
    stage.fill()
    stage.run(bulk.repeated(wire.set_data(bulk.numbered(stage.node, 0)), stage.shape.nodes))


@step("nodes")
def failing_multis(stage):
    doomed = [wire.delete("/missing")]
    stage.run(*stage.creates(last=doomed), expected=Error.NoNode)
    stage.review("creates that fail at their last part")
    stage.fill()
    stage.run(*bulk.multis(wire.delete(stage.node), stage.numbers, last=doomed), expected=Error.NoNode)


@step("acl_bytes", "logins")
def acl_checks(stage):
    stage.fill()
    stage.run(bulk.repeated(wire.check(stage.directory), stage.size(50_000)))
    stage.review("a multi of checks")
    stage.run(bulk.repeated(wire.get_data(stage.directory), stage.size(50_000), Op.multi_read))


@step("acl_bytes")
def acl_changes(stage):
    stage.fill()
    # Each ACL differs from all before it, so the server cannot reuse what it has worked out for those.
    for number in range(8):
        acl = [wire.Acl(wire.READ, "ip", f"192.0.2.{number}"), *stage.acl]
        stage.run(wire.set_acl(stage.directory, acl), *[wire.get_acl(stage.directory)] * 3)


@step("logins")
def identities(stage):
    stage.resize(min(stage.size(2000), TREE_BYTES // len(stage.node)))
    stage.admit_watchers()
    stage.run(*[wire.who_am_i()] * stage.size(1000))
    # The server replaces each `auth` entry with one entry for each identity.
    acl = [wire.Acl(permissions, "auth", "") for permissions in range(wire.ALL, wire.ALL - stage.size(30), -1)]
    stage.run(*bulk.multis(wire.create(stage.node, acl=acl), stage.numbers))


@step("depth")
def deep_paths(stage):
    stage.fill()
    watcher, = stage.connect()
    bulk.pipeline(watcher, [wire.add_watch(path, recursive=True) for path in stage.ancestors])
    audience = Audience([watcher])
    stage.run(*stage.sets(), wire.count_descendants(stage.root))
    audience.dismiss(stage.trial)


@step("name_bytes")
def long_names(stage):
    stage.fill()
    stage.run(*stage.sets(), wire.get_children(stage.directory), *bulk.singly(wire.get_data(stage.node), stage.numbers))


@step("data_bytes")
def large_values(stage):
    stage.fill()
    first = wire.get_data(bulk.numbered(stage.node, 0))
    stage.run(*stage.sets(), bulk.repeated(first, int(REPLY_BYTES * stage.scale) // stage.shape.node_bytes(),
                                           Op.multi_read))


@step("nodes")
def multi_reads(stage):
    stage.fill()
    stage.run(*bulk.multis(wire.get_data(stage.node), stage.numbers, Op.multi_read))
    stage.review("a multiRead of every node")
    listing_bytes = 100 + stage.shape.nodes * (4 + stage.shape.name_bytes)
    stage.run(bulk.repeated(wire.get_children(stage.directory), int(REPLY_BYTES * stage.scale) // listing_bytes,
                            Op.multi_read))


@step("nodes")
def ephemerals(stage):
    stage.fill(stage.creates(Mode.ephemeral))
    stage.run(*(wire.get_ephemerals(prefix) for prefix in ("/", stage.directory, "/missing")))
    stage.review("getEphemerals")
    stage.run(wire.close_session())


@step()
def expiring_sessions(stage):
    sessions = stage.size(2000)
    each = max(1, min(stage.size(100), int(TREE_BYTES * stage.scale) // stage.shape.node_bytes() // sessions))
    stage.resize(min(sessions * each, TREE_BYTES // len(stage.node)))
    stage.admit_watchers()
    owners = stage.connect(count=sessions, timeout=4000)
    create = wire.create(f"{stage.directory}/{bulk.NUMBER}", mode=Mode.ephemeral)
    for number, owner in enumerate(owners):
        owner.write(b"".join(multi.frame() for multi in bulk.multis(create, range(number * each, (number + 1) * each))))
    for owner in owners:
        assert wire.Reader(owner.read_frame()).header().error == Error.Ok
    crowds.ask_all(owners, wire.sync("/"))  # Now all leases end within moments of each other.
    for owner in owners:
        owner.drop()
    stage.review(f"{sessions} sessions with {each} ephemerals each")
    wait_until_empty(stage)


@step("nodes")
def restored_watches(stage):
    before = stage.zxid()
    stage.fill()
    for kind in "data", "exist", "child", "persistent", "recursive":
        watcher, = stage.connect()
        since = stage.random.choice([0, before, stage.zxid()])
        bulk.pipeline(watcher, [*stage.set_watches(kind, since), wire.set_watches2(since, recursive=[stage.root])])
        stage.review(f"setWatches of {kind} watches")
        watcher.drop()
        stage.review(f"dropping a connection with {kind} watches")


@step("nodes")
def streams(stage):
    before = stage.zxid()
    stage.fill()
    for start in {"contents": True}, {"after": before}:
        reader, = stage.connect()
        delivery = stage.random.choice([wire.Delivery.every, wire.Delivery.latest])
        bulk.pipeline(reader, [wire.open_stream(stage.root, delivery, ENDLESS_CREDIT, **start)])
        while not has_caught_up(reader.read_frame()):
            pass
        reader.drop()
        stage.review(f"a stream with {start}")
    reader, = stage.connect()
    paths = stage.paths()[:stage.size(20_000)]
    bulk.pipeline(reader, [wire.open_stream(path, wire.Delivery.every, credit=1, stream=number)
                           for number, path in enumerate(paths, 1)])
    stage.run(*stage.sets())
    stage.review(f"{len(paths)} streams on one connection")
    reader.drop()


def has_caught_up(batch):
    reader = wire.Reader(batch)
    header = reader.header()
    _, kind, position = reader.unpack(">qiq")
    return header.error or kind == wire.BatchKind.loaded or (kind == wire.BatchKind.changes and position == header.zxid)


@step("nodes")
def quotas(stage):
    stage.fill()
    if not stage.shape.has_quota:
        stage.add_quota()  # The server must now add up the nodes that exist.
        stage.review("setting the quota")
    stage.run(*stage.sets())


@step("nodes")
def containers(stage):
    stage.resize(stage.shape.nodes // 4)
    stage.fill(bulk.multis(wire.create_container(stage.node, stage.data, stage.node_acl), stage.numbers))
    child = f"{stage.node}/child"
    stage.run(*bulk.multis(wire.create(child), stage.numbers), *bulk.multis(wire.delete(child), stage.numbers))
    wait_until_empty(stage)


@step("nodes")
def ttl_nodes(stage):
    stage.resize(stage.shape.nodes // 4)
    stage.admit_watchers()
    stage.run(*bulk.multis(wire.create_ttl(stage.node, stage.data, stage.node_acl, ttl=300), stage.numbers))
    wait_until_empty(stage)


@step("nodes")
def lock_queue(stage):
    stage.admit_watchers()
    prefix, count = f"{stage.directory}/lock-", stage.shape.nodes // 2
    create = wire.create(prefix, mode=Mode.ephemeral_sequential)
    batch = min(count, REQUEST_BYTES // (100 + len(prefix)))
    stage.run(*[bulk.repeated(create, batch)] * (count // batch))
    stage.review("joining the queue")
    stage.run(*(wire.watch_predecessor(f"{prefix}{stage.random.randrange(batch):010}") for _ in range(20)))
    stage.review("finding predecessors")
    administer(stage, "locks", stage.directory)
    stage.run(wire.close_session())


@step("nodes", "watchers")
def four_letter_words(stage):
    stage.fill(stage.creates(Mode.ephemeral))
    for word in WORDS:
        assert stage.watched_member.word(word)
        stage.review(word)


def administer(stage, *words):
    rookery(*words, "--config", stage.watched_member.folder / "zoo.cfg")
    stage.review(f"rookery {words[0]}")


@step("nodes", "watchers")
def admin_commands(stage):
    stage.fill(stage.creates(Mode.ephemeral))
    stage.run(*stage.sets()[:1])
    backup = stage.trial.folder / "backup"
    for words in (["members"], ["sessions"], ["top"], ["watches", stage.directory], ["locks", stage.root],
                  ["backup", backup]):
        administer(stage, *words)
    backup.unlink()
    administer(stage, "sessions", "expire", hex(stage.connection.granted.session % 2**64))


@step("nodes")
def http_routes(stage):
    before = stage.zxid()
    stage.fill()
    http, root, directory = Http(stage.watched_member, token(stage.watched_member)), stage.root, stage.directory
    for target in [f"/v1/nodes{directory}?sync=true", f"/v1/acl{directory}",
                   f"/v1/children{directory}?limit=10000&stat=true&data=true",
                   f"/v1/history{root}?after={before}&scope=subtree&limit=10000&data=true",
                   f"/v1/history{root}/missing?scope=subtree", f"/v1/changes{root}?after={before}&limit=10000",
                   "/v1/status", "/v1/sessions?limit=4096", f"/v1/locks{directory}?limit=4096",
                   f"/v1/watches{directory}?limit=4096", "/v1/top?limit=200", "/metrics", "/commands/monitor",
                   "/commands/stats"]:
        response = http.send("GET", target).connection.getresponse()
        response.read()
        assert response.status == 200, f"GET {target[:100]} has the status {response.status}"
        stage.review(f"GET {target[:100]}")
    http.expect(200, "PUT", f"/v1/nodes{directory}", {"data": "\1" * stage.size(REQUEST_BYTES // 4)})
    http.get(f"/v1/nodes{directory}")
    stage.review("a value that JSON must escape")
    with contextlib.closing(http.send("GET", f"/v1/events{root}?contents=true&data=true").connection) as connection:
        assert b"event: loaded\n" in iter(connection.getresponse().readline, b"")

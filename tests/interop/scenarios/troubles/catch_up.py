"""Crowds of watchers that return after a restart, millions of changes behind."""

import collections
import os
import selectors
import subprocess
import threading
from pathlib import Path
from time import monotonic

import wire
from client import PATIENCE, wait_until
from ensembles import mode
from scenarios.catalogue import scenario
from scenarios.measures import NEVER, SESSIONS_LOST, Measure, duration
from scenarios.trial import seconds_until
from servers import QUICK_JVM, ROOT, Rookery

ALL_SERVED = duration("All served again")
PROCESSOR_TIME = duration("Server's processor time")
MISINFORMED = Measure("Clients missing events")

ROUND = 1000  # The changes in one round of the history.
GROUPS, GROUP_NODES, INSTANCES = 200, 20, 100
LONG_SESSION_MS = 600_000
LAST_XID = 0x7a7a7a7a


def multis(client, batches):
    """Sends each batch of requests as a multi, with up to five in flight."""
    def take_reply():
        # Decoding millions of parts would take too long. If any part fails, the first part has Op.error too.
        reader = wire.Reader(client.connection.read_frame())
        assert reader.header().error == wire.Error.Ok and reader.int32() != wire.Op.error, "a multi has failed"

    unanswered = 0
    for batch in batches:
        client.connection.write((batch if isinstance(batch, wire.Request) else wire.multi(*batch)).frame())
        unanswered += 1
        if unanswered > 4:
            take_reply()
            unanswered -= 1
    for _ in range(unanswered):
        take_reply()


def come_and_go(path):
    return [wire.create(path), wire.delete(path)]


CHURN = wire.multi(*(part for job in range(ROUND // 4) for part in come_and_go(f"/churn/job-########-{job:03}")))


def churn(round_number):
    """A multi with half a round of changes. It creates and deletes nodes whose names are never used again."""
    return wire.Request(CHURN.op, CHURN.body.replace(b"########", b"%08d" % round_number))


def restart(trial, server):
    """Restarts the server, and returns the time at which the new process was launched."""
    server.stop()
    began = monotonic()
    trial.relaunch()
    return began


def processor_seconds(server):
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@scenario
def idle_java_clients_return(trial, clients=200, watches=600, changes=2_000_000):
    """200 idle Java clients have 600 exists watches each. After 2 million other changes, the server restarts."""
    server, = trial.start(voters=1)
    writer = server.connect(timeout=LONG_SESSION_MS)
    writer.ok(wire.create("/churn"))
    jars = subprocess.check_output([ROOT / "tools/zookeeper/classpath"], text=True).strip()
    crowd = trial.enter_context(subprocess.Popen(
        ["java", *QUICK_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", jars,
         ROOT / "tests/interop/java/IdleCrowd.java", f"127.0.0.1:{server.port}", str(clients), str(watches)],
        text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    trial.callback(crowd.kill)
    assert crowd.stdout.readline() == "watching\n"
    multis(writer, map(churn, range(2 * changes // ROUND)))

    began = restart(trial, server)
    lines = []
    threading.Thread(target=lambda: lines.extend(iter(crowd.stdout.readline, "")), daemon=True).start()
    print(file=crowd.stdin, flush=True)
    has_timed_out = seconds_until(lambda: lines.count("read\n") == clients) == NEVER
    trial.record(ALL_SERVED, NEVER if has_timed_out else monotonic() - began)
    trial.record(PROCESSOR_TIME, processor_seconds(server))
    trial.record(SESSIONS_LOST, lines.count("expired\n"))


def busy_paths(group):
    return [f"/busy/{group}/{node}" for node in range(GROUP_NODES)]


def create_tree(writer, large_nodes):
    paths = ["/churn", "/busy", "/registry", "/large", "/quiet"]
    paths += [path for group in range(GROUPS) for path in (f"/busy/{group}", *busy_paths(group))]
    paths += [f"/registry/{instance}" for instance in range(INSTANCES)]
    paths += [f"/large/{node}" for node in range(large_nodes)] + [f"/quiet/{node}" for node in range(600)]
    multis(writer, (map(wire.create, paths[start:start + ROUND]) for start in range(0, len(paths), ROUND)))


def history(changes):
    """Yields the batches of changes that the clients miss. Half are under /churn, and nearly all others under /busy."""
    busy = [wire.multi(wire.set_data("/large/0"), *(wire.set_data(path) for group in range(first, first + 20)
                                                    for path in busy_paths(group)),
                       *(part for group in range(first, first + 20) for _ in range(3)
                         for part in come_and_go(f"/busy/{group}/lock")))
            for first in range(0, GROUPS, 20)]
    rounds = changes // ROUND
    instance_by_round = {instance * rounds // INSTANCES: instance for instance in range(INSTANCES)}
    yield come_and_go("/churn/brief")
    for number in range(rounds):
        yield churn(number)
        yield busy[number % len(busy)]
        if number in instance_by_round:
            yield [wire.delete(f"/registry/{instance_by_round[number]}")]


def watcher(number, since, has_streams):
    """Returns the request with which a client restores its watches, and the paths for which it must get events."""
    group = number // 8 % GROUPS
    quiet = [f"/quiet/{node}" for node in range(600)]
    root = f"/busy/{group}"
    match number % 8:
        case 0:
            missing = [f"/churn/job-{node:08}-for-{number}" for node in range(599)]
            return wire.set_watches(since, exist=[*missing, "/churn/brief"]), ["/churn/brief"]
        case 1:
            return wire.set_watches(since, data=quiet + busy_paths(group)), busy_paths(group)
        case 2:
            return wire.set_watches(since, child=[*quiet, "/churn"]), ["/churn"]
        case 3:
            changed = ["/churn", f"{root}/0", f"{root}/lock"]
            return wire.set_watches2(since, persistent=quiet + changed), changed
        case 4:
            return wire.set_watches2(since, recursive=[root]), [*busy_paths(group), f"{root}/lock"]
        case 5:
            return wire.set_watches2(since, recursive=["/registry"]), [f"/registry/{n}" for n in range(INSTANCES)]
        case 6:
            return wire.set_watches2(since, recursive=["/large"]), ["/large/0"]
    if has_streams:
        return wire.open_stream(quiet[group], wire.Delivery.every, credit=1 << 20, after=since), []
    return wire.set_watches2(since, recursive=[quiet[group]]), []


class ReturningClient:
    """Resumes its session, restores its watches and reads. It never blocks, so one thread can run 2,000 of them."""

    def __init__(self, client, request, expected):
        self.handshake = wire.handshake(LONG_SESSION_MS, client.session, client.password)
        self.requests = request.frame(request.xid or 1) + wire.exists("/").frame(LAST_XID)
        self.awaited = {LAST_XID} | ({wire.STREAM_XID} if request.op == wire.Op.open_stream else set())
        self.expected, self.heard = set(expected), set()
        self.session = None
        self.input = b""

    def on_readable(self, socket):
        """Returns True once the client has been served, or has been told that its session has expired."""
        received = socket.recv(1 << 20)
        assert received, "the server has closed a connection"
        frames, self.input = wire.split_frames(self.input + received)
        for reader in map(wire.Reader, frames):
            if self.session is None:
                self.session = reader.connect_response().session
                socket.sendall(self.requests)
                continue
            header = reader.header()
            if header.xid == wire.EVENT_XID:
                self.heard.add(reader.event(header).path)
            self.awaited.discard(header.xid)
        return not self.awaited or self.session == 0


def serve_all(server, crowd):
    """Reconnects the crowd. Returns whether every client was served within PATIENCE seconds."""
    deadline = monotonic() + PATIENCE
    waiting, greeting = collections.deque(crowd), set()
    with selectors.DefaultSelector() as selector:
        while (waiting or selector.get_map()) and monotonic() < deadline:
            # ZooKeeper's listen queue holds 50 connections, and one that finds it full waits for a second.
            while waiting and len(greeting) < 40:
                connection, client = server.open(), waiting.popleft()
                connection.write(client.handshake)
                greeting.add(client)
                selector.register(connection.socket, selectors.EVENT_READ, client)
            for ready, _ in selector.select(1):
                greeting.discard(ready.data)
                if ready.data.on_readable(ready.fileobj):
                    selector.unregister(ready.fileobj)
        return not waiting and not selector.get_map()


@scenario
def mixed_watchers_return(trial, clients=2000, changes=5_000_000, large_nodes=50_000):
    """2,000 clients with every kind of watch return after a restart, 5 million changes behind."""
    server, = trial.start(voters=1, keys={"maxSessionTimeout": LONG_SESSION_MS})
    writer = server.connect(timeout=LONG_SESSION_MS)
    create_tree(writer, large_nodes)
    since = writer.call(wire.ping()).zxid
    crowd = []
    for number in range(clients):
        client = server.connect(timeout=LONG_SESSION_MS)
        crowd.append(ReturningClient(client, *watcher(number, since, has_streams=trial.kind is Rookery)))
        client.drop()
    multis(writer, history(changes))

    began = restart(trial, server)
    wait_until(lambda: mode(server), "the server serves")
    is_served = serve_all(server, crowd)
    trial.record(ALL_SERVED, monotonic() - began if is_served else NEVER)
    trial.record(PROCESSOR_TIME, processor_seconds(server))
    trial.record(SESSIONS_LOST, sum(client.session == 0 for client in crowd))
    trial.record(MISINFORMED, sum(client.heard != client.expected for client in crowd))

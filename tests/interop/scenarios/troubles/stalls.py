"""One client, or one crowd, does something costly. No other client should have to wait for it.

test_stalls.py runs these at smaller sizes.
"""

import collections
import contextlib
import os
import random
import selectors
import ssl
import subprocess
from time import monotonic

import wire
from authorities import Authority
from client import PATIENCE, Connection
from ensembles import mode
from scenarios import bulk, crowds
from scenarios.bystanders import LONG_SESSION_MS, bystanders, healthy_client, start
from scenarios.catalogue import scenario
from scenarios.measures import DROPPED, NEVER, SESSIONS_LOST, UNSERVED, Measure, duration
from scenarios.trial import seconds_until
from servers import ROOKERY, free_port

REPLAYED = duration("Back after a replay")
WRITE_P99 = Measure("Quiet client's write p99", "ms")
READ_P99 = Measure("Bystander's read p99", "ms", slack=20, bound=20)
ALL_RECONNECTED = duration("All reconnected")


def check_under_long_acl(trial, entries, checks):
    _, follower, _ = start(trial)
    client = follower.connect(timeout=LONG_SESSION_MS)
    # Only the last entry lets the client in.
    hosts = [*(f"10.0.{n // 256}.{n % 256}" for n in range(entries - 1)), "127.0.0.1"]
    create = wire.create("/a", acl=[wire.Acl(wire.ALL, "ip", host) for host in hosts])
    with bystanders(trial), healthy_client(trial):
        bulk.pipeline(client.connection, [create, bulk.repeated(wire.check("/a"), checks)])
    follower.kill()
    trial.relaunch()
    trial.record(REPLAYED, seconds_until(lambda: mode(follower)))


@scenario
def stall_many_acl_checks(trial, entries=1000, checks=50_000):
    """One multi has 50,000 checks of a node with 1,000 `ip` entries in its ACL. Then a member restarts."""
    check_under_long_acl(trial, entries, checks)


@scenario
def stall_long_acl(trial, entries=40_000, checks=2000):
    """One multi has 2,000 checks of a node with 40,000 `ip` entries in its ACL. Then a member restarts."""
    check_under_long_acl(trial, entries, checks)


@scenario
def stall_closing_session(trial, ephemerals=2_000_000):
    """A session creates 2 million ephemerals, and closes."""
    members = start(trial)
    owner = members[1].connect(timeout=LONG_SESSION_MS)
    owner.ok(wire.create("/e"))
    creates = bulk.multis(wire.create(f"/e/{bulk.NUMBER}", mode=wire.Mode.ephemeral), range(ephemerals))
    with bystanders(trial, "closing the session") as watching, healthy_client(trial):
        bulk.pipeline(owner.connection, creates)
        assert owner.ok(wire.exists("/e")).children == ephemerals
        watching.review("creating the ephemerals")
        owner.ok(wire.close_session())
        trial.add(UNSERVED, any(member.connect().ok(wire.sync("/"), wire.exists("/e")).children for member in members))


@scenario
def stall_watched_multi(trial, creates=15_000, watchers=5000):
    """One multi creates 15,000 nodes under 5,000 recursive watchers."""
    leader, follower, _ = start(trial)
    writer = leader.connect(timeout=LONG_SESSION_MS)
    writer.ok(wire.create("/w"))
    crowd = crowds.open_sessions(follower, watchers, receive_buffer=crowds.CHUNK)
    crowds.ask_all(crowd, wire.add_watch("/w", recursive=True))
    path = f"/w/{bulk.NUMBER}"
    [multi] = bulk.multis(wire.create(path), range(creates))
    events = crowds.Events(wire.CREATED, [bulk.numbered(path, number) for number in range(creates)])
    with bystanders(trial), healthy_client(trial):
        writer.connection.write(multi.frame())
        crowds.converse(trial, crowd, b"", events)
        assert bulk.error_in(multi, writer.connection.read_frame()) == wire.Error.Ok
    if not events.are_in_order():
        trial.record(UNSERVED, watchers)


@scenario
def stall_small_writes(trial, seconds=5):
    """For 5 s one client keeps 8 connections full of small writes, while a quiet client writes too."""
    server, = start(trial, voters=1)
    flood = [ROOKERY, "bench", "set", "-c", "8", "-d", "4096", "-n", "1000", "-t", str(seconds), "--warmup=0",
             f"--server=127.0.0.1:{server.port}"]
    with bystanders(trial, kinds=("ping", "read", "write")) as watching:
        trial.add(UNSERVED, subprocess.run(flood, stdout=subprocess.DEVNULL).returncode != 0)
    trial.record(WRITE_P99, watching.p99_ms("write"))


@contextlib.contextmanager
def busy_machine(spinners_per_core):
    with contextlib.ExitStack() as cleanup:
        for _ in range(spinners_per_core * len(os.sched_getaffinity(0))):
            cleanup.callback(cleanup.enter_context(subprocess.Popen(["sha256sum", "/dev/zero"])).kill)
        yield


@scenario
def stall_huge_writes(trial, size=45_000_000, spinners_per_core=2):
    """On a busy machine, with `jute.maxbuffer=50000000`, 45 MB are written through each member in turn."""
    members = start(trial, keys={"jute.maxbuffer": 50_000_000})
    clients = [member.connect(timeout=LONG_SESSION_MS) for member in members]
    clients[0].ok(wire.create("/huge"))
    write = wire.set_data("/huge", random.randbytes(size))
    with bystanders(trial), busy_machine(spinners_per_core):
        for client in clients:
            with healthy_client(trial):
                assert client.ok(write).length == size
        for client in clients:
            with contextlib.suppress(OSError):  # The loop above has counted a client that was dropped there.
                trial.add(UNSERVED, client.ok(wire.sync("/"), wire.exists("/huge")).length != size)


def resume_by_tls(socket, granted):
    """Resumes a session over a socket that never blocks. It yields whenever it must wait, and returns the session."""
    def when_ready(step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                yield

    yield from when_ready(socket.do_handshake)
    socket.sendall(wire.handshake(granted.timeout, granted.session, granted.password))
    frames, received = [], b""
    while not frames:
        more = yield from when_ready(lambda: socket.recv(1024))
        if not more:
            raise ConnectionResetError
        frames, received = wire.split_frames(received + more)
    return wire.Reader(frames[0]).connect_response().session


def reconnect_by_tls(server, port, sessions, curve):
    """Resumes all sessions at once. Returns how many were "resumed", had "expired", or were "dropped"."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # This one process plays all clients, so their side of a handshake must be cheap. Debian 12's OpenSSL takes 2.8 ms
    # for it with its default curve, X25519, and 0.6 ms with P-256.
    if curve:
        context.set_ecdh_curve(curve)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    outcomes = collections.Counter()

    def advance(socket, steps):
        try:
            return next(steps)
        except StopIteration as end:
            outcomes["resumed" if end.value else "expired"] += 1
        except OSError:
            outcomes["dropped"] += 1
        selector.unregister(socket)

    with selectors.DefaultSelector() as selector:
        deadline = monotonic() + 2 * PATIENCE
        for number, granted in enumerate(sessions):
            connection = Connection(port, source=crowds.address(number))
            server.connections.append(connection)
            connection.input.close()
            connection.socket = context.wrap_socket(connection.socket, do_handshake_on_connect=False)
            connection.socket.setblocking(False)
            key = selector.register(connection.socket, selectors.EVENT_READ, resume_by_tls(connection.socket, granted))
            advance(key.fileobj, key.data)
        while selector.get_map() and monotonic() < deadline:
            for key, _ in selector.select(1):
                advance(key.fileobj, key.data)
    return outcomes


@scenario
def stall_tls_reconnects(trial, clients=5000, session_ms=10_000, curve="prime256v1"):
    """5,000 clients with 10 s sessions lose their connections, and reconnect over TLS at once."""
    port = free_port()
    server, = start(trial, voters=1, keys={
        "secureClientPort": port, "secureClientPortAddress": "127.0.0.1", "ssl.clientAuth": "none",
        "ssl.keyStore.location": Authority(trial.folder).issue("server", "/CN=server"),
        "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory"})
    # The plain port opens the sessions so quickly that the first need no ping before the last is open.
    crowd = crowds.open_sessions(server, clients, timeout=session_ms)
    with bystanders(trial) as watching:
        crowds.ask_all(crowd, wire.ping())
        began = monotonic()
        for connection in crowd:
            connection.drop()
        outcomes = reconnect_by_tls(server, port, [connection.granted for connection in crowd], curve)
        trial.record(ALL_RECONNECTED, monotonic() - began if outcomes["resumed"] == clients else NEVER)
    trial.record(SESSIONS_LOST, outcomes["expired"])
    trial.add(DROPPED, outcomes["dropped"])
    trial.add(UNSERVED, clients - outcomes["resumed"])
    trial.record(READ_P99, watching.p99_ms("read"))

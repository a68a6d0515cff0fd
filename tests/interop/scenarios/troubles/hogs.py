"""Clients that try to take all sessions, watches or buffers. Clients from other addresses should still get theirs.

test_stalls.py runs these at smaller sizes.
"""

import contextlib
import itertools
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import wire
from client import PATIENCE, Client, changes
from scenarios import bulk, crowds
from scenarios.bystanders import LONG_SESSION_MS, bystanders, healthy_client, start
from scenarios.catalogue import scenario
from scenarios.measures import NEVER, UNSERVED, Measure, duration

MB = 1_000_000
MIB = 1 << 20
HOG = "127.0.0.3"
OTHER = "127.0.0.4"
LARGE_NODES = 20
RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # Otherwise the closed sockets would use up the address's ports.
IP_BIND_ADDRESS_NO_PORT = 24  # With this option, `bind` leaves the choice of a port to `connect`, which is quicker.
SESSIONS_REFUSED = Measure("Others' sessions refused", bound=0)
WATCHES_REFUSED = Measure("Others' watches refused", bound=0)
LARGE_WAIT = duration("Slowest write and read of 1 MB")


def open_and_drop(server, count):
    """Asks for that many sessions at once, drops the connections, and returns how many sessions were granted."""
    handshake, granted = wire.handshake(LONG_SESSION_MS), 0
    wave = [socket.socket() for _ in range(count)]
    for one in wave:
        one.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        one.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
        one.bind((HOG, 0))
        with contextlib.suppress(ConnectionError):
            one.connect(("127.0.0.1", server.port))
            one.send(handshake)
    for one in wave:
        with one, contextlib.suppress(OSError):
            one.settimeout(PATIENCE)
            granted += bool(one.recv(100))
    return granted


@scenario
def hog_sessions(trial, sessions=500_000, others=100):
    """One address opens and drops sessions, within `maxClientCnxns`, until it has 500,000 or is refused."""
    server, = start(trial, voters=1, keys={"maxClientCnxns": 60})
    taken, refused = 0, 0
    with bystanders(trial):
        refused_waves = 0
        while taken < sessions and refused_waves < 10:
            # Two waves fit in maxClientCnxns, since the server may not yet know that the wave before has gone.
            granted = open_and_drop(server, 30)
            taken, refused_waves = taken + granted, 0 if granted else refused_waves + 1
            if not granted:
                sleep(0.05)
        for number in range(others):
            try:
                Client(server.open(source=crowds.address(number))).ok(wire.exists("/"))
            except ConnectionError:
                refused += 1
    trial.remark(f"the address has taken {taken:,} sessions")
    trial.record(SESSIONS_REFUSED, refused)


@scenario
def hog_watches(trial, watch_bytes=256 * MIB, connections=8, others=10):
    """With `maxWatchBytes` at 256 MiB, one address sets watches until it has that much or is refused, and leaves."""
    server, = start(trial, voters=1, keys={"maxWatchBytes": watch_bytes})
    path_bytes, batch = 1000, 500
    watch = wire.exists(f"/{bulk.NUMBER}".ljust(path_bytes, "x"), watch=True)
    hogs = crowds.open_sessions(server, connections, source=HOG)
    refused = 0
    with bystanders(trial, "closing the connections") as watching:
        with contextlib.suppress(bulk.Refused), healthy_client(trial):
            for hog, first in zip(itertools.cycle(hogs), range(0, watch_bytes // path_bytes, batch)):
                bulk.pipeline(hog, bulk.singly(watch, range(first, first + batch)), wire.Error.NoNode)
        trial.remark(f"the address has taken {server.metric('watch_count'):,} watches")
        for number in range(others):
            paths = [f"/other-{number}-{n}".ljust(path_bytes, "x") for n in range(10)]
            with healthy_client(trial):
                client = Client(server.open(source=crowds.address(number)))
                replies = client.calls(*(wire.exists(path, watch=True) for path in paths))
                refused += sum(reply.error != wire.Error.NoNode for reply in replies)
                client.ok(*map(wire.create, paths))
                trial.add(UNSERVED, changes(client.take_events()) != [(wire.CREATED, path) for path in paths])
        watching.review("setting the watches")
        for hog in hogs:
            hog.drop()
        with healthy_client(trial):
            server.connect().ok(wire.sync("/"))
    trial.record(WATCHES_REFUSED, refused)


def create_large_nodes(server):
    """Returns the bytes of 200 requests that read those nodes."""
    path = f"/large-{bulk.NUMBER}"
    bulk.pipeline(server.connect().connection, bulk.singly(wire.create(path, random.randbytes(MB)), range(LARGE_NODES)))
    return b"".join(read.frame() for read in bulk.singly(wire.get_data(path), range(LARGE_NODES))) * 10


def use_large_values(trial, server, seconds):
    """A healthy client writes 1 MB and reads it back, ten times a second. It needs the buffers that the hogs want."""
    longest, value = NEVER, random.randbytes(MB)
    with healthy_client(trial):
        client = Client(server.open(source=OTHER), timeout=LONG_SESSION_MS)
        client.ok(wire.create("/healthy"))
        end, waits = monotonic() + seconds, []
        while (began := monotonic()) < end:
            client.ok(wire.set_data("/healthy", value))
            assert client.ok(wire.get_data("/healthy"))[0] == value
            waits.append(monotonic() - began)
            sleep(0.1)
        longest = max(waits)
    trial.record(LARGE_WAIT, longest)


@scenario
def hog_buffers(trial, connections=400, seconds=6, keys=()):
    """One address has 200 connections that send 1 MB ever more slowly, and 200 that read large replies at 40 KB/s."""
    server, = start(trial, voters=1, keys=keys)
    reads = create_large_nodes(server)
    hogs = crowds.open_sessions(server, connections, source=HOG, receive_buffer=4096)
    readers = hogs[::2]
    unsent = dict.fromkeys(hogs[1::2], memoryview(wire.set_data("/", bytes(MB)).frame()))
    for hog in hogs:
        hog.socket.setblocking(False)
    with bystanders(trial), trial.memory_growth(server), ThreadPoolExecutor() as threads:
        for reader in readers:
            reader.socket.send(reads)
        healthy = threads.submit(use_large_values, trial, server, seconds)
        while not healthy.done():
            # Every hog keeps making progress, so the server cannot simply treat it as dead.
            for reader in readers:
                with contextlib.suppress(OSError):
                    reader.socket.recv(4096)
            for writer, rest in unsent.items():
                with contextlib.suppress(OSError):
                    unsent[writer] = rest[writer.socket.send(rest[:max(1, len(rest) - 1000)]):]
            sleep(0.1)
        healthy.result()


@scenario
def hog_never_reads(trial, readers=200, watchers=200, rounds=30, seconds=6, keys=()):
    """200 clients ask for 200 MB each, 200 watchers are due 12 MB of events each, and none of them ever reads."""
    server, = start(trial, voters=1, keys=keys)
    reads = create_large_nodes(server)
    path = "/" + "w" * 4000
    writer = server.connect(timeout=LONG_SESSION_MS)
    writer.ok(wire.create(path))
    deaf = crowds.open_sessions(server, readers + watchers, receive_buffer=4096)
    crowds.ask_all(deaf[readers:], wire.add_watch(path))
    with bystanders(trial), trial.memory_growth(server):
        for reader in deaf[:readers]:
            reader.write(reads)
        with healthy_client(trial):
            bulk.pipeline(writer.connection, [bulk.repeated(wire.set_data(path), 100)] * rounds)
        use_large_values(trial, server, seconds)

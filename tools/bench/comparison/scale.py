"""Memory and time with millions of nodes and watches, and with thousands of connections."""

import contextlib
import dataclasses
import random
import re
import resource
import ssl
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from client import Client, Connection

from . import bulk
from .model import PYTHON, Case, Goal, Row, Table, times
from .rig import KEY_STORE, Figures, Rig, Setup
from .servers import START_SECONDS, Server

MEMORY = Table("memory", "A million nodes")
GROWTH = Table("growth", "Ten million nodes", rookery_alone=True)
FOOTPRINT = Table("footprint", "Watches and connections", "bytes", rookery_alone=True)

SESSION_MS = 600_000  # So long that no session expires, or needs a ping, while a case runs.
SETUP = Setup(settings=f"maxSessionTimeout={SESSION_MS}\n")
# Patterns of paths for `bulk.batches`, which give each parent a thousand children.
NODES = b"/group-%05d/node-%010d"
LONG_PATHS = b"/" + b"g" * 69 + b"%05d/" + b"n" * 14 + b"%010d"
MISSING_PATHS = LONG_PATHS.replace(b"n", b"m")


def million(rig: Rig) -> int:
    return 10_000 if rig.options.smoke else 1_000_000


def resident_bytes(server: Server) -> int:
    # /proc/PID/status also has this figure, but there it lags behind by some pages for each core.
    return 1024 * int(re.findall(r"Rss:\s*(\d+)", Path(f"/proc/{server.process.pid}/smaps_rollup").read_text())[0])


def settled_bytes(rig: Rig, server: Server) -> int:
    """Waits for the allocator to return free memory to the kernel. Reusing that memory would hide the next growth."""
    time.sleep(0 if rig.options.smoke else 3)
    return resident_bytes(server)


def wait_until_idle(server: Server) -> None:
    """Waits until the server has merged the checkpoints of earlier writes, which it does in the background."""
    while True:
        before = server.processor_seconds()
        time.sleep(0.5)
        if server.processor_seconds() - before <= 0.02:
            return


def live_heap_bytes(server: Server) -> int:
    """jcmd runs a full collection before it makes the histogram, whose last number is the total of bytes."""
    return int(subprocess.check_output(["jcmd", str(server.process.pid), "GC.class_histogram"]).split()[-1])


@contextlib.contextmanager
def sessions(port: int, count: int, tls: ssl.SSLContext | None = None) -> Iterator[list[Client]]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        def connect(_: int) -> Client:
            connection = Connection(port, tls=tls, patience=120)
            stack.callback(connection.drop)
            return Client(connection, timeout=SESSION_MS)

        with ThreadPoolExecutor(32) as pool:
            clients = list(pool.map(connect, range(count)))
        yield clients


def create(server: Server, pattern: bytes, numbers: range) -> None:
    parents = pattern[:pattern.rindex(b"/")] + b"%.0a"  # "%.0a" takes the child's number, and prints nothing.
    with sessions(server.port, 1) as (session,):
        bulk.run(session, bulk.batches(bulk.CREATE, parents, numbers[::1000]))
        bulk.run(session, bulk.batches(bulk.CREATE, pattern, numbers))


def restart(server: Server) -> float:
    """Kills the server and starts it again. Returns the seconds from that start until it serves."""
    server.kill()
    start = time.monotonic()
    server.launch()
    while not server.mode():
        if server.process.poll() is not None or time.monotonic() > start + START_SECONDS:
            raise ChildProcessError("a server did not start again")
        time.sleep(0.01)
    return time.monotonic() - start


def million_nodes(rig: Rig, name: str) -> Figures:
    count = million(rig)
    with rig.serve(name, SETUP) as (server,):
        create(server, NODES, range(count))
        creating = resident_bytes(server) if name == "rookery" else live_heap_bytes(server)
        created = settled_bytes(rig, server) if name == "rookery" else creating
        seconds = statistics.median(restart(server) for _ in range(rig.options.rounds or 1))
        with sessions(server.port, 1) as (session,):
            bulk.run(session, bulk.batches(bulk.GET, NODES, range(999, count, 1000)))
        restarted = resident_bytes(server) if name == "rookery" else live_heap_bytes(server)
    return {"creating_mb": creating / 1e6, "created_mb": created / 1e6, "restarted_mb": restarted / 1e6,
            "restart_s": seconds}


def nanoseconds_each(server: Server, operation: bulk.Operation, nodes: int, requests: int) -> float:
    """Returns the server's processor time for a request. Unlike a rate, it does not depend on the client's speed."""
    work = list(bulk.batches(operation, NODES, random.choices(range(nodes), k=requests)))
    with sessions(server.port, 1) as (session,):
        start = server.processor_seconds()
        bulk.run(session, work)
        return 1e9 * (server.processor_seconds() - start) / requests


def ten_million_nodes(rig: Rig, name: str) -> Figures:
    figures = {}
    with rig.serve(name, SETUP) as (server,):
        empty, count = resident_bytes(server), 0
        for label, wanted in ("1m", million(rig)), ("10m", 10 * million(rig)):
            create(server, NODES, range(count, wanted))
            count = wanted
            wait_until_idle(server)
            figures[f"bytes_{label}"] = (settled_bytes(rig, server) - empty) / count
            figures[f"get_{label}"] = nanoseconds_each(server, bulk.GET, count, 2 * million(rig))
            figures[f"set_{label}"] = nanoseconds_each(server, bulk.SET, count, 2 * million(rig))
    return figures


def million_watches(rig: Rig, name: str) -> Figures:
    figures = {}
    with rig.serve(name, SETUP) as (server,):
        create(server, LONG_PATHS, range(million(rig)))
        for key, clients, operation, pattern in (
                ("alone", 1, bulk.WATCH, LONG_PATHS), ("pairs", 2, bulk.WATCH, LONG_PATHS),
                ("fives", 5, bulk.WATCH, LONG_PATHS), ("crowds", 1000, bulk.WATCH, LONG_PATHS),
                ("missing", 1, bulk.WATCH_MISSING, MISSING_PATHS)):
            if key == "missing":  # A million paths without a node exceed the default of this bound.
                with (server.folder / "zoo.cfg").open("a") as settings:
                    settings.write("maxConnectionWatchBytes=268435456\n")
            restart(server)
            work = list(bulk.batches(operation, pattern, range(million(rig) // clients)))
            with sessions(server.port, clients) as watchers:
                before = settled_bytes(rig, server)
                for watcher in watchers:
                    bulk.run(watcher, work)
                figures[key] = (settled_bytes(rig, server) - before) / million(rig)
    return figures


def idle_connections(rig: Rig, name: str) -> Figures:
    count = million(rig) // 100
    figures = {}
    for key in "plain", "tls":
        with rig.serve(name, dataclasses.replace(SETUP, tls=key == "tls")) as (server,):
            tls = ssl.create_default_context(cafile=server.folder / KEY_STORE) if server.tls_port else None
            before = settled_bytes(rig, server)
            with sessions(server.tls_port or server.port, count, tls) as clients:
                for client in clients:
                    bulk.run(client, bulk.batches(bulk.WATCH_MISSING, NODES, [0]))
                figures[key] = (settled_bytes(rig, server) - before) / count
    return figures


def under(key: str, limit: int) -> Goal:
    return Goal(f"Under {limit:,}", also=lambda _, rookery: rookery[key] < limit)


def growth(title: str, key: str, factor: float) -> tuple[Row, Row]:
    goal = Goal(f"Within {factor:g}x", also=lambda _, rookery: rookery[f"{key}_10m"] <= factor * rookery[f"{key}_1m"])
    return (Row(GROWTH, f"{title}, at a million", None, f"{key}_1m"),
            Row(GROWTH, f"{title}, at ten million", goal, f"{key}_10m"))


SMALLER = Goal("At most 3/4", 4 / 3)
OURS = ("rookery",)

CASES = [
    Case("million-nodes", PYTHON, million_nodes, (
        Row(MEMORY, "MB as the last is created", SMALLER, "creating_mb"),
        Row(MEMORY, "MB three seconds later", SMALLER, "created_mb"),
        Row(MEMORY, "MB after a restart", SMALLER, "restarted_mb"),
        Row(MEMORY, "Seconds until it serves after SIGKILL", times(3), "restart_s"))),
    Case("ten-million-nodes", PYTHON, ten_million_nodes, (
        *growth("Bytes a node", "bytes", 1.1),
        *growth("Nanoseconds a random getData", "get", 2),
        *growth("Nanoseconds a random setData", "set", 2)), OURS),
    Case("million-watches", PYTHON, million_watches, (
        Row(FOOTPRINT, "A watch: one client on a million nodes", under("alone", 64), "alone"),
        Row(FOOTPRINT, "A watch: two clients on each node", under("pairs", 64), "pairs"),
        Row(FOOTPRINT, "A watch: five clients on each node", under("fives", 64), "fives"),
        Row(FOOTPRINT, "A watch: 1,000 clients on 1,000 nodes", under("crowds", 64), "crowds"),
        Row(FOOTPRINT, "A watch: one client on a million paths without a node", None, "missing")), OURS),
    Case("idle-connections", PYTHON, idle_connections, (
        Row(FOOTPRINT, "One of 10,000 idle connections", under("plain", 16_000), "plain"),
        Row(FOOTPRINT, "The same over TLS", under("tls", 16_000), "tls")), OURS),
]

"""Memory and time with millions of nodes and watches, and with thousands of connections."""

import contextlib
import dataclasses
import os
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

from . import bulk
from .model import Case, Goal, Row, Table, times
from .rig import KEY_STORE, Figures, Rig, Setup
from .servers import START_SECONDS, Server

MEMORY = Table("memory", "A million nodes")
GROWTH = Table("growth", "Ten million nodes", rookery_alone=True)
FOOTPRINT = Table("footprint", "Watches and connections", "bytes", rookery_alone=True)

# No session ends, or needs a ping, while a case runs.
SETUP = Setup(settings="maxSessionTimeout=600000\n")
# A thousand nodes to a parent.
NODES = b"/group-%05d/node-%010d"
LONG_PATHS = b"/" + b"g" * 69 + b"%05d/" + b"n" * 14 + b"%010d"
MISSING_PATHS = LONG_PATHS.replace(b"n", b"m")


def million(rig: Rig) -> int:
    return 10_000 if rig.options.smoke else 1_000_000


def resident_bytes(server: Server) -> int:
    # The sum in `status` lags behind by some pages for each core.
    return 1024 * int(re.findall(r"Rss:\s*(\d+)", Path(f"/proc/{server.process.pid}/smaps_rollup").read_text())[0])


def settled_bytes(rig: Rig, server: Server) -> int:
    """Once the allocator has given back what is free, which would otherwise hide what is allocated next."""
    time.sleep(0 if rig.options.smoke else 3)
    return resident_bytes(server)


def processor_seconds(server: Server) -> float:
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def await_rest(server: Server) -> None:
    """Until the merging of checkpoints that earlier writes have caused is over."""
    used = -1.0
    while used + 0.02 < (used := processor_seconds(server)):
        time.sleep(0.5)


def live_heap_bytes(server: Server) -> int:
    """The histogram starts with a full collection, and ends with its total."""
    return int(subprocess.check_output(["jcmd", str(server.process.pid), "GC.class_histogram"]).split()[-1])


@contextlib.contextmanager
def sessions(port: int, count: int, tls: ssl.SSLContext | None = None) -> Iterator[list[bulk.Session]]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor(32) as pool:
            opened = list(pool.map(lambda _: stack.enter_context(contextlib.closing(bulk.Session(port, tls))),
                                   range(count)))
        for session in opened:
            session.await_greeting()
        yield opened


def create(server: Server, pattern: bytes, numbers: range) -> None:
    parents = pattern[:pattern.rindex(b"/")] + b"%.0a"
    with sessions(server.port, 1) as (session,):
        session.run(bulk.batches(bulk.CREATE, parents, numbers[::1000]))
        session.run(bulk.batches(bulk.CREATE, pattern, numbers))


def restart(server: Server) -> float:
    """The seconds from starting a server that was killed until it serves."""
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
            session.run(bulk.batches(bulk.GET, NODES, range(999, count, 1000)))
        restarted = resident_bytes(server) if name == "rookery" else live_heap_bytes(server)
    return {"creating_mb": creating / 1e6, "created_mb": created / 1e6, "restarted_mb": restarted / 1e6,
            "restart_s": seconds}


def nanoseconds_each(server: Server, operation: bulk.Operation, nodes: int, requests: int) -> float:
    """Of processor time in all the server's threads, so that the client's speed hides nothing."""
    work = list(bulk.batches(operation, NODES, random.choices(range(nodes), k=requests)))
    with sessions(server.port, 1) as (session,):
        start = processor_seconds(server)
        session.run(work)
        return 1e9 * (processor_seconds(server) - start) / requests


def ten_million_nodes(rig: Rig, name: str) -> Figures:
    figures = {}
    with rig.serve(name, SETUP) as (server,):
        empty, count = resident_bytes(server), 0
        for label, wanted in ("1m", million(rig)), ("10m", 10 * million(rig)):
            create(server, NODES, range(count, wanted))
            count = wanted
            await_rest(server)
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
            if key == "missing":  # Their paths count against this bound.
                with (server.folder / "zoo.cfg").open("a") as settings:
                    settings.write("maxConnectionWatchBytes=268435456\n")
            restart(server)
            work = list(bulk.batches(operation, pattern, range(million(rig) // clients)))
            with sessions(server.port, clients) as watchers:
                before = settled_bytes(rig, server)
                for watcher in watchers:
                    watcher.run(work)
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
                    client.run(bulk.batches(bulk.WATCH_MISSING, NODES, [0]))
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
    Case("million-nodes", million_nodes, (
        Row(MEMORY, "MB as the last is created", SMALLER, "creating_mb"),
        Row(MEMORY, "MB three seconds later", SMALLER, "created_mb"),
        Row(MEMORY, "MB after a restart", SMALLER, "restarted_mb"),
        Row(MEMORY, "Seconds until it serves after SIGKILL", times(3), "restart_s"))),
    Case("ten-million-nodes", ten_million_nodes, (
        *growth("Bytes a node", "bytes", 1.1),
        *growth("Nanoseconds a random getData", "get", 2),
        *growth("Nanoseconds a random setData", "set", 2)), OURS),
    Case("million-watches", million_watches, (
        Row(FOOTPRINT, "A watch: one client on a million nodes", under("alone", 64), "alone"),
        Row(FOOTPRINT, "A watch: two clients on each node", under("pairs", 64), "pairs"),
        Row(FOOTPRINT, "A watch: five clients on each node", under("fives", 64), "fives"),
        Row(FOOTPRINT, "A watch: 1,000 clients on 1,000 nodes", under("crowds", 64), "crowds"),
        Row(FOOTPRINT, "A watch: one client on a million paths without a node", None, "missing")), OURS),
    Case("idle-connections", idle_connections, (
        Row(FOOTPRINT, "One of 10,000 idle connections", under("plain", 16_000), "plain"),
        Row(FOOTPRINT, "The same over TLS", under("tls", 16_000), "tls")), OURS),
]

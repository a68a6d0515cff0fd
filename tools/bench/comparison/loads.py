"""The cases in which `rookery bench` sends a new request as soon as a reply arrives."""

from .model import BENCH, Case, Row, Table, faster, table_of_rates
from .rig import ONE, THREE, TLS, Figures, Rig, Setup
from .servers import by_mode

PIPELINED = table_of_rates("pipelined", "Each operation, pipelined: 32x64")
ONE_AT_A_TIME = table_of_rates("one-at-a-time", "Each operation, one at a time: 1x1")
CONNECTIONS = table_of_rates("connections", "Connections and sessions")
VALUES = table_of_rates("values", "Values")
SHAPES = table_of_rates("shapes", "Deep and wide trees")
WATCHES = table_of_rates("watches", "Watches")
ENCRYPTED = table_of_rates("tls", "TLS")
THREE_MEMBERS = table_of_rates("ensemble", "Three members")

# The reads come first: ZooKeeper counts descendants by scanning a table that never shrinks once creates have grown it.
OPERATIONS = {
    "get": "getData",
    "exists": "exists",
    "children": "getChildren of 100",
    "children2": "getChildren2 of 100",
    "count": "getAllChildrenNumber of 100",
    "get-acl": "getACL",
    "multi-read": "multiRead of 10 getData",
    "add-watch": "addWatch and removeWatches",
    "sync": "sync",
    "mixed": "The mix",
    "set": "setData",
    "set-acl": "setACL",
    "multi": "multi of 10 setData",
    "create": "create",
    "sequential": "create, sequential",
    "ephemeral": "create2, ephemeral",
    "delete": "delete",
}
HIGHER_GOALS = {"get": 25, "set": 8, "create": 5, "mixed": 8}


def load(name: str, table: Table, title: str, arguments: str, ratio: float, setup: Setup = ONE, *,
         on_zookeeper: str = "", on_follower: bool = False, slow: bool = False) -> Case:
    """`arguments` are those of `rookery bench`. If `on_zookeeper` is given, it replaces them for ZooKeeper.

    In a `slow` case an answer can take a second, so the case is measured three times as long.
    """

    def run(rig: Rig, server: str) -> Figures:
        own = on_zookeeper if on_zookeeper and server == "zookeeper" else arguments
        with rig.ready(server, setup) as servers:
            return rig.bench([by_mode(servers)["follower"]] if on_follower else servers,
                             own.replace("MILLION", "10000" if rig.options.smoke else "1000000"),
                             rig.warmup(server, own.split()[0]), rig.options.seconds * (3 if slow else 1))

    return Case(name, BENCH, lambda rig, server: rig.median_of_rounds(lambda: run(rig, server)),
                (Row(table, title, faster(ratio)),))


def alone(workload: str, title: str) -> Case:
    nodes = " --nodes 20000" if workload == "delete" else ""
    name = "lone-writer" if workload == "set" else f"lone-{workload}"
    return load(name, ONE_AT_A_TIME, title, f"{workload} -c 1 -d 1{nodes}", 1)


def crowd(workload: str, connections: int, depth: int, name: str = "") -> Case:
    return load(name or f"{workload}-{connections}x{depth}", CONNECTIONS,
                f"{OPERATIONS[workload]}, {connections:,}x{depth}", f"{workload} -c {connections} -d {depth}", 2)


def sized(workload: str, size: str, value_bytes: int, connections: int, depth: int) -> Case:
    """Cases with large values keep fewer requests in flight, since 32x64 would fill the servers' memory."""
    name = f"{'lone-' if connections == 1 else ''}{workload}-{size.replace(' ', '').lower()}"
    return load(name, VALUES, f"{OPERATIONS[workload]}, {size}, {connections}x{depth}",
                f"{workload} -b {value_bytes} -c {connections} -d {depth}", 2 if value_bytes <= 4096 else 1)


SIZES = [("0 B", 0, 32, 64), ("4 KB", 4096, 32, 64), ("64 KB", 65_536, 32, 8), ("1 MB", 1_000_000, 8, 4),
         ("1 MB", 1_000_000, 1, 1)]


def both_ways(workload: str, title: str) -> list[Case]:
    return [load(workload, PIPELINED, title, workload, HIGHER_GOALS.get(workload, 2)), alone(workload, title)]


CASES = [
    *(case for workload, title in OPERATIONS.items() for case in both_ways(workload, title)),
    crowd("get", 1, 64),
    crowd("set", 1, 64),
    crowd("get", 200, 1, "waiting-get"),
    crowd("set", 200, 1),
    crowd("mixed", 200, 1),
    crowd("get", 1_000, 1),
    crowd("get", 10_000, 1),
    crowd("set", 10_000, 1),
    crowd("get", 10_000, 4),
    load("sessions", CONNECTIONS, "Session churn, 32 clients", "sessions", 1),
    load("lone-sessions", CONNECTIONS, "Session churn, one client", "sessions -c 1", 1),
    load("events", WATCHES, "Recursive, 1,000 watchers", "events -w 1000", 30, slow=True),
    load("events-10", WATCHES, "Recursive, 10 watchers", "events -w 10", 10),
    load("rereads", WATCHES, "One-shot with re-reads, 100 watchers", "rereads -w 100", 2),
    load("streams", WATCHES, "Streams beside recursive, 100 watchers", "stream-events -w 100", 2,
         on_zookeeper="events -w 100", slow=True),
    *(sized(workload, *size) for workload in ("get", "set") for size in SIZES),
    load("deep-get", SHAPES, "getData, 100 levels down", "get --levels 100", 2),
    load("deep-create", SHAPES, "create, 100 levels down", "create --levels 100", 2),
    load("wide-get", SHAPES, "getData among a million children", "get -n MILLION", 2),
    load("wide-create", SHAPES, "create beside a million children", "create -n MILLION", 2),
    load("wide-children", SHAPES, "getChildren of a million, 1x1", "children -n MILLION -c 1 -d 1", 1, slow=True),
]
TLS_CASES = [
    load("tls-get", ENCRYPTED, "getData, 32x64", "get", 2, TLS),
    load("tls-set", ENCRYPTED, "setData, 32x64", "set", 2, TLS),
    load("tls-waiting-get", ENCRYPTED, "getData, 200x1", "waiting-get", 2, TLS),
    load("tls-lone-get", ENCRYPTED, "getData, 1x1", "get -c 1 -d 1", 1, TLS),
    load("tls-get-64kb", ENCRYPTED, "getData, 64 KB, 32x8", "get -b 65536 -d 8", 1, TLS),
    load("tls-sessions", ENCRYPTED, "Session churn, 32 clients", "sessions", 1, TLS),
]
ENSEMBLE_CASES = [
    load("ensemble-mixed", THREE_MEMBERS, "The mix, 32x64", "mixed", 6, THREE),
    load("ensemble-create", THREE_MEMBERS, "create, 32x64", "create", 5, THREE),
    load("ensemble-sync", THREE_MEMBERS, "sync, 32x64", "sync", 2, THREE),
    load("ensemble-lone-writer", THREE_MEMBERS, "setData, 1x1, on a follower", "lone-writer", 1, THREE,
         on_follower=True),
]

"""The README's tables, which show a few cases in round numbers."""

from collections.abc import Callable

from .model import Outcome
from .report import markdown_table, number, ratio_text

# The cases of each table, with the title that a case has there in place of its own.
UNCHANGED_CLIENTS = {
    "java-async-get": "Pipelined reads",
    "java-async-set": "Pipelined writes",
    "curator-get": "50 clients that wait for each read",
    "curator-set": "50 clients that wait for each write",
    "curator-mutex": "50 clients that take turns with a mutex",
    "kazoo-get": "50 clients that wait for each read",
    "kazoo-set": "50 clients that wait for each write",
}
OWN_CLIENTS = {
    "get": "Pipelined reads",
    "set": "Pipelined writes",
    "events": "Events to 1,000 watchers",
    "ensemble-mixed": "Three members, mixed",
    "waiting-get": "200 clients that wait for each read",
    "lone-writer": "One client that waits for each write",
    "set-64kb": "Pipelined writes of 64 KB",
    "locks": "Hand-overs of a mutex with 800 waiters",
}
FAILOVER = {"curator-failover": ""}


def rate_cells(outcome: Outcome, title: str) -> dict[str, str]:
    ours, theirs = outcome.rookery, outcome.zookeeper
    cells = {"Client": outcome.case.client, "Load": title,
             "Rookery": f"{number(float(format(ours['rate'], '.3g')))} a second",
             "Times ZooKeeper": ratio_text(outcome.ratio() or 0)}
    if "processor_us" in ours:
        cells["Server's processor time"] = f"{ours['processor_us'] / theirs['processor_us']:.0%} of ZooKeeper's"
    return cells


def pause_cells(outcome: Outcome, _title: str) -> dict[str, str]:
    key = outcome.row.key
    return {"Client": outcome.case.client, "Load": outcome.row.title,
            "Pause on Rookery": f"{number(outcome.rookery[key])} ms",
            "Pause on ZooKeeper": f"{number(outcome.zookeeper[key])} ms"}


TABLES: dict[str, tuple[dict[str, str], Callable[[Outcome, str], dict[str, str]]]] = {
    "unchanged-clients": (UNCHANGED_CLIENTS, rate_cells),
    "unchanged-failover": (FAILOVER, pause_cells),
    "own-clients": (OWN_CLIENTS, rate_cells),
}


def tables(outcomes: list[Outcome]) -> dict[str, str]:
    """Returns each table by its name, if all of its cases have figures of both servers."""
    compared = [outcome for outcome in outcomes if outcome.ratio()]
    return {name: markdown_table([cells(outcome, title) for case, title in titles.items()
                                  for outcome in compared if outcome.case.name == case])
            for name, (titles, cells) in TABLES.items()
            if titles.keys() <= {outcome.case.name for outcome in compared}}

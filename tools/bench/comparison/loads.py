"""The cases that are a workload of `rookery bench`."""

import statistics

from .model import Case, Goal, Row, Table, faster, table_of_rates
from .rig import Figures, Rig, Setup
from .servers import by_mode

PIPELINED = table_of_rates("pipelined", "Pipelined, 32x64")
THREE_MEMBERS = table_of_rates("ensemble", "Three members")

# The members must not give each other up while they are stopped between cases.
ENSEMBLE = Setup(members=3, sync_limit=10_000)


def median_of(rounds: list[Figures]) -> Figures:
    return {key: statistics.median(figures[key] for figures in rounds) for key in rounds[0]}


def load(name: str, table: Table, title: str, arguments: str, goal: Goal, setup: Setup = Setup(),
         on_follower: bool = False) -> Case:
    def run(rig: Rig, server: str) -> Figures:
        with rig.ready(server, setup) as servers:
            return rig.bench([by_mode(servers)["follower"]] if on_follower else servers, arguments, rig.warmup(server))

    return Case(name, lambda rig, server: median_of([run(rig, server) for _ in range(rig.options.rounds or 1)]),
                (Row(table, title, goal),))


CASES = [
    load("get", PIPELINED, "get", "get", faster(25)),
    load("set", PIPELINED, "set", "set", faster(8)),
    load("create", PIPELINED, "create", "create", faster(5)),
    load("mixed", PIPELINED, "mixed", "mixed", faster(8)),
    load("events", PIPELINED, "events, 1,000 watchers", "events --watchers 1000", faster(30)),
    load("events-10", PIPELINED, "events, 10 watchers", "events --watchers 10", faster(10)),
    load("waiting-get", PIPELINED, "get, 200x1", "waiting-get", faster(2)),
    load("lone-writer", PIPELINED, "set, 1x1", "lone-writer", faster(1)),
    load("ensemble-mixed", THREE_MEMBERS, "mixed, 32x64", "mixed", faster(6), ENSEMBLE),
    load("ensemble-create", THREE_MEMBERS, "create, 32x64", "create", faster(5), ENSEMBLE),
    load("ensemble-lone-writer", THREE_MEMBERS, "set, 1x1, on a follower", "lone-writer", faster(1), ENSEMBLE, True),
]

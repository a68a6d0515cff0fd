"""What a case measures, and how it is judged and shown."""

from collections.abc import Callable
from dataclasses import dataclass

from .rig import Figures, Rig
from .servers import SERVERS


@dataclass(frozen=True)
class Goal:
    text: str
    ratio: float | None = None  # How many times better than ZooKeeper's the row's figure must be.
    also: Callable[[Figures, Figures], bool] = lambda zookeeper, rookery: True
    shortfall: str = ""  # Follows "missed" if only `also` fails.


def times(ratio: float) -> Goal:
    return Goal(f"{ratio:g}x", ratio)


def faster(ratio: float) -> Goal:
    """That many times ZooKeeper's rate, with a p99 no higher."""
    return Goal(f"{ratio:g}x", ratio, lambda zookeeper, rookery: rookery["p99_ms"] <= zookeeper["p99_ms"],
                " in p99")


@dataclass(frozen=True)
class Column:
    """A figure that a table gives for each server, besides the one that is compared."""

    key: str
    heading: str


@dataclass(frozen=True)
class Table:
    name: str  # Marks its place in docs/performance.md.
    title: str  # Heads its rows in the chart.
    unit: str = ""  # Empty if each row's title gives its own.
    more_is_better: bool = False
    columns: tuple[Column, ...] = ()
    rookery_alone: bool = False  # Its headings then name no server.


def table_of_rates(name: str, title: str) -> Table:
    return Table(name, title, "per s", more_is_better=True, columns=(Column("p99_ms", "p99, ms"),))


@dataclass(frozen=True)
class Row:
    table: Table
    title: str
    goal: Goal | None = None
    key: str = "rate"  # The figure that is compared. A server that lacks it gets an empty cell.


@dataclass(frozen=True)
class Case:
    """One measurement, which is run and saved as a whole."""

    name: str
    measure: Callable[[Rig, str], Figures]  # Given the name of a server.
    rows: tuple[Row, ...]
    servers: tuple[str, ...] = SERVERS


@dataclass(frozen=True)
class Outcome:
    """A row with the figures of its case. Those of a server that has not run, or has failed, are empty."""

    case: Case
    row: Row
    zookeeper: Figures
    rookery: Figures
    failed: frozenset[str]

    def ratio(self) -> float | None:
        """Above 1 where Rookery is better."""
        theirs, ours = self.zookeeper.get(self.row.key), self.rookery.get(self.row.key)
        if not theirs or not ours:
            return None
        return ours / theirs if self.row.table.more_is_better else theirs / ours

    def goal_met(self) -> bool | None:
        """Nothing if there is no goal, or too little to judge it by."""
        goal, ratio = self.row.goal, self.ratio()
        if goal is None:
            return None
        if "rookery" in self.failed:
            return False
        if not self.rookery or (goal.ratio is not None and ratio is None):
            return None
        return (ratio or 0) >= (goal.ratio or 0) and goal.also(self.zookeeper, self.rookery)

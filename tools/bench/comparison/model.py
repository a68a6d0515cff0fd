"""What a case measures, and how it is judged and shown."""

from collections.abc import Callable
from dataclasses import dataclass

from .rig import Figures, Rig
from .servers import SERVERS

# The clients that produce the load, as the reports name them.
BENCH = "`rookery bench`"
JAVA = "ZooKeeper's Java client"
CURATOR = "Curator"
KAZOO = "kazoo"
PYTHON = "Our Python client"
WRK = "wrk"


@dataclass(frozen=True)
class Goal:
    text: str
    ratio: float | None = None  # Rookery's figure must be this many times better than ZooKeeper's.
    also: Callable[[Figures, Figures], bool] = lambda zookeeper, rookery: True  # A further condition.
    shortfall: str = ""  # The report adds this to "missed" if the ratio is met and `also` is not.


def times(ratio: float) -> Goal:
    return Goal(f"{ratio:g}x", ratio)


def faster(ratio: float) -> Goal:
    """Rookery must reach `ratio` times ZooKeeper's rate, and its p99 must be no higher."""
    return Goal(f"{ratio:g}x", ratio, lambda zookeeper, rookery: rookery["p99_ms"] <= zookeeper["p99_ms"],
                " in p99")


@dataclass(frozen=True)
class Column:
    """A figure that a table gives for each server, besides the one that is compared."""

    key: str
    heading: str


@dataclass(frozen=True)
class Table:
    name: str  # Marks the table's place in docs/performance.md, and selects its cases on the command line.
    title: str  # The heading of the table in the report and in the chart.
    unit: str = ""  # It is empty if each row's title gives a unit.
    more_is_better: bool = False
    columns: tuple[Column, ...] = ()
    rookery_alone: bool = False  # Only Rookery is measured, so the column headings name no server.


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
    client: str
    measure: Callable[[Rig, str], Figures]  # The string is the name of a server.
    rows: tuple[Row, ...]
    servers: tuple[str, ...] = SERVERS
    is_profile: bool = False  # It shows where Rookery's time goes, and is left out of a run beside a baseline.


@dataclass(frozen=True)
class Outcome:
    """A row with the figures of its case. A server that has not run, or has failed, has no figures."""

    case: Case
    row: Row
    zookeeper: Figures
    rookery: Figures
    failed: frozenset[str]

    def ratio(self) -> float | None:
        """The ratio is above 1 where Rookery is better."""
        theirs, ours = self.zookeeper.get(self.row.key), self.rookery.get(self.row.key)
        if not theirs or not ours:
            return None
        return ours / theirs if self.row.table.more_is_better else theirs / ours

    def goal_met(self) -> bool | None:
        """Returns None if the row has no goal, or if the figures to judge it by are missing."""
        goal, ratio = self.row.goal, self.ratio()
        if goal is None:
            return None
        if "rookery" in self.failed:
            return False
        if not self.rookery or (goal.ratio is not None and ratio is None):
            return None
        return (ratio or 0) >= (goal.ratio or 0) and goal.also(self.zookeeper, self.rookery)

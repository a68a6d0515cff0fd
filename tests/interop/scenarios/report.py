"""The two servers' outcomes of a scenario, the verdict on them, and how both are printed."""

import dataclasses

from scenarios.catalogue import ON_PURPOSE, summary
from scenarios.measures import LONGEST_PING, MEASURES, USUAL, USUAL_WITH_BYSTANDERS, worse_in


@dataclasses.dataclass
class Comparison:
    """Each outcome is a dictionary of figures, or the text of a failure, or None if that server was not run."""

    name: str
    rookery: dict | str | None = None
    zookeeper: dict | str | None = None

    def failures(self):
        sides = {"Rookery": self.rookery, "ZooKeeper": self.zookeeper}
        return [f"{server} failed: {outcome}" for server, outcome in sides.items() if isinstance(outcome, str)]

    def figures(self):
        return [outcome if isinstance(outcome, dict) else {} for outcome in (self.rookery, self.zookeeper)]

    def worse(self):
        return worse_in(*self.figures())

    def better(self):
        return worse_in(*reversed(self.figures()))

    def beyond_bounds(self):
        ours, _ = self.figures()
        return [name for name, figure in ours.items() if MEASURES[name].is_beyond_bound(figure)]

    def has_bystanders(self):
        return LONGEST_PING.name in self.measured()

    def passes(self):
        if self.failures() or self.beyond_bounds():
            return False
        return set(self.worse()) <= ON_PURPOSE.get(self.name, set())

    def verdict(self):
        if self.failures():
            return "; ".join(self.failures())
        if self.beyond_bounds():
            return "BEYOND A BOUND"
        if not all(self.figures()):
            return "within bounds" if self.rookery and self.has_bystanders() else "not compared"
        if self.worse():
            return "worse, for safety" if self.passes() else "WORSE"
        return "better" if self.better() else "alike"

    def measured(self):
        return [name for name in MEASURES if any(name in figures for figures in self.figures())]

    def cells(self, name):
        return [MEASURES[name].show(figures[name]) if name in figures else "-" for figures in self.figures()]


def as_text(comparison):
    lines = [f"{comparison.name}: {summary(comparison.name)}", f"  {'':32}{'Rookery':>11}{'ZooKeeper':>12}"]
    for name in comparison.measured():
        ours, theirs = comparison.cells(name)
        remark = "  WORSE" if name in comparison.worse() else "  better" if name in comparison.better() else ""
        if name in comparison.beyond_bounds():
            remark = f"  BEYOND {MEASURES[name].show(MEASURES[name].bound)}"
        lines.append(f"  {name:32}{ours:>11}{theirs:>12}{remark}")
    return "\n".join([*lines, f"  Verdict: {comparison.verdict()}", ""])


def markdown_table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def table_of_figures(comparisons, measures):
    """The `measures` have a column each. Each cell has Rookery's figure and then ZooKeeper's."""
    usual = [measure.name for measure in measures]

    def cell(comparison, name):
        ours, theirs = comparison.cells(name)
        unit = f" {MEASURES[name].unit}"
        text = f"{ours.removesuffix(unit) if theirs.endswith(unit) else ours} / {theirs}"
        return f"**{text}**" if name in comparison.worse() + comparison.beyond_bounds() else text

    def row(comparison):
        others = [f"{name}: {cell(comparison, name)}" for name in comparison.measured() if name not in usual]
        return [f"`{comparison.name}`", *(cell(comparison, name) for name in usual), "; ".join(others)]

    return markdown_table(["Scenario", *usual, "Other"], map(row, comparisons))


def as_markdown(comparisons):
    """Returns a table of verdicts and a table of figures for the faults, and the same for the costly clients."""
    tables = []
    for has_bystanders, measures in (False, USUAL), (True, USUAL_WITH_BYSTANDERS):
        if chosen := [comparison for comparison in comparisons if comparison.has_bystanders() == has_bystanders]:
            verdicts = [[f"`{one.name}`", one.verdict(), summary(one.name)] for one in chosen]
            tables += [markdown_table(["Scenario", "Verdict", "Trouble"], verdicts), table_of_figures(chosen, measures)]
    return "\n\n".join(tables)

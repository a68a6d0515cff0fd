"""The two servers' outcomes of a scenario, the verdict on them, and how both are printed."""

import dataclasses

from scenarios.catalogue import ON_PURPOSE, summary
from scenarios.measures import MEASURES, USUAL, worse_in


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

    def passes(self):
        return not self.failures() and set(self.worse()) <= ON_PURPOSE.get(self.name, set())

    def verdict(self):
        if self.failures():
            return "; ".join(self.failures())
        if not all(self.figures()):
            return "not compared"
        if self.worse():
            return "worse, for safety" if self.passes() else "WORSE"
        return "better" if self.better() else "alike"

    def measured(self):
        return [name for name in MEASURES if any(name in figures for figures in self.figures())]

    def cells(self, name):
        return [MEASURES[name].show(figures[name]) if name in figures else "-" for figures in self.figures()]


def as_text(comparison):
    lines = [f"{comparison.name}: {summary(comparison.name)}", f"  {'':28}{'Rookery':>10}{'ZooKeeper':>11}"]
    for name in comparison.measured():
        ours, theirs = comparison.cells(name)
        remark = "  WORSE" if name in comparison.worse() else "  better" if name in comparison.better() else ""
        lines.append(f"  {name:28}{ours:>10}{theirs:>11}{remark}")
    return "\n".join([*lines, f"  Verdict: {comparison.verdict()}", ""])


def markdown_table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def as_markdown(comparisons):
    """Returns a table of verdicts and a table of figures. Each cell has Rookery's figure and then ZooKeeper's."""
    usual = [measure.name for measure in USUAL]

    def cell(comparison, name):
        text = " / ".join(comparison.cells(name)).replace(" s /", " /")
        return f"**{text}**" if name in comparison.worse() else text

    verdicts, figures = [], []
    for comparison in comparisons:
        title = f"`{comparison.name}`"
        others = [f"{name}: {cell(comparison, name)}" for name in comparison.measured() if name not in usual]
        verdicts.append([title, comparison.verdict(), summary(comparison.name)])
        figures.append([title, *(cell(comparison, name) for name in usual), "; ".join(others)])
    return (markdown_table(["Scenario", "Verdict", "Trouble"], verdicts) + "\n\n" +
            markdown_table(["Scenario", *usual, "Other"], figures))

"""Compares two Rookery programs, to find the cases in which the tested one is worse than the baseline."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from . import results
from .model import Case
from .report import markdown_table, number
from .rig import Figures, Rig, median_of

TOLERANCE = 0.1
# A case that looks this much worse runs again, up to EXTRA_ROUNDS times, so that noise alone seldom flags it.
SUSPICIOUS = 0.05
EXTRA_ROUNDS = 3


@dataclass(frozen=True)
class Difference:
    """The medians of one figure of a case."""

    case: str
    client: str
    figure: str
    rounds: int
    baseline: float
    tested: float
    loss: float  # The share of the baseline's figure by which the tested one is worse. It is negative for a gain.

    def is_flagged(self) -> bool:
        return self.loss > TOLERANCE


def differences(case: Case, baseline_runs: list[Figures], tested_runs: list[Figures]) -> list[Difference]:
    baseline, tested = median_of(baseline_runs), median_of(tested_runs)
    figures = [(row.key, f"{row.title}, {row.table.unit}" if row.table.unit else row.title, row.table.more_is_better)
               for row in case.rows]
    if "processor_us" in tested:  # Where the client limits the rate, only this figure shows a slower server.
        figures.append(("processor_us", "Processor time each, µs", False))
    # The baseline's figure is 0 only in a run that is too small to measure anything.
    return [Difference(case.name, case.client, title, len(tested_runs), baseline[key], tested[key],
                       (tested[key] / baseline[key] - 1) * (-1 if more_is_better else 1))
            for key, title, more_is_better in figures if baseline[key] > 0]


def compare(rig: Rig, case: Case, baseline: Path, rounds: int) -> list[Difference] | None:
    """Runs the case on both programs in each round. Returns None if a run fails."""
    programs = {"baseline": baseline, "tested": rig.options.binary}
    runs: dict[str, list[Figures]] = {name: [] for name in programs}
    for done in range(1, rounds + (0 if rig.options.smoke else EXTRA_ROUNDS) + 1):
        # The programs take turns to go first, so that a drift in the machine's speed favours neither.
        for name in sorted(programs, reverse=done % 2 == 0):
            rig.rookery = programs[name]
            figures = results.measure(rig, case, "rookery", name)
            if figures is None:
                return None
            runs[name].append(figures)
        found = differences(case, runs["baseline"], runs["tested"])
        if done >= rounds and all(difference.loss <= SUSPICIOUS for difference in found):
            break
    return found


def markdown(found: list[Difference]) -> str:
    return markdown_table([{
        "Case": f"`{one.case}`", "Client": one.client, "Load": one.figure, "Rounds": str(one.rounds),
        "Baseline": number(one.baseline), "Tested": number(one.tested),
        "Change": f"{abs(one.loss):.1%} {'worse' if one.loss > 0 else 'better'}",
        "Verdict": "**WORSE**" if one.is_flagged() else "ok"} for one in found])


def as_json(found: list[Difference]) -> str:
    return json.dumps([{**asdict(one), "flagged": one.is_flagged()} for one in found], indent=2)

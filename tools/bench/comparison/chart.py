"""Draws the ratios as an SVG chart in two columns. Each bar starts at 1x, and the scale is logarithmic."""

import math
from html import escape

from .model import Outcome
from .report import ratio_text

LINE = 16
TOP = 84
MARGIN = 16
LABELS = 232  # The width of the rows' titles.
PLOT = 200
COLUMN = LABELS + PLOT + 44
WIDTH = 2 * COLUMN + MARGIN

# The chart has its own background, since the theme of the page around it may differ from the browser's.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4; --met: #3d84d6; --missed: #d4570b }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --grid: #30363d; --met: #3f87d9; --missed: #f0883e }
}
text { font: 11px system-ui, sans-serif; fill: var(--ink); stroke: var(--paper); stroke-width: 3; paint-order: stroke }
.title { font-size: 15px; font-weight: 600 } .heading { font-weight: 600 } .faint { fill: var(--faint) }
.paper { fill: var(--paper) } .grid { stroke: var(--grid) } .even { stroke: var(--faint) }
.met { fill: var(--met) } .missed { fill: var(--missed) } .goal { stroke: var(--ink); stroke-width: 1.5 }
"""

Group = tuple[tuple[str, str], list[Outcome]]  # The rows that share a table's title and a client.


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" class="{style}"/>'


def bar(start: float, end: float, y: float, style: str) -> str:
    width = max(abs(end - start), 2)
    return f'<rect x="{min(start, end):.1f}" y="{y - 4}" width="{width:.1f}" height="8" class="{style}"/>'


def lines_of(groups: list[Group]) -> int:
    return sum(len(outcomes) + 3 for _, outcomes in groups)


def column(groups: list[Group], left: float, least: float, most: float) -> list[str]:
    def x_of(ratio: float) -> float:
        return left + LABELS + PLOT * math.log(ratio / least) / math.log(most / least)

    ticks = [ratio for ratio in (10.0 ** power for power in range(-3, 6)) if least <= ratio <= most]
    shapes = []
    y = TOP
    for (title, client), outcomes in groups:
        shapes.append(text(left, y, title, "heading"))
        y += LINE
        shapes.append(text(left, y, client.strip("`")))
        for tick in ticks:
            shapes.append(text(x_of(tick), y, f"{tick:g}x", "faint", "middle"))
            shapes.append(upright(x_of(tick), y + 8, y + 8 + LINE * len(outcomes), "even" if tick == 1 else "grid"))
        for outcome in outcomes:
            y += LINE
            ratio, missed = outcome.ratio() or 1, outcome.goal_met() is False
            goal = outcome.row.goal and outcome.row.goal.ratio
            shapes.append(text(left, y, outcome.row.title, "faint"))
            shapes.append(bar(x_of(1), x_of(ratio), y, "missed" if missed else "met"))
            if goal:
                shapes.append(upright(x_of(goal), y - 6, y + 6, "goal"))
            shapes.append(text(x_of(max(ratio, goal or 1)) + 5, y, ratio_text(ratio) + (", missed" if missed else "")))
        y += 2 * LINE
    return shapes


def grouped(outcomes: list[Outcome]) -> list[Group]:
    groups: dict[tuple[str, str], list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault((outcome.row.table.title, outcome.case.client), []).append(outcome)
    return list(groups.items())


def draw(outcomes: list[Outcome]) -> str:
    compared = [outcome for outcome in outcomes if outcome.ratio()]
    ratios = [outcome.ratio() or 1 for outcome in compared]
    least, most = min([0.8, *ratios]), max([100, *ratios])
    groups = grouped(compared)
    # The cut makes the taller column as short as it can be. In a tie, the left column gets more.
    cut = min(range(len(groups) + 1), key=lambda at: max(lines_of(groups[:at]), lines_of(groups[at:])) - at / 100)
    height = TOP + LINE * (max(lines_of(groups[:cut]), lines_of(groups[cut:])) - 1)
    title = "How many times better than ZooKeeper 3.9"
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{title}</title>", f"<style>{STYLE}</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="paper"/>',
        text(MARGIN, 24, title, "title"),
        bar(MARGIN, MARGIN + 18, 50, "met"), text(MARGIN + 24, 50, "Goal met"),
        bar(MARGIN + 96, MARGIN + 114, 50, "missed"), text(MARGIN + 120, 50, "Missed in ratio, p99 or processor time"),
        upright(MARGIN + 350, 44, 56, "goal"), text(MARGIN + 358, 50, "The goal"),
        *column(groups[:cut], MARGIN, least, most), *column(groups[cut:], MARGIN + COLUMN, least, most),
        "</svg>\n"])

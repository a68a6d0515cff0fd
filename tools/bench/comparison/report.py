"""Outcomes as Markdown tables."""

import json
import math
import re

from .model import Outcome, Table
from .servers import SERVERS, TITLES


def number(value: float) -> str:
    """Three digits, and more only before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def ratio_text(ratio: float) -> str:
    """Rounded down, so that a near miss does not look like its goal."""
    places = 2 if ratio < 3 else 1 if ratio < 30 else 0
    return f"{math.floor(ratio * 10 ** places) / 10 ** places:,.{places}f}"


def by_table(outcomes: list[Outcome]) -> dict[Table, list[Outcome]]:
    tables: dict[Table, list[Outcome]] = {}
    for outcome in outcomes:
        tables.setdefault(outcome.row.table, []).append(outcome)
    return tables


def verdict(outcome: Outcome) -> str:
    goal, met, ratio = outcome.row.goal, outcome.goal_met(), outcome.ratio()
    if goal is None or met is None:
        return goal.text if goal else ""
    if met:
        return f"{goal.text}: met"
    only_the_rest = goal.ratio is not None and ratio is not None and ratio >= goal.ratio
    return f"{goal.text}: **missed**{goal.shortfall if only_the_rest else ''}"


def cells_of(outcome: Outcome) -> dict[str, str]:
    """By heading."""
    row, ratio = outcome.row, outcome.ratio()
    figures = {"zookeeper": outcome.zookeeper, "rookery": outcome.rookery}

    def cell(server: str, key: str) -> str:
        if key in figures[server]:
            return number(figures[server][key])
        return "failed" if server in outcome.failed else ""

    def pair(key: str, heading: str, joint: str) -> dict[str, str]:
        if row.table.rookery_alone:
            return {heading: cell("rookery", key)}
        return {TITLES[server] + (heading and joint + heading): cell(server, key) for server in SERVERS}

    cells = {"Case": f"`{outcome.case.name}`", "Load": row.title}
    cells |= pair(row.key, row.table.unit, ", ")
    cells["Ratio"] = ratio_text(ratio) if ratio else ""
    for column in row.table.columns:
        cells |= pair(column.key, column.heading, "'s ")
    return cells | {"Goal": verdict(outcome)}


def markdown_table(outcomes: list[Outcome]) -> str:
    rows = [cells_of(outcome) for outcome in outcomes]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    rule = "".join("|---" if heading in ("Case", "Load", "Goal") else "|--:" for heading in headings)
    lines = [f"| {' | '.join(row[heading] for heading in headings)} |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", f"{rule}|", *lines])


def markdown(outcomes: list[Outcome]) -> str:
    return "\n\n".join(f"## {table.title}\n\n{markdown_table(rows)}" for table, rows in by_table(outcomes).items())


def with_tables(page: str, outcomes: list[Outcome]) -> str:
    """Puts each table below its mark, `<!-- table NAME -->`, in place of the one that is there, or else at the end."""
    for table, rows in by_table(outcomes).items():
        mark = f"<!-- table {table.name} -->\n"
        before, _, after = (page if mark in page else f"{page}\n## {table.title}\n\n{mark}").partition(mark)
        after = re.sub(r"\A\n(\|.*\n)+", "", after)
        page = f"{before}{mark}\n{markdown_table(rows)}\n{after}"
    return page


def as_json(outcomes: list[Outcome]) -> str:
    return json.dumps([{"workload": one.case.name, "zookeeper": one.zookeeper or None, "rookery": one.rookery or None,
                        "ratio": one.ratio(), "goal": one.row.goal and one.row.goal.ratio, "goal_met": one.goal_met()}
                       for one in outcomes], indent=2)

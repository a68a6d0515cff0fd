"""Outcomes as Markdown tables."""

import json
import math
import re

from .model import Outcome, Table
from .servers import SERVERS, TITLES

TEXT_COLUMNS = ("Case", "Client", "Load", "Goal", "Verdict")  # The others hold numbers, and are aligned right.


def number(value: float) -> str:
    """Gives three significant digits, but all digits before the decimal point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def ratio_text(ratio: float) -> str:
    """Rounds down, so that a ratio which just misses its goal does not seem to meet it."""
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
    ratio_is_met = goal.ratio is not None and ratio is not None and ratio >= goal.ratio
    return f"{goal.text}: **missed**{goal.shortfall if ratio_is_met else ''}"


def cells_of(outcome: Outcome) -> dict[str, str]:
    """Returns the cells of the outcome's row, by their headings."""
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

    cells = {"Case": f"`{outcome.case.name}`", "Client": outcome.case.client, "Load": row.title}
    cells |= pair(row.key, row.table.unit, ", ")
    cells["Ratio"] = ratio_text(ratio) if ratio else ""
    for column in row.table.columns:
        cells |= pair(column.key, column.heading, "'s ")
    return cells | {"Goal": verdict(outcome)}


def markdown_table(rows: list[dict[str, str]]) -> str:
    """Each row has its cells by their headings. A column whose cells are all empty is left out."""
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    rule = "".join("|---" if heading in TEXT_COLUMNS else "|--:" for heading in headings)
    lines = [f"| {' | '.join(row[heading] for heading in headings)} |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", f"{rule}|", *lines])


def tables(outcomes: list[Outcome]) -> dict[Table, str]:
    return {table: markdown_table([cells_of(row) for row in rows]) for table, rows in by_table(outcomes).items()}


def markdown(outcomes: list[Outcome]) -> str:
    return "\n\n".join(f"## {table.title}\n\n{text}" for table, text in tables(outcomes).items())


def with_table(page: str, name: str, table: str) -> str:
    """Replaces the table below the line `<!-- table NAME -->`. A page without that line gets it at its end."""
    mark = f"<!-- table {name} -->\n"
    before, _, after = (page if mark in page else f"{page}\n{mark}").partition(mark)
    after = re.sub(r"\A\n(\|.*\n)+", "", after)
    return f"{before}{mark}\n{table}\n{after}"


def as_json(outcomes: list[Outcome]) -> str:
    return json.dumps([{"workload": one.case.name, "client": one.case.client, "zookeeper": one.zookeeper or None,
                        "rookery": one.rookery or None, "ratio": one.ratio(),
                        "goal": one.row.goal and one.row.goal.ratio, "goal_met": one.goal_met()}
                       for one in outcomes], indent=2)

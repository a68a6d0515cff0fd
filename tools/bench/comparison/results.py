"""Runs cases, and keeps the figures of each in a file of JSON."""

import json
import os
import sys
import time
from pathlib import Path

from .model import Case, Outcome
from .rig import Figures, Rig


def run(rig: Rig, case: Case, servers: list[str], folder: Path) -> bool:
    """Whether it ran on all of `servers`. What is saved for another server stays."""
    results = read(case, folder)
    for server in servers:
        start = time.monotonic()
        try:
            results[server] = figures = case.measure(rig, server)
            summary = ", ".join(f"{key} {value:,.2f}" for key, value in figures.items())
        except Exception as error:  # Whatever ends one case, the others are still worth having.
            results[server], summary = None, f"failed: {type(error).__name__}: {error}"
        print(f"{case.name} on {server} ({time.monotonic() - start:.0f} s): {summary}", file=sys.stderr)
        os.sync()  # So that the next run does not wait for what this one wrote.
    (folder / f"{case.name}.json").write_text(json.dumps(results, indent=2) + "\n")
    return all(results[server] is not None for server in servers)


def read(case: Case, folder: Path) -> dict[str, Figures | None]:
    """By server; nothing stands for a failure."""
    file = folder / f"{case.name}.json"
    return dict(json.loads(file.read_text())) if file.exists() else {}


def outcomes(cases: list[Case], folder: Path) -> list[Outcome]:
    """Of those cases that have run."""
    saved = [(case, read(case, folder)) for case in cases]
    return [Outcome(case, row, results.get("zookeeper") or {}, results.get("rookery") or {},
                    frozenset(server for server, figures in results.items() if figures is None))
            for case, results in saved if results for row in case.rows]

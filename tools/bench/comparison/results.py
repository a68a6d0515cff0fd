"""Runs cases, and saves the figures of each case in a JSON file."""

import json
import os
import sys
import time
from pathlib import Path

from .model import Case, Outcome
from .rig import Figures, Rig


def measure(rig: Rig, case: Case, server: str, label: str) -> Figures | None:
    """Runs the case once, and logs the result under `label`. Returns None if the case fails."""
    start = time.monotonic()
    figures: Figures | None
    try:
        figures = case.measure(rig, server)
        summary = ", ".join(f"{key} {value:,.2f}" for key, value in figures.items())
    except Exception as error:  # Whatever ends one case, the other cases are still worth running.
        figures, summary = None, f"failed: {type(error).__name__}: {error}"
    print(f"{case.name} on {label} ({time.monotonic() - start:.1f} s): {summary}", file=sys.stderr)
    os.sync()  # Otherwise the next run would wait for the disk to take what this run wrote.
    return figures


def run(rig: Rig, case: Case, servers: list[str], folder: Path) -> bool:
    """Returns whether the case ran on all of `servers`. Figures that were saved for another server are kept."""
    results = read(case, folder) | {server: measure(rig, case, server, server) for server in servers}
    (folder / f"{case.name}.json").write_text(json.dumps(results, indent=2) + "\n")
    return all(results[server] is not None for server in servers)


def read(case: Case, folder: Path) -> dict[str, Figures | None]:
    """Returns the saved figures by the server's name. None stands for a failed run."""
    file = folder / f"{case.name}.json"
    return dict(json.loads(file.read_text())) if file.exists() else {}


def outcomes(cases: list[Case], folder: Path) -> list[Outcome]:
    """Returns an outcome for each row of those cases that have saved results."""
    saved = [(case, read(case, folder)) for case in cases]
    return [Outcome(case, row, results.get("zookeeper") or {}, results.get("rookery") or {},
                    frozenset(server for server, figures in results.items() if figures is None))
            for case, results in saved if results for row in case.rows]

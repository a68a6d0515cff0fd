"""tools/bench/compare: its verdicts, its page and chart, and a run in which a case fails."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest

from servers import ROOKERY, ROOT

pytestmark = pytest.mark.rookery_only


def compare(results, *arguments):
    return subprocess.run([ROOT / "tools/bench/compare", f"--results={results}", *arguments], capture_output=True,
                          text=True)


def test_the_page_and_the_chart_show_each_miss(tmp_path):
    theirs = {"rate": 1000, "p99_ms": 10}
    for case, ours in [("exists", {"rate": 2000, "p99_ms": 10}), ("sync", {"rate": 1999, "p99_ms": 1}),
                       ("multi", {"rate": 9000, "p99_ms": 11}), ("delete", None)]:
        (tmp_path / f"{case}.json").write_text(json.dumps({"zookeeper": theirs, "rookery": ours}))
    page = tmp_path / "page.md"
    page.write_text("Before\n\n<!-- table pipelined -->\n\n| old |\n|---|\n\nAfter\n")

    assert compare(tmp_path, "--no-run", f"--publish={page}").returncode == 0
    lines = page.read_text().splitlines()
    assert lines[:4] + lines[-2:] == ["Before", "", "<!-- table pipelined -->", "", "", "After"]
    assert lines[6:-2] == [
        "| `exists` | exists | 1,000 | 2,000 | 2.00 | 10 | 10 | 2x: met |",
        "| `sync` | sync | 1,000 | 1,999 | 1.99 | 10 | 1 | 2x: **missed** |",
        "| `multi` | multi of 10 setData | 1,000 | 9,000 | 9.0 | 10 | 11 | 2x: **missed** in p99 |",
        "| `delete` | delete | 1,000 | failed |  | 10 | failed | 2x: **missed** |"]
    assert {"2.00", "1.99, missed", "9.0, missed"} <= set(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the server and the load need a core each")
def test_a_case_that_fails_does_not_end_the_run(tmp_path):
    program = tmp_path / "rookery"
    program.write_text(f'#!/bin/sh\n[ "$2" != get ] && exec "{ROOKERY}" "$@"\n')
    program.chmod(0o755)
    result = compare(tmp_path, "get", "tls-sessions", "--smoke", "--only=rookery", f"--binary={program}",
                     f"--scratch={tmp_path}", "--json")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "compare: failed: get")
    failed, passed = json.loads(result.stdout)
    assert (failed["rookery"], failed["goal_met"]) == (None, False)
    assert "rate" in passed["rookery"]

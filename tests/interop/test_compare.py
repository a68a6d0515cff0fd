"""tools/bench/compare: its verdicts, pages and chart, its clients, a case that fails, and a baseline."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest

from servers import ROOKERY, ROOT

pytestmark = pytest.mark.rookery_only
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2,
                                     reason="the server and the load need a core each")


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
        "| `exists` | `rookery bench` | exists | 1,000 | 2,000 | 2.00 | 10 | 10 | 2x: met |",
        "| `sync` | `rookery bench` | sync | 1,000 | 1,999 | 1.99 | 10 | 1 | 2x: **missed** |",
        "| `multi` | `rookery bench` | multi of 10 setData | 1,000 | 9,000 | 9.0 | 10 | 11 | 2x: **missed** in p99 |",
        "| `delete` | `rookery bench` | delete | 1,000 | failed |  | 10 | failed | 2x: **missed** |"]
    assert {"2.00", "1.99, missed", "9.0, missed"} <= set(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())


@needs_two_cores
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


def test_the_headlines_name_their_clients_and_leave_other_tables_alone(tmp_path):
    pauses = {"zookeeper": {"follower_client_ms": 900, "leader_client_ms": 1200},
              "rookery": {"follower_client_ms": 7.25, "leader_client_ms": 1000}}
    (tmp_path / "curator-failover.json").write_text(json.dumps(pauses))
    rates = {"zookeeper": {"rate": 10_000, "processor_us": 20}, "rookery": {"rate": 12_345, "processor_us": 5}}
    # The table of our own clients needs more cases than `get`, so it must stay as it is.
    for case in ["get", "java-async-get", "java-async-set", "curator-get", "curator-set", "curator-mutex", "kazoo-get",
                 "kazoo-set"]:
        (tmp_path / f"{case}.json").write_text(json.dumps(rates))
    page = tmp_path / "README.md"
    page.write_text("".join(f"<!-- table {name} -->\n\n| old {name} |\n\n"
                            for name in ["unchanged-clients", "unchanged-failover", "own-clients"]))

    assert compare(tmp_path, "unchanged", "--no-run", f"--headlines={page}").returncode == 0
    lines = page.read_text().splitlines()
    assert [line for line in lines if "old" in line] == ["| old own-clients |"]
    assert "| kazoo | 50 clients that wait for each read | 12,300 a second | 1.23 | 25% of ZooKeeper's |" in lines
    assert "| Curator | A client of a surviving member | 7.25 ms | 900 ms |" in lines


def test_some_of_the_cases_do_not_replace_the_chart_of_all(tmp_path):
    (tmp_path / "get.json").write_text(json.dumps({"rookery": {"rate": 1, "p99_ms": 1}}))
    (tmp_path / "page.md").touch()
    (tmp_path / "page.svg").write_text("all cases")
    assert compare(tmp_path, "--no-run", f"--publish={tmp_path / 'page.md'}").returncode == 0
    assert (tmp_path / "page.svg").read_text() == "all cases"


@needs_two_cores
def test_unchanged_clients_and_the_python_client_give_figures(tmp_path):
    result = compare(tmp_path, "java-async-get", "kazoo-set", "curator-failover", "kill-leader", "million-nodes",
                     "--smoke", "--only=rookery", f"--binary={ROOKERY}", f"--scratch={tmp_path}", "--json")
    assert result.returncode == 0, result.stderr
    rows = {row["workload"]: row for row in json.loads(result.stdout)}
    assert {case: row["client"] for case, row in rows.items()} == {
        "java-async-get": "ZooKeeper's Java client", "kazoo-set": "kazoo", "curator-failover": "Curator",
        "kill-leader": "Our Python client", "million-nodes": "Our Python client"}
    for case in "java-async-get", "kazoo-set":
        figures = rows[case]["rookery"]
        assert 0 < figures["rate"] * figures["processor_us"] <= 1.1e6, "the server has one core"
    assert min(rows["curator-failover"]["rookery"].values()) > 0


@needs_two_cores
def test_the_quiet_clients_write_while_the_flood_runs(tmp_path):
    result = compare(tmp_path, "beside-listings", "--smoke", "--only=rookery", f"--binary={ROOKERY}",
                     f"--scratch={tmp_path}", "--json")
    assert result.returncode == 0, result.stderr
    [row] = json.loads(result.stdout)
    assert 0 < row["rookery"]["p50_ms"] <= row["rookery"]["p99_ms"]
    assert row["rookery"]["flood_rate"] > 100, "the quiet clients' own handshakes, creates and closes give under 50"


@needs_two_cores
def test_a_case_that_is_a_tenth_slower_than_the_baseline_is_flagged(tmp_path):
    """Both programs serve with the real one, and note their names. The load's rate depends on which came last."""
    served = tmp_path / "served"
    for name in "old", "new":
        (tmp_path / name).write_text(f"""#!/bin/sh
[ "$1" = serve ] && echo {name} >>"{served}" && exec "{ROOKERY}" "$@"
case $(tail -n 1 "{served}")-$2 in new-get) rate=890 ;; new-set) rate=960 ;; *) rate=1000 ;; esac
echo '{{"count": 1, "p50_ms": 1, "p99_ms": 1, "p999_ms": 1, "rate":' $rate '}}'
""")
        (tmp_path / name).chmod(0o755)
    result = compare(tmp_path, "get", "set", "sync", "--skip", "sync", f"--baseline={tmp_path / 'old'}",
                     f"--binary={tmp_path / 'new'}", f"--scratch={tmp_path}")
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == "compare: more than a tenth worse than the baseline: get"
    assert result.stdout.splitlines()[2:] == [
        "| `get` | `rookery bench` | getData, per s | 5 | 1,000 | 890 | 11.0% worse | **WORSE** |",
        "| `set` | `rookery bench` | setData, per s | 2 | 1,000 | 960 | 4.0% worse | ok |"]
    assert served.read_text().split()[:6] == ["old", "new", "new", "old", "old", "new"]

"""Runs Rookery and ZooKeeper through troubles.

The exit status is 1 if Rookery does worse or exceeds a bound, or if a run fails.
"""

import argparse
import ast
import dataclasses
import fnmatch
import json
import logging
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from scenarios import catalogue
from scenarios.report import Comparison, as_markdown, as_text
from scenarios.trial import Trial
from servers import Rookery, ZooKeeper

KINDS = {"rookery": Rookery, "zookeeper": ZooKeeper}


def assignment(text):
    """Splits NAME=VALUE. A value that reads as a Python literal, such as a number, becomes that."""
    name, value = text.split("=", 1)
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def parse_arguments(scenarios):
    parser = argparse.ArgumentParser(prog="tools/scenarios", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="NAME", help="scenarios to run, with * as a wildcard")
    parser.add_argument("--list", action="store_true", help="describe the scenarios, and run none")
    parser.add_argument("--only", choices=[*KINDS, "neither"], help="run only this server")
    parser.add_argument("--outcomes", type=Path, metavar="FILE",
                        help="save outcomes in this file, and take from it those of a server that is not run")
    parser.add_argument("--markdown", action="store_true", help="end with tables of all outcomes")
    parser.add_argument("--logs", type=Path, metavar="DIR", help="keep the members' logs in this folder")
    parser.add_argument("--with", dest="arguments", type=assignment, action="append", default=[], metavar="NAME=VALUE",
                        help="change a keyword argument of the scenarios, such as a size or a seed")
    parser.add_argument("--set", dest="keys", type=assignment, action="append", default=[], metavar="KEY=VALUE",
                        help="add a line to each member's zoo.cfg")
    options = parser.parse_args()
    for pattern in options.patterns:
        if not fnmatch.filter(scenarios, pattern):
            parser.error(f"no scenario is named {pattern}; --list shows them all")
    options.names = [name for name in scenarios
                     if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns or ["*"])]
    return options


def run(scenario, server, scratch, options):
    """Returns the figures, or the reason why there are none."""
    logs = options.logs
    folder = scratch / f"{scenario.__name__}-{server}"
    folder.mkdir()
    try:
        with Trial(KINDS[server], folder, scratch, options.keys) as trial:
            scenario(trial, **dict(options.arguments))
        return trial.outcome
    except Exception as failure:
        traceback.print_exc()
        return (str(failure) or type(failure).__name__).splitlines()[0]
    finally:
        for log in folder.glob("*/server.log") if logs else []:
            logs.mkdir(parents=True, exist_ok=True)
            shutil.copy(log, logs / f"{folder.name}-{log.parent.name}.log")
        shutil.rmtree(folder)


def compare(scenarios, options, scratch):
    saved = json.loads(options.outcomes.read_text()) if options.outcomes and options.outcomes.exists() else {}
    for name in options.names:
        comparison = Comparison(**saved.get(name, {"name": name}))
        for server in KINDS:
            if options.only in (None, server) and (server == "rookery" or name not in catalogue.ROOKERY_ONLY):
                setattr(comparison, server, run(scenarios[name], server, scratch, options))
        print(as_text(comparison), flush=True)
        if options.outcomes:
            saved[name] = dataclasses.asdict(comparison)
            options.outcomes.write_text(json.dumps(saved, indent=1))
        yield comparison


def main():
    scenarios = catalogue.load()
    options = parse_arguments(scenarios)
    if options.list:
        print("\n".join(f"{name:32}{catalogue.summary(name)}" for name in options.names))
        return 0

    logging.getLogger("kazoo").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM then ends the members too.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory(prefix="scenarios-") as scratch:
        comparisons = list(compare(scenarios, options, Path(scratch)))
    if options.markdown:
        print(as_markdown(comparisons))
    failed = [comparison.name for comparison in comparisons if not comparison.passes()]
    if failed:
        print(f"scenarios: worse than ZooKeeper, beyond a bound, or failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

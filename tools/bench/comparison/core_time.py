"""The core thread's processor time for each request, with and without I/O threads, and in the previous release."""

import dataclasses
import os
import subprocess
import time
import urllib.request
from pathlib import Path

from .model import BENCH, Case, Column, Goal, Row, Table
from .programs import background_load
from .rig import TLS, Figures, Rig, Setup
from .servers import ROOT, Server

CORE_TIME = Table("core-time", "The core thread's time for a request", "Three I/O threads, µs", rookery_alone=True,
                  columns=(Column("no_threads_us", "No I/O thread, µs"), Column("previous_us", "0.2.0, µs"),
                           Column("ceiling", "Ceiling with three, per s (derived)")))
A_FIFTH = Goal("1/5 of 0.2.0's", also=lambda _, ours: 5 * ours["threads_us"] <= ours["previous_us"])
CLIENTS = 300


def seconds_and_reads(server: Server) -> tuple[float, float]:
    """Both counters come from one answer, so they describe the same moment."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{server.http_port}/metrics") as answer:
        metrics = dict(line.rpartition(" ")[::2] for line in answer.read().decode().splitlines())
    return (float(metrics["rookery_loop_cpu_seconds_total"]),
            float(metrics['rookery_request_duration_seconds_count{kind="read"}']))


def microseconds_each(rig: Rig, setup: Setup) -> float:
    with rig.ready("rookery", setup) as [host], background_load(rig, host, "get -d 1", CLIENTS, rig.warmup("rookery")):
        seconds_before, reads_before = seconds_and_reads(host)
        time.sleep(rig.options.seconds)
        seconds_after, reads_after = seconds_and_reads(host)
    return 1e6 * (seconds_after - seconds_before) / (reads_after - reads_before)


def previous_release() -> Path:
    named = os.environ.get("ROOKERY_PREVIOUS_BIN")
    return Path(named or subprocess.check_output([ROOT / "tools/previous-release"], text=True).strip()).absolute()


def core_time(name: str, title: str, setup: Setup) -> Case:
    def run(rig: Rig) -> Figures:
        threads_us, no_threads_us = (
            microseconds_each(rig, dataclasses.replace(setup, settings=f"ioThreads={count}\n")) for count in (3, 0))
        with rig.serving_with(previous_release()):
            previous_us = microseconds_each(rig, setup)
        return {"threads_us": threads_us, "no_threads_us": no_threads_us, "previous_us": previous_us,
                "ceiling": round(1e6 / threads_us, -3)}

    return Case(name, BENCH, lambda rig, _: rig.median_of_rounds(lambda: run(rig)),
                (Row(CORE_TIME, title, A_FIFTH, "threads_us"),), ("rookery",), is_profile=True)


CASES = [
    core_time("core-time-plain", "getData, 300x1", Setup()),
    core_time("core-time-tls", "getData over TLS, 300x1", TLS),
]

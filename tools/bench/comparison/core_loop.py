"""Where the time of Rookery's core loop goes, from samples of its thread's stack."""

import collections
import re
import subprocess
import time

from .model import BENCH, Case, Column, Row, Table
from .rig import ONE, TLS, Figures, Rig, Setup
from .servers import ROOT

CORE_LOOP = Table("core-loop", "The core loop's time", "Sockets, %", rookery_alone=True, columns=(
    Column("tls", "TLS, %"), Column("rest", "The rest, %"), Column("busy", "The loop's share of the core, %")))
SAMPLES_A_SECOND = 1999
SETTLING_SECONDS = 1.5  # The load makes its nodes and connections in this time.
SOCKET_CALLS = re.compile(r"_sys_(send|recv|epoll_|accept)")
OPENSSL = re.compile(r"/lib(ssl|crypto)\.so")


def kind_of(stack: str) -> str:
    """Says what a sampled stack was doing. The first line of `stack` is its innermost frame."""
    if SOCKET_CALLS.search(stack):
        return "sockets"
    return "tls" if OPENSSL.search(stack.partition("\n")[0]) else "rest"


def profile(name: str, title: str, arguments: str, setup: Setup = ONE) -> Case:
    def measure(rig: Rig, server: str) -> Figures:
        subprocess.run([ROOT / "tools/setup", "bench"], check=True)
        seconds = rig.options.seconds
        with rig.ready(server, setup) as [host]:
            samples = host.folder / "perf.data"
            command = rig.bench_command([host], arguments, 0, SETTLING_SECONDS + seconds + 1)
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
                time.sleep(SETTLING_SECONDS)
                # The loop runs on the process's first thread.
                subprocess.run([*rig.load_core, "perf", "record", "--quiet", "--event=cpu-clock", "-g", "--no-buildid",
                                "--no-bpf-event", f"--freq={SAMPLES_A_SECOND}", f"--tid={host.process.pid}",
                                f"--output={samples}", "sleep", str(seconds)], check=True)
            if load.returncode != 0:
                raise ChildProcessError("the load failed")
            text = subprocess.check_output(["perf", "script", f"--input={samples}", "--fields=ip,sym,dso"], text=True)
        kinds = collections.Counter(kind_of(stack.strip()) for stack in text.split("\n\n") if stack.strip())
        if "[kernel.kallsyms]" not in text:
            raise PermissionError("perf does not see the kernel: run as root")
        shares = {kind: round(100 * kinds[kind] / kinds.total()) for kind in ("sockets", "tls", "rest")}
        return {**shares, "busy": round(100 * kinds.total() / (SAMPLES_A_SECOND * seconds))}

    return Case(name, BENCH, measure, (Row(CORE_LOOP, title, key="sockets"),), ("rookery",), is_profile=True)


CASES = [
    profile("loop-get", "getData, 32x64", "get"),
    profile("loop-waiting-get", "getData, 200x1", "waiting-get"),
    profile("loop-set", "setData, 32x64", "set"),
    profile("loop-events", "Events, 1,000 watchers", "events"),
    profile("loop-tls-get", "getData over TLS, 32x64", "get", TLS),
    profile("loop-tls-waiting-get", "getData over TLS, 200x1", "waiting-get", TLS),
]

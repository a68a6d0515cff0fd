"""Starts servers on one core and the load on another."""

import contextlib
import functools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .servers import ROOT, Server, by_mode, free_ports, make_key_store

Figures = dict[str, float]
KEY_STORE = "server.pem"
TLS_SETTINGS = f"""secureClientPortAddress=127.0.0.1
ssl.keyStore.location={KEY_STORE}
ssl.clientAuth=none
serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
"""


@dataclass(frozen=True)
class Options:
    binary: Path
    scratch: Path
    seconds: float = 1.5  # The time that each run measures.
    jvm_warmup: float = 20  # The seconds of load that a new ZooKeeper gets before its first case.
    rounds: int | None = None
    smoke: bool = False  # Every case runs on a small scale, which only shows that it works.

    @property
    def client_jvm_warmup(self) -> float:
        return self.jvm_warmup / 2


@dataclass(frozen=True)
class Setup:
    members: int = 1
    settings: str = ""  # More lines for zoo.cfg.
    sync_limit: int = 5
    tls: bool = False  # The load uses TLS. The plain port stays open too.
    zookeeper_http: bool = False


ONE = Setup(zookeeper_http=True)
TLS = Setup(tls=True)
# ZooKeeper's members are frozen between cases, and must not time out on each other meanwhile.
THREE = Setup(members=3, sync_limit=10_000)


def median_of(rounds: list[Figures]) -> Figures:
    return {key: statistics.median(figures[key] for figures in rounds) for key in rounds[0]}


class Rig:
    """Runs the servers and the loads of all cases."""

    def __init__(self, options: Options) -> None:
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < 2:
            sys.exit("compare: the server and the load need a core each, and there is only one")
        # Take the first two, because a core's second hardware thread is usually numbered far from its first.
        self.server_core, self.load_core = (["taskset", "--cpu-list", str(core)] for core in cores[:2])
        self.options = options
        self.rookery = options.binary  # The program that serves. The load generator is always `options.binary`.
        self.jvms = contextlib.ExitStack()
        self.warm: dict[Setup, list[Server]] = {}
        self.warm_workloads: set[str] = set()

    @contextlib.contextmanager
    def serve(self, name: str, setup: Setup = Setup()) -> Iterator[list[Server]]:
        """Runs a new server or ensemble on empty data directories."""
        command: list[str | Path] = [ROOT / "tools/zookeeper/server"]
        if name == "rookery":
            command = [self.rookery, "serve"]
        members = setup.members
        ports = free_ports(5 * members)
        settings = f"dataDir=data\nclientPortAddress=127.0.0.1\nmaxClientCnxns=0\n{setup.settings}"
        settings += "admin.serverAddress=127.0.0.1\n" + ("admin.enableServer=true\n" if setup.zookeeper_http else "")
        if members > 1:
            settings += f"tickTime=2000\ninitLimit=10\nsyncLimit={setup.sync_limit}\n"
            settings += "".join(f"server.{n + 1}=127.0.0.1:{ports.pop()}:{ports.pop()}\n" for n in range(members))
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="compare-", dir=self.options.scratch))
            servers = []
            for number in range(1, members + 1):
                folder, port, http_port, tls_port = Path(scratch, str(number)), ports.pop(), ports.pop(), ports.pop()
                (folder / "data").mkdir(parents=True)
                (folder / "data/myid").write_text(f"{number}\n")
                own = f"clientPort={port}\nadmin.serverPort={http_port}\n"
                if setup.tls:
                    make_key_store(folder / KEY_STORE)
                    own += f"secureClientPort={tls_port}\n{TLS_SETTINGS}"
                (folder / "zoo.cfg").write_text(settings + own)
                servers.append(Server([*self.server_core, *command], folder, port, http_port,
                                      tls_port if setup.tls else None))
                stack.callback(servers[-1].kill)
            with logs_on_failure(name, servers):
                by_mode(servers)
                yield servers

    @contextlib.contextmanager
    def ready(self, name: str, setup: Setup = ONE) -> Iterator[list[Server]]:
        """Yields a new Rookery, or a warm ZooKeeper, which is kept until a case asks for another setup.

        Between cases ZooKeeper is frozen with SIGSTOP, so that its background work takes none of Rookery's time.
        """
        os.sync()  # The disk must not still be busy with what the last server wrote or deleted.
        if name == "rookery":
            with self.serve(name, setup) as servers:
                yield servers
            return
        try:
            if setup not in self.warm:
                self.close()
                self.warm[setup] = self.jvms.enter_context(self.serve(name, setup))
                self.bench(self.warm[setup], "mixed", seconds=self.options.jvm_warmup)
            for server in self.warm[setup]:
                server.process.send_signal(signal.SIGCONT)
            with logs_on_failure(name, self.warm[setup]):
                yield self.warm[setup]
            for server in self.warm[setup]:
                server.process.send_signal(signal.SIGSTOP)
        except Exception:
            # What a failed case leaves behind must not slow the next one.
            self.close()
            raise

    @contextlib.contextmanager
    def serving_with(self, program: Path) -> Iterator[None]:
        """In this block, each new Rookery runs another program."""
        usual, self.rookery = self.rookery, program
        try:
            yield
        finally:
            self.rookery = usual

    def close(self) -> None:
        """Ends the warm ZooKeeper."""
        self.jvms.close()
        self.warm.clear()
        self.warm_workloads.clear()

    def warmup(self, name: str, workload: str = "") -> float:
        """The seconds for which a case runs before it is measured: longer if it gives the JIT compiler new work."""
        if name == "rookery":
            return self.options.jvm_warmup / 60
        is_new = workload not in self.warm_workloads
        self.warm_workloads.add(workload)
        return self.options.jvm_warmup / (6 if is_new else 20)

    def median_of_rounds(self, run: Callable[[], Figures]) -> Figures:
        return median_of([run() for _ in range(self.options.rounds or 1)])

    @functools.cached_property
    def classpath(self) -> str:
        """Compiles the Java programs in tools/bench, so that no measured JVM has to load and run the compiler."""
        jars = subprocess.check_output([ROOT / "tools/zookeeper/classpath"], text=True).strip()
        classes = self.options.scratch / "bench-classes"
        subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes,
                        *(ROOT / "tools/bench").glob("*.java")], check=True)
        return f"{jars}:{classes}"

    def java(self, program: str) -> list[str | Path]:
        """The command that runs one of the Java programs in tools/bench."""
        return ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", self.classpath, program]

    def bench_command(self, servers: list[Server], arguments: str, warmup: float, seconds: float) -> list[str | Path]:
        hosts = ",".join(f"127.0.0.1:{server.tls_port or server.port}" for server in servers)
        tls = [f"--trust-store={servers[0].folder / KEY_STORE}"] if servers[0].tls_port else []
        return [*self.load_core, self.options.binary, "bench", *arguments.split(), "--json", f"--server={hosts}",
                f"--seconds={seconds}", f"--warmup={warmup}", *tls]

    def bench(self, servers: list[Server], arguments: str, warmup: float = 0, seconds: float | None = None) -> Figures:
        """Runs `rookery bench`, and returns its figures."""
        command = self.bench_command(servers, arguments, warmup, seconds or self.options.seconds)
        report = json.loads(subprocess.check_output(command))
        if not report["count"] and not self.options.smoke:
            raise ChildProcessError("no answer came in the time that was measured")
        return {key: report[key] for key in ("rate", "p50_ms", "p99_ms", "p999_ms")}


@contextlib.contextmanager
def logs_on_failure(name: str, servers: list[Server]) -> Iterator[None]:
    try:
        yield
    except (ChildProcessError, subprocess.CalledProcessError):
        for server in servers:
            ending = (server.folder / "log").read_text(errors="replace").splitlines()[-10:]
            print(f"The log of {name} {server.folder.name} ends:", *ending, sep="\n  ", file=sys.stderr)
        raise

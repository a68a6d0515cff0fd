"""Load programs that run beside the benchmark while it takes measurements."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from client import four_letter_word, wait_until

from .rig import Rig
from .servers import START_SECONDS, Server

LONGEST_LOAD_SECONDS = 3600
SETTLING_SECONDS = 0.5  # The last handshakes end, and the pipelines fill, in this time.


class Program:
    """A program that answers each line on its input with a line on its output."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def ask(self, line: str = "") -> str:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise ChildProcessError("the load ended early")
        return answer

    def favour_jit_compiler(self) -> None:
        """Lowers the priority of a JVM's threads, except for those of its JIT compiler.

        On one core the compiler otherwise competes with a hundred client threads, and has not finished when the
        warm-up ends. The slow client would then hide the difference between the servers.
        """
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if "Compiler" not in (thread / "comm").read_text():
                    os.setpriority(os.PRIO_PROCESS, int(thread.name), 19)


@contextlib.contextmanager
def running(rig: Rig, command: Sequence[str | Path]) -> Iterator[Program]:
    """Runs the command on the load's core."""
    with subprocess.Popen([*rig.load_core, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        try:
            yield Program(process)
        finally:
            process.kill()


@dataclass(frozen=True)
class Counts:
    """The operations that a load has completed in some time, and what they have cost the server."""

    seconds: float
    operations: int
    processor_seconds: float
    messages_received: int
    messages_sent: int

    def since(self, earlier: "Counts") -> "Counts":
        return Counts(self.seconds - earlier.seconds, self.operations - earlier.operations,
                      self.processor_seconds - earlier.processor_seconds,
                      self.messages_received - earlier.messages_received, self.messages_sent - earlier.messages_sent)


def statistics_of(server: Server) -> dict[str, str]:
    return dict(line.partition(": ")[::2] for line in four_letter_word(server.port, "srvr").splitlines())


@contextlib.contextmanager
def background_load(rig: Rig, server: Server, workload: str, connections: int, warmup: float) -> Iterator[None]:
    """Runs `rookery bench` for as long as the block lasts. The block begins once the load is in full flow."""
    command = rig.bench_command([server], f"{workload} -c {connections}", 0, LONGEST_LOAD_SECONDS)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as load:
        try:
            # The load opens its connections once it has made its nodes. It has one more, for those nodes.
            wait_until(lambda: load.poll() is not None or int(statistics_of(server)["Connections"]) > connections,
                       "the load has connected")
            time.sleep(warmup + SETTLING_SECONDS)
            yield
            has_ended_early = load.poll() is not None
        finally:
            load.send_signal(signal.SIGINT)  # The load then deletes its nodes, which a warm ZooKeeper would keep.
            _, complaints = load.communicate()
    if has_ended_early:
        raise ChildProcessError(f"the load failed: {complaints}")


def count(load: Program, server: Server) -> Counts:
    operations, now, processor_seconds = int(load.ask()), time.monotonic(), server.processor_seconds()
    report = statistics_of(server)
    return Counts(now, operations, processor_seconds, int(report["Received"]), int(report["Sent"]))


def count_operations(rig: Rig, command: Sequence[str | Path], server: Server, warmup: float) -> Counts:
    """Warms up and then measures a load whose answer to each line is the number of its operations so far."""
    with running(rig, command) as load:
        load.ask()  # The first answer comes when all clients are connected.
        if command[0] == "java" and not rig.options.smoke:
            load.favour_jit_compiler()
        time.sleep(warmup)
        first = count(load, server)
        while True:
            time.sleep(2 * rig.options.seconds)
            counts = count(load, server).since(first)
            if counts.operations:
                return counts
            if counts.seconds > START_SECONDS:
                raise ChildProcessError("the load completes no operation")

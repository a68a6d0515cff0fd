"""The pause in writes when an ensemble loses its leader."""

import contextlib
import os
import signal
import socket
import statistics
import struct
import time

from .model import Case, Column, Goal, Row, Table
from .rig import Figures, Rig, Setup
from .servers import START_SECONDS, Server, by_mode

FAILOVER = Table("failover", "Pause in writes", "ms", columns=(Column("dropped", "dropped connections"),))
ROUNDS = 3


class Writer:
    """Sets the root's data through one member. It reconnects without a stock client's back-off, which is no server's
    fault."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.session = struct.pack(">qi16s", 0, 16, b"")
        self.connection: socket.socket | None = None
        self.connections = 0

    def ask(self, connection: socket.socket, request: bytes) -> bytes:
        connection.sendall(struct.pack(">i", len(request)) + request)
        if len(length := connection.recv(4, socket.MSG_WAITALL)) < 4:
            raise ConnectionResetError
        with connection.makefile("rb") as reply:
            return reply.read(int.from_bytes(length, "big"))

    def try_to_write(self) -> None:
        if self.connection is None:
            self.connection = socket.create_connection(("127.0.0.1", self.port), timeout=START_SECONDS)
            self.session = self.ask(self.connection, struct.pack(">iqi", 0, 0, 40_000) + self.session)[8:36]
            self.connections += 1
        set_data = struct.pack(">iii1sii", 1, 5, 1, b"/", 0, -1)
        if error := struct.unpack_from(">iqi", self.ask(self.connection, set_data))[2]:
            raise ChildProcessError(f"a write failed with error {error}")

    def write(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError):
                return self.try_to_write()
            self.close()
            time.sleep(0.005)
        raise ChildProcessError("the survivors take no write")

    def close(self) -> None:
        if self.connection is not None:
            self.connection.close()
        self.connection = None


def fail_over(servers: list[Server], fault: signal.Signals) -> tuple[float, int]:
    """The milliseconds from the fault to the next write through a follower, and the connections lost meanwhile."""
    modes = by_mode(servers)
    leader = modes["leader"]
    with contextlib.closing(Writer(modes["follower"].port)) as writer:
        for _ in range(200):
            writer.write()
        connections = writer.connections
        start = time.monotonic()
        leader.process.send_signal(fault)
        os.waitid(os.P_PID, leader.process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        writer.write()
        pause = time.monotonic() - start
    leader.kill()
    leader.launch()
    return 1000 * pause, writer.connections - connections


def failover(name: str, fault: signal.Signals, ratio: float) -> Case:
    def measure(rig: Rig, server: str) -> Figures:
        with rig.serve(server, Setup(members=3)) as servers:
            rounds = [fail_over(servers, fault) for _ in range(rig.options.rounds or ROUNDS)]
        pauses, dropped = zip(*rounds)
        return {"pause_ms": statistics.median(pauses), "dropped": sum(dropped)}

    goal = Goal(f"{ratio:g}x, none dropped", ratio, lambda zookeeper, rookery: rookery["dropped"] == 0)
    return Case(name, measure, (Row(FAILOVER, f"{fault.name} of the leader", goal, "pause_ms"),))


CASES = [failover("kill-leader", signal.SIGKILL, 10), failover("freeze-leader", signal.SIGSTOP, 3)]

"""The pause in writes when an ensemble loses its leader."""

import contextlib
import os
import signal
import statistics
import time

import wire
from client import Client, Connection

from .model import CURATOR, PYTHON, Case, Column, Goal, Row, Table, times
from .programs import Program, running
from .rig import Figures, Rig, Setup, median_of
from .servers import START_SECONDS, Server, by_mode

FAILOVER = Table("failover", "Pause in writes", "ms", columns=(Column("dropped", "dropped connections"),))
CURATOR_FAILOVER = Table("unchanged-failover", "Pause when the leader is killed", "ms")
ROUNDS = 3
CURATOR_ROUNDS = 5  # The Java client waits a random time before it reconnects, so its pauses vary more.


class Writer:
    """Sets the root's data through one member. It reconnects at once, so its pause is the server's alone."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.client: Client | None = None
        self.session: dict[str, object] = {}  # The handshake's arguments that resume the session.
        self.connections = 0

    def connect(self) -> Client:
        connection = Connection(self.port, patience=START_SECONDS)
        try:
            client = Client(connection, timeout=40_000, **self.session)
        except OSError:
            connection.drop()
            raise
        self.session = {"session": client.session, "password": client.password}
        self.connections += 1
        return client

    def write(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError):
                self.client = self.client or self.connect()
                self.client.ok(wire.set_data("/"))
                return
            self.close()
            time.sleep(0.005)
        raise ChildProcessError("the surviving members take no write")

    def close(self) -> None:
        if self.client:
            self.client.drop()
        self.client = None


def fail_over(servers: list[Server], fault: signal.Signals) -> tuple[float, int]:
    """Returns the milliseconds from the fault to the next write through a follower, and the connections lost."""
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
    return Case(name, PYTHON, measure, (Row(FAILOVER, f"{fault.name} of the leader", goal, "pause_ms"),))


def kill_leader_under_curator(curator: Program, servers: list[Server], warmup: float) -> Figures:
    """Runs one round of CuratorFailover.java, which describes the three lines that it is sent."""
    modes = by_mode(servers)
    leader = modes["leader"]
    curator.ask(f"{leader.port} {modes['follower'].port}")
    time.sleep(warmup)
    curator.ask()
    leader.kill()
    on_leader, on_follower = map(float, curator.ask().split())
    leader.launch()
    return {"leader_client_ms": on_leader, "follower_client_ms": on_follower}


def curator_failover(rig: Rig, server: str) -> Figures:
    program = rig.java("CuratorFailover")
    # Before the first kill all JVMs are new, and before each later kill only the member that was restarted.
    first_warmup = rig.options.client_jvm_warmup
    warmups = [first_warmup] + [first_warmup / 5] * ((rig.options.rounds or CURATOR_ROUNDS) - 1)
    with rig.serve(server, Setup(members=3)) as servers:
        with running(rig, [*program, ",".join(member.address for member in servers)]) as curator:
            return median_of([kill_leader_under_curator(curator, servers, warmup) for warmup in warmups])


CASES = [
    failover("kill-leader", signal.SIGKILL, 10),
    failover("freeze-leader", signal.SIGSTOP, 3),
    Case("curator-failover", CURATOR, curator_failover, (
        Row(CURATOR_FAILOVER, "A client of a surviving member", times(1), "follower_client_ms"),
        # This pause is mostly the random wait of the client library, so neither server can be expected to win.
        Row(CURATOR_FAILOVER, "A client of the killed leader", None, "leader_client_ms"))),
]

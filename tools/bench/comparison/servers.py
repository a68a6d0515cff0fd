"""Rookery and ZooKeeper as processes on scratch folders."""

import contextlib
import ctypes
import random
import re
import socket
import subprocess
import time
from pathlib import Path

from client import four_letter_word

ROOT = Path(__file__).resolve().parents[3]
SERVERS = ("zookeeper", "rookery")
TITLES = {"zookeeper": "ZooKeeper", "rookery": "Rookery"}
START_SECONDS = 60


def make_key_store(file: Path) -> None:
    """Writes a key and a self-signed certificate for 127.0.0.1."""
    file.write_bytes(subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout - -subj /CN=compare "
        "-addext subjectAltName=IP:127.0.0.1".split(), check=True, capture_output=True).stdout)


def free_ports(count: int) -> list[int]:
    """The ports are below the ephemeral range, so that no outgoing connection takes one while its server restarts."""
    ports: list[int] = []
    while len(ports) < count:
        port = random.randrange(20_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports += [] if port in ports else [port]
    return ports


class Server:
    """A server process, which reads the zoo.cfg in its folder."""

    def __init__(self, command: list[str | Path], folder: Path, port: int, http_port: int,
                 tls_port: int | None) -> None:
        self.command, self.folder = command, folder
        self.port, self.http_port, self.tls_port = port, http_port, tls_port
        self.address = f"127.0.0.1:{port}"
        self.launch()

    def launch(self) -> None:
        with (self.folder / "log").open("ab") as output:
            # The server gets its own process session, so that Ctrl-C does not end it while the load still runs.
            self.process = subprocess.Popen([*self.command, "zoo.cfg"], cwd=self.folder, stdout=output, stderr=output,
                                            start_new_session=True)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def mode(self) -> str:
        """Returns the mode that `srvr` reports, or an empty string if the server does not serve."""
        with contextlib.suppress(OSError):
            found = re.search(r"Mode: (\w+)", four_letter_word(self.port, "srvr", patience=2))
            return found[1] if found else ""
        return ""

    def processor_seconds(self) -> float:
        """The processor time of all the server's threads so far. /proc would give it only in steps of 10 ms."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)) != 0:
            raise ChildProcessError("a server has ended")
        return time.clock_gettime(clock.value)


def by_mode(servers: list[Server]) -> dict[str, Server]:
    """Waits until all servers serve, and returns one server for each mode, such as "leader" and "follower"."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        modes = {server.mode(): server for server in servers}
        if "" not in modes and set(modes) != {"follower"}:
            return modes
        if any(server.process.poll() is not None for server in servers) or time.monotonic() > deadline:
            raise ChildProcessError("a server did not start")
        time.sleep(0.05)

"""Rookery and ZooKeeper as processes on scratch folders."""

import contextlib
import random
import re
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SERVERS = ("zookeeper", "rookery")
TITLES = {"zookeeper": "ZooKeeper", "rookery": "Rookery"}
START_SECONDS = 60


def make_key_store(file: Path) -> None:
    """A key, and a certificate for 127.0.0.1 that is its own authority."""
    file.write_bytes(subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout - -subj /CN=compare "
        "-addext subjectAltName=IP:127.0.0.1".split(), check=True, capture_output=True).stdout)


def free_ports(count: int) -> list[int]:
    """Below the ephemeral range, so that no outgoing connection takes one while its member restarts."""
    ports: list[int] = []
    while len(ports) < count:
        port = random.randrange(20_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports += [] if port in ports else [port]
    return ports


class Server:
    """A process on the zoo.cfg in its folder."""

    def __init__(self, command: list[str | Path], folder: Path, port: int, http_port: int,
                 tls_port: int | None) -> None:
        self.command, self.folder = command, folder
        self.port, self.http_port, self.tls_port = port, http_port, tls_port
        self.launch()

    def launch(self) -> None:
        with (self.folder / "log").open("ab") as output:
            # In a session of its own, Ctrl-C does not take it away from under the load.
            self.process = subprocess.Popen([*self.command, "zoo.cfg"], cwd=self.folder, stdout=output, stderr=output,
                                            start_new_session=True)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def mode(self) -> str:
        """Empty unless it serves."""
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=2) as connection:
            connection.sendall(b"srvr")
            if found := re.search(rb"Mode: (\w+)", connection.makefile("rb").read()):
                return found[1].decode()
        return ""


def by_mode(servers: list[Server]) -> dict[str, Server]:
    """Waits until all serve."""
    deadline = time.monotonic() + START_SECONDS
    while "" in (modes := {server.mode(): server for server in servers}) or set(modes) == {"follower"}:
        if any(server.process.poll() is not None for server in servers) or time.monotonic() > deadline:
            raise ChildProcessError("a server did not start")
        time.sleep(0.05)
    return modes

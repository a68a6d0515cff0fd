"""Rookery and ZooKeeper as child processes, each on a free loopback port with a zoo.cfg in a scratch folder."""

import contextlib
import os
import random
import re
import socket
import subprocess
from pathlib import Path

import wire
from client import PATIENCE, Client, Connection, four_letter_word, wait_until

ROOT = Path(__file__).resolve().parents[2]
ROOKERY = Path(os.environ.get("ROOKERY_BIN", ROOT / "build/release/bin/rookery")).resolve()
# The program that serves may be another than the one whose commands the tests run.
SERVING = Path(os.environ.get("ROOKERY_SERVER_BIN", ROOKERY)).resolve()
SUPER = "super:secret"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
RESERVED = []


def free_port():
    """Returns a port below the ephemeral range, so that no outgoing connection takes it while its server restarts.

    The last 64 ports stay bound to sockets with SO_REUSEADDR. Another search for a free port then passes them over,
    but a server, which sets that option too, can still listen on them.
    """
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            RESERVED.append(probe.dup())
            if len(RESERVED) > 64:
                RESERVED.pop(0).close()
            return port
    raise OSError("found no free port")


class Server:
    """`keys` holds the server's zoo.cfg, which each launch writes again. A key whose value is None is left out."""

    def __init__(self, folder, keys=()):
        folder.mkdir(parents=True)
        self.folder = folder
        self.data = folder / "data"
        self.port = free_port()
        self.keys = {
            "dataDir": self.data, "clientPort": self.port, "clientPortAddress": "127.0.0.1", "tickTime": 100,
            "maxSessionTimeout": 120_000, "maxClientCnxns": 0, "extendedTypesEnabled": "true",
            "admin.enableServer": "false", "4lw.commands.whitelist": "*",
            "DigestAuthenticationProvider.superDigest": wire.digest(SUPER), **dict(keys)}
        self.process = None
        self.connections = []
        self.variables = {}  # Added to the environment of each launch.

    def write_config(self):
        config = self.folder / "zoo.cfg"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.keys.items() if value is not None))
        return config

    def preload(self, library, **variables):
        """From the next launch on, the process preloads this library, and has these environment variables."""
        self.variables.update(variables, LD_PRELOAD=f"{self.variables.get('LD_PRELOAD', '')} {library}".strip())

    def launch(self, wrapper=()):
        """Starts the process, through a wrapper such as prlimit if given, and does not wait."""
        config = self.write_config()
        environment = {**os.environ, **self.environment(), **self.variables}
        with open(self.folder / "stderr", "wb") as log:
            self.process = subprocess.Popen([*wrapper, *self.command(), config], cwd=self.folder, stderr=log,
                                            stdin=subprocess.DEVNULL, env=environment)

    def start(self, wrapper=()):
        self.launch(wrapper)
        wait_until(self.is_serving, "the server serves")
        return self

    def refusal(self):
        """Starts a server that must refuse to run, and returns its log. It must exit with a status, and not crash."""
        self.launch()
        assert self.process.wait(PATIENCE) > 0, self.log()
        return self.log()

    def is_serving(self):
        assert self.process.poll() is None, f"the server ended with status {self.process.returncode}:\n{self.log()}"
        with contextlib.suppress(ConnectionError, TimeoutError):  # A starting ZooKeeper may never answer.
            return "Mode: " in self.word("srvr", patience=2)

    def stop(self):
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, how="stop"):
        {"stop": self.stop, "kill": self.kill}[how]()
        self.start()

    def move_to(self, port):
        """Restarts on another port, out of reach of the clients that know the old one."""
        self.port = self.keys["clientPort"] = port
        self.restart()

    def discard(self):
        for connection in self.connections:
            connection.drop()
        if self.process:
            self.kill()
            print(self.log()[-4000:])  # pytest shows it with a failure.

    def log(self):
        return (self.folder / "stderr").read_text(errors="replace")

    def peak_resident_bytes(self):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])

    def is_sanitized(self):
        """A sanitizer's own memory makes the resident size meaningless."""
        return re.search(r"lib[at]san", Path(f"/proc/{self.process.pid}/maps").read_text()) is not None

    def open(self, **options):
        self.connections.append(Connection(self.port, **options))
        return self.connections[-1]

    def connect(self, *logins, **handshake):
        client = Client(self.open(), **handshake)
        for login in logins:
            client.ok(wire.auth(login))
        return client

    def resume(self, client, *logins, **handshake):
        return self.connect(*logins, **{"timeout": client.timeout, "session": client.session,
                                        "password": client.password, "last_zxid": client.last_zxid, **handshake})

    def word(self, word, patience=PATIENCE):
        return four_letter_word(self.port, word, patience)

    def metric(self, name):
        return int(re.search(rf"^zk_{name}\t(\d+)$", self.word("mntr"), re.MULTILINE)[1])


class Rookery(Server):
    def command(self):
        return [SERVING, "serve"]

    def environment(self):
        return {}


class ZooKeeper(Server):
    def command(self):
        return [ROOT / "tools/zookeeper/server"]

    def environment(self):
        # These keys must go into JVM options. ZooKeeper reads the first two only there, and tools/zookeeper/server
        # sets the last two there too.
        names = {"jute.maxbuffer": "", "znode.container.checkIntervalMs": "", "extendedTypesEnabled": "zookeeper.",
                 "4lw.commands.whitelist": "zookeeper."}
        options = [f"-D{prefix}{key}={self.keys[key]}" for key, prefix in names.items() if self.keys.get(key)]
        return {"JVMFLAGS": " ".join([*QUICK_JVM, "-Dfile.encoding=UTF-8", *(o.replace(" ", "") for o in options)])}

"""Which threads a server has, and that what may block happens on none of those that serve clients."""

import fcntl
import os
import select
import socket
import ssl
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

import wire
from authorities import Authority
from client import PATIENCE, Client, Connection, wait_until
from servers import Server, free_port

pytestmark = pytest.mark.rookery_only

NewServer = Callable[..., Server]


def threads_of(server: Server, prefix: str) -> list[Path]:
    tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text().startswith(prefix)]


class TlsServer:
    def __init__(self, new_server: NewServer, folder: Path, io_threads: int) -> None:
        authority = Authority(folder)
        self.key_store = authority.issue("server", "/CN=server")
        self.port = free_port()
        self.server = new_server({"ioThreads": io_threads, "secureClientPort": self.port, "ssl.clientAuth": "none",
                                  "secureClientPortAddress": "127.0.0.1", "ssl.keyStore.location": self.key_store})
        self.server.start()
        self.context = ssl.create_default_context(cafile=authority.root)
        self.context.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def connect(self) -> Client:
        self.server.connections.append(Connection(self.port, tls=self.context))
        return Client(self.server.connections[-1])


def test_one_processor_gets_no_io_threads(new_server: NewServer) -> None:
    processor = str(min(os.sched_getaffinity(0)))
    by_default = new_server({"ioThreads": None}).start(["taskset", "--cpu-list", processor])
    assert threads_of(by_default, "io-") == []
    chosen = new_server({"ioThreads": 3}).start(["taskset", "--cpu-list", processor])
    wait_until(lambda: len(threads_of(chosen, "io-")) == 3, "the threads have their names")
    clients = [chosen.connect() for _ in range(6)]
    assert chosen.stop() == 0
    assert [client.connection.read_to_end() for client in clients] == [b""] * 6


@pytest.mark.parametrize("io_threads", [0, 2])
def test_handshakes_that_wait_for_the_disk_hold_up_no_client(new_server: NewServer, tmp_path: Path,
                                                             io_threads: int) -> None:
    tls = TlsServer(new_server, tmp_path, io_threads)
    established = tls.connect()
    [thread, *_] = threads_of(tls.server, "handshake-")
    own_priority = os.getpriority(os.PRIO_PROCESS, tls.server.process.pid)
    wait_until(lambda: os.getpriority(os.PRIO_PROCESS, int(thread.name)) == min(own_priority + 5, 19), "it gives way")

    # Opening a file blocks while another process holds a lease on it. The change of its mode makes it count as renewed.
    holder = subprocess.Popen(["/usr/bin/python3", "-c", f"""
import fcntl, signal, sys
signal.signal(signal.SIGIO, lambda *_: print("opened", flush=True))
store = open({str(tls.key_store)!r})
fcntl.fcntl(store, fcntl.F_SETLEASE, fcntl.F_WRLCK)
print("held", flush=True)
sys.stdin.read()"""], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with holder, socket.create_connection(("127.0.0.1", tls.port), PATIENCE) as plain:
        assert holder.stdin and holder.stdout and holder.stdout.readline() == "held\n"
        tls.key_store.chmod(0o640)
        with tls.context.wrap_socket(plain, server_hostname="127.0.0.1", do_handshake_on_connect=False) as newcomer:
            newcomer.setblocking(False)
            with pytest.raises(ssl.SSLWantReadError):
                newcomer.do_handshake()
            assert holder.stdout.readline() == "opened\n"
            established.ok(wire.create("/a"))
            tls.server.connect().ok(wire.create("/b"))
            assert select.select([newcomer], [], [], 0)[0] == []
            holder.stdin.close()
            newcomer.settimeout(PATIENCE)
            newcomer.do_handshake()


def test_silent_connections_hold_up_no_handshake(new_server: NewServer, tmp_path: Path) -> None:
    tls = TlsServer(new_server, tmp_path, io_threads=1)
    for number in range(100):
        tls.server.connections.append(Connection(tls.port))
        tls.server.connections[-1].write(b"\x16\x03\x01\x02\x00"[:number % 6])
    data = bytes(range(256)) * 3_000
    client = tls.connect()
    client.ok(wire.create("/a", data))
    assert client.ok(wire.get_data("/a"))[0] == data


def test_a_log_that_nobody_reads_holds_up_no_client(new_server: NewServer) -> None:
    server = new_server({"audit.enable": "true"})
    log = server.folder / "stderr"
    os.mkfifo(log)
    with open(os.open(log, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        try:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
            server.launch()
        finally:
            log.unlink()
            log.touch()
        wait_until(server.is_serving, "the server serves")
        server.connect().ok(*(wire.create(f"/{number}") for number in range(500)))
        server.process.terminate()
        os.set_blocking(pipe.fileno(), True)
        lines = pipe.read().decode().splitlines()
    created = [line.split('znode="/')[1].split('"')[0] for line in lines if "operation=create" in line]
    assert created == [str(number) for number in range(500)]
    assert "serverStop" in lines[-1]

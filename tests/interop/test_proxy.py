"""`rookery proxy`: typed commands and schedules, as a client behind it feels them."""

import re
import subprocess
import time

import pytest

import wire
from client import PATIENCE, Client, Connection, wait_until
from servers import ROOKERY, free_port


def command(server, *arguments):
    return [ROOKERY, "proxy", f"--server=127.0.0.1:{server.port}", "--listen=127.0.0.1:0", *arguments]


def steps(output):
    return [line[10:] for line in output.splitlines()[1:]]


@pytest.fixture
def start(server, request):
    class Proxy:
        def __init__(self, *arguments, stdin=subprocess.PIPE):
            self.process = subprocess.Popen(command(server, *arguments), stdin=stdin, stdout=subprocess.PIPE, text=True)
            request.addfinalizer(self.process.communicate)
            request.addfinalizer(self.process.kill)
            self.port = int(re.match(r"Connect to 127.0.0.1:(\d+)", self.process.stdout.readline())[1])

        def type(self, line):
            print(line, file=self.process.stdin, flush=True)
            return self.process.stdout.readline()[10:].strip()

        def open(self):
            server.connections.append(Connection(self.port))
            return server.connections[-1]

    return Proxy


def test_typed_commands_reach_the_application(start, client):
    proxy = start()
    connection = proxy.open()
    application = Client(connection)
    application.ok(wire.create("/member", mode=wire.Mode.ephemeral))

    proxy.type("delay 150ms to-client")
    began = time.monotonic()
    application.ok(wire.get_children("/"))
    assert time.monotonic() - began >= 0.15

    proxy.type("black-hole to-server")
    connection.write(wire.ping().frame(wire.PING_XID))
    wait_until(lambda: proxy.type("status").endswith(" 12 held"), "the ping is held")

    proxy.type("refuse")
    assert connection.read_to_end() == proxy.open().read_to_end() == b""
    assert "member" in client.ok(wire.get_children("/"))

    assert proxy.type("expire") == "expire: 1 ended"
    assert "member" not in client.ok(wire.get_children("/"))

    proxy.type("heal")
    connection = proxy.open()
    Client(connection).ok(wire.get_children("/"))
    proxy.type("cut")
    assert connection.read_to_end() == b""
    assert (proxy.type("quit"), proxy.process.wait(PATIENCE)) == ("quit", 0)


def test_a_one_way_cut_silences_that_way_of_the_open_connections(start, client):
    proxy = start()
    unheard = Client(proxy.open())
    unheard.call(wire.exists("/news", watch=True))
    assert proxy.type("cut to-server") == "cut to-server"
    unheard.send(wire.create("/unheard"))
    client.ok(wire.create("/news"))
    assert unheard.receive().path == "/news"

    deaf = Client(proxy.open())
    proxy.type("cut to-client")
    proxy.type("heal")
    deaf.send(wire.create("/heard"))
    wait_until(lambda: client.has("/heard"), "the request arrives")
    assert not Client(proxy.open()).has("/unheard")
    deaf.connection.socket.settimeout(0.2)
    with pytest.raises(TimeoutError):
        deaf.receive()


def test_a_schedule_repeats_without_input_until_it_is_stopped(start):
    proxy = start("--schedule=wait 50ms; cut; repeat", stdin=subprocess.DEVNULL)
    for _ in range(3):
        assert proxy.open().read_to_end() == b""
    proxy.process.terminate()
    assert proxy.process.wait(PATIENCE) == 0


def test_a_schedule_is_read_from_a_file_as_editors_save_it(server, tmp_path):
    file = tmp_path / "schedule"
    file.write_bytes(b"\xef\xbb\xbf# An outage; short.\r\n\r\n  Refuse \r\nwait\t0.2s # Then:\r\nheal;; quit")
    done = subprocess.run(command(server, "--file", file), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, steps(done.stdout)) == (0, ["Refuse", "wait\\x090.2s", "heal", "quit"])
    assert float(done.stdout.splitlines()[3].split()[0]) >= 0.2


def test_a_mistyped_line_does_nothing_and_the_proxy_goes_on(server):
    typed = "cut; cu\x1bt\nwait 1s; repeat\n" + "x" * 100_000 + "\nheal\nquit"
    done = subprocess.run(command(server), input=typed, capture_output=True, text=True)
    assert (done.returncode, steps(done.stdout)) == (1, ["heal", "quit"])
    assert done.stderr.splitlines() == ['rookery: "cu\\x1bt" is not a command; "help" lists them',
                                        'rookery: "repeat" is only for a schedule',
                                        "rookery: a line is over 4096 bytes"]


def test_bad_arguments_are_refused_before_it_listens(server):
    spare = f"127.0.0.1:{free_port()}"
    for arguments, message in [
        *[([f"--schedule=wait {time}"], "needs a time like") for time in ["", "5", "-1s", "nans", "1e9m"]],
        (["--schedule=cut now"], '"cut now" is not of the form cut'),
        (["--schedule=delay 1s sideways"], "is not of the form delay TIME [to-server|to-client]"),
        (["--schedule=cut; repeat"], 'needs a "wait"'),
        (["--schedule=wait 1s; repeat; cut"], "must be the last"),
        (["--schedule=cut", "--file=cut"], "not both"),
        ([f"--server={spare},{spare}"], "expected one HOST:PORT"),
        ([f"--server={spare}", f"--listen={spare}"], "the same address"),
        ([f"--listen=127.0.0.1:{server.port}"], "cannot listen on"),
    ]:
        done = subprocess.run(command(server, *arguments), capture_output=True, text=True, timeout=PATIENCE)
        assert (done.returncode, done.stdout) == (1, "") and message in done.stderr

"""A network between members that a test can cut. Each member resolves the others' host names to relays of its own."""

import contextlib
import itertools
import queue
import secrets
import socket
import threading
import time

from faults import build_library


def build_resolver(folder):
    return build_library("hosts", folder)


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Direction:
    """One direction of a link. While `passable` is clear, nothing gets through, not even a close."""

    def __init__(self):
        self.passable = threading.Event()
        self.passable.set()
        self.delay = 0  # In seconds.

    def carry(self, source, sink):
        """Copies bytes from `source` to `sink`. Returns once the source has ended and the sink has been shut down."""
        chunks = queue.Queue(maxsize=256)
        in_background(self.collect, source, chunks)
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            due, data = chunks.get()
            if self.delay:
                time.sleep(max(0, due - time.monotonic()))
            self.passable.wait()
            if not data:
                return shut_down(sink, socket.SHUT_WR)
            try:
                sink.sendall(data)
            except OSError:
                shut_down(source, socket.SHUT_RD)

    def collect(self, source, chunks):
        with contextlib.suppress(OSError):
            for data in iter(lambda: source.recv(1 << 16), b""):
                chunks.put((time.monotonic() + self.delay, data))
                self.passable.wait()
        chunks.put((time.monotonic() + self.delay, b""))


def shut_down(end, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        end.shutdown(how)


class Relay:
    """Joins each connection at `address` to the same port of 127.0.0.1. By default both directions share one state.

    A relay accepts a connection even while the real port refuses it, so the caller sees no refusal and does not retry.
    The relay retries in its place, for `redial_seconds`.
    """

    def __init__(self, address, port, there=None, back=None, redial_seconds=0):
        self.there = there or Direction()
        self.back = back or self.there
        self.passable = self.there.passable
        self.redial_seconds = redial_seconds
        self.ends = set()
        self.listener = socket.create_server((address, port))
        in_background(self.accept, port)

    def accept(self, port):
        with contextlib.suppress(OSError), self.listener:
            while True:
                in_background(self.join, self.listener.accept()[0], port)

    def dial(self, port):
        deadline = time.monotonic() + self.redial_seconds
        while time.monotonic() < deadline:
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", port))
            time.sleep(0.02)
        return socket.create_connection(("127.0.0.1", port))

    def join(self, near, port):
        self.there.passable.wait()
        self.back.passable.wait()  # TCP's handshake needs both directions.
        with contextlib.suppress(OSError), near, self.dial(port) as far:
            self.ends |= {near, far}
            replies = threading.Thread(target=self.back.carry, args=(far, near), daemon=True)
            replies.start()
            self.there.carry(near, far)
            shut_down(far)
            replies.join()
            self.ends -= {near, far}

    def reset(self):
        """Closes the connections that are open now."""
        for end in self.ends.copy():
            shut_down(end)

    def close(self):
        self.there.passable.set()
        self.back.passable.set()
        self.listener.shutdown(socket.SHUT_RDWR)


class Network:
    """An ensemble, not yet started, whose `server.N` lines have host names. `resolver` is the compiled hosts.cpp."""

    def __init__(self, new_ensemble, folder, resolver, redial_seconds=0):
        secret = folder / "ensemble.secret"
        secret.touch(0o600)
        secret.write_text(secrets.token_hex(32))
        self.ensemble = new_ensemble(keys={"ensemble.secretFile": secret}, host="member{}.test")
        pairs = list(itertools.permutations(self.ensemble, 2))
        self.directions = {pair: Direction() for pair in pairs}  # By sender and receiver.
        self.relays = {}  # By caller, callee and port. Only ZooKeeper uses the election port.
        for server in self.ensemble:
            server.preload(resolver, TEST_HOSTS=server.folder)
            self.point(server, server, "127.0.0.1")
        for caller, callee in pairs:
            for port in callee.peer_port, callee.election_port:
                self.relays[caller, callee, port] = Relay(
                    f"127.0.{caller.id}.{callee.id}", port, self.directions[caller, callee],
                    self.directions[callee, caller], redial_seconds)
            self.point(caller, callee)

    def point(self, caller, callee, address=None):
        """Makes the caller resolve the callee's name to `address`, by default their relay. With "" it fails to."""
        address = f"127.0.{caller.id}.{callee.id}" if address is None else address
        (caller.folder / f"member{callee.id}.test").write_text(address)

    def cut(self, one, others):
        self.cut_one_way([one], others)
        self.cut_one_way(others, [one])

    def cut_one_way(self, senders, receivers):
        for pair in itertools.product(senders, receivers):
            self.directions[pair].passable.clear()

    def delay(self, seconds):
        """Delays everything between members, in each direction."""
        for direction in self.directions.values():
            direction.delay = seconds

    def reset(self, server):
        """Closes the server's connections with other members, which may connect again at once."""
        for (caller, callee, _), relay in self.relays.items():
            if server in (caller, callee):
                relay.reset()

    def heal(self):
        self.delay(0)
        for direction in self.directions.values():
            direction.passable.set()

    def close(self):
        for relay in self.relays.values():
            relay.close()

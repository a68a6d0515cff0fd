"""A network between members that a test can cut: each has its own names for the others, which lead to relays."""

import contextlib
import itertools
import secrets
import socket
import subprocess
import threading
from pathlib import Path


def build_resolver(folder):
    library = folder / "hosts.so"
    subprocess.run(["g++", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("hosts.cpp")], check=True)
    return library


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Relay:
    """While `passable` is clear it is a black hole: nothing gets through, not even a close."""

    def __init__(self, address, port):
        self.listener = socket.create_server((address, port))
        self.passable = threading.Event()
        self.passable.set()
        in_background(self.accept, port)

    def accept(self, port):
        with contextlib.suppress(OSError), self.listener:
            while True:
                in_background(self.join, self.listener.accept()[0], port)

    def join(self, near, port):
        self.passable.wait()
        with contextlib.suppress(OSError), near, socket.create_connection(("127.0.0.1", port)) as far:
            in_background(self.carry, far, near)
            self.carry(near, far)

    def carry(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self.passable.wait()
                sink.sendall(data)
        self.passable.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.passable.set()
        self.listener.shutdown(socket.SHUT_RDWR)


class Network:
    """Three members, not yet started, whose lines have host names. `resolver` is hosts.cpp, compiled."""

    def __init__(self, new_ensemble, folder, resolver):
        secret = folder / "ensemble.secret"
        secret.touch(0o600)
        secret.write_text(secrets.token_hex(32))
        self.ensemble = new_ensemble(keys={"ensemble.secretFile": secret}, host="member{}.test")
        self.relays = {}
        for server in self.ensemble:
            server.environment = {"LD_PRELOAD": resolver, "TEST_HOSTS": server.folder}.copy
            self.point(server, server, "127.0.0.1")
        for caller, callee in itertools.permutations(self.ensemble, 2):
            self.relays[caller, callee] = Relay(f"127.0.{caller.id}.{callee.id}", callee.peer_port)
            self.point(caller, callee)

    def point(self, caller, callee, address=None):
        """Makes the callee's name lead the caller to an address, by default their relay's. "" does not resolve."""
        address = f"127.0.{caller.id}.{callee.id}" if address is None else address
        (caller.folder / f"member{callee.id}.test").write_text(address)

    def cut(self, one, others):
        for other in others:
            self.relays[one, other].passable.clear()
            self.relays[other, one].passable.clear()

    def heal(self):
        for relay in self.relays.values():
            relay.passable.set()

    def close(self):
        for relay in self.relays.values():
            relay.close()

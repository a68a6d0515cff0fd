"""A network namespace of the test's own, where a server can listen on every interface and nobody else can reach it."""

import os
import socket
import subprocess
import sys

from authorities import PATH
from client import PATIENCE

OUTER_ADDRESS = "192.0.2.1"  # The namespace's address beyond loopback.

# A socket stays in the namespace in which it was made. This program runs inside the namespace, and passes the test a
# new socket for each byte that the test sends to it.
SOCKET_MAKER = f"""
import socket, subprocess
subprocess.run("ip link set lo up && ip address add {OUTER_ADDRESS}/32 dev lo", shell=True, check=True)
test = socket.socket(fileno=0)
while test.recv(1):
    with socket.socket() as made:
        socket.send_fds(test, [b"."], [made.fileno()])
"""


class Namespace:
    def __init__(self):
        is_root = os.geteuid() == 0
        self.maker, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(["unshare", "--net", *["--map-root-user"] * (not is_root), sys.executable,
                                             "-c", SOCKET_MAKER], stdin=theirs, env={"PATH": PATH})
        self.new_socket().close()  # The first socket comes only after the namespace has been set up.
        self.wrapper = ["nsenter", f"--target={self.process.pid}", "--net",
                        *["--user", "--preserve-credentials"] * (not is_root)]

    def new_socket(self):
        self.maker.sendall(b".")
        return socket.socket(fileno=socket.recv_fds(self.maker, 1, 1)[1][0])

    def connect(self, address, port):
        connection = self.new_socket()
        connection.settimeout(PATIENCE)
        connection.connect((address, port))
        return connection

    def close(self):
        self.maker.close()
        self.process.wait(PATIENCE)

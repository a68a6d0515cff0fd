"""Stands in for systemd's end of the readiness protocol."""

import select
import socket
import uuid

from client import PATIENCE


class Notices(socket.socket):
    """Receives the notices of a server that is launched through `wrapper`."""

    def __init__(self):
        super().__init__(socket.AF_UNIX, socket.SOCK_DGRAM)
        name = f"rookery-test-{uuid.uuid4()}"
        self.bind(f"\0{name}")
        self.settimeout(PATIENCE)
        self.wrapper = ["env", f"NOTIFY_SOCKET=@{name}"]

    def next(self):
        return dict(line.split("=", 1) for line in self.recv(4096).decode().splitlines())

    def rest(self):
        """Returns the notices that have arrived and have not been read."""
        notices = []
        while select.select([self], [], [], 0)[0]:
            notices.append(self.next())
        return notices

"""Load from kazoo, for tools/bench/compare. It takes the same arguments as JavaLoad.java, and reports in the same way.

    kazoo_load.py HOST:PORT WORKLOAD CLIENTS IN_FLIGHT
"""

import collections
import os
import sys
import threading
import traceback
from typing import Any

from kazoo.client import KazooClient  # type: ignore[import]

VALUE = bytes(100)


class Load(threading.Thread):
    """One client, which has its own session and its own node to get or set."""

    def __init__(self, server: str, workload: str, in_flight: int) -> None:
        super().__init__(daemon=True)
        self.is_get = {"get": True, "set": False}[workload.rpartition("-")[2]]
        self.in_flight = in_flight
        self.succeeded = 0
        self.client = KazooClient(server, timeout=40)
        self.client.start()
        self.node = self.client.create("/kazoo-", VALUE, ephemeral=True, sequence=True)

    def run(self) -> None:
        try:
            self.repeat()
        except Exception:
            traceback.print_exc()
            os._exit(1)

    def repeat(self) -> None:
        # kazoo's blocking `get` is `get_async(...).get()`, and likewise `set`. So this loop also serves for
        # the blocking workloads, which have one request in flight.
        pending = collections.deque(self.send() for _ in range(self.in_flight))
        while True:
            result = pending.popleft().get()
            if self.is_get and result[0] != VALUE:
                raise ValueError("a get returned another value")
            self.succeeded += 1
            pending.append(self.send())

    def send(self) -> Any:
        return self.client.get_async(self.node) if self.is_get else self.client.set_async(self.node, VALUE)


def main(server: str, workload: str, clients: str, in_flight: str) -> None:
    loads = [Load(server, workload, int(in_flight)) for _ in range(int(clients))]
    for load in loads:
        load.start()
    for _ in sys.stdin:
        print(sum(load.succeeded for load in loads), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])

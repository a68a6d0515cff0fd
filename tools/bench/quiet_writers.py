"""Quiet clients, for tools/bench/compare: `quiet_writers.py PORT SECONDS` prints their writes' latencies as JSON.

Each client writes 100 bytes, waits for the reply, and pauses. There are several, since a single one would complete too
few writes for a p99 on a server that takes 200 ms for each.
"""

import contextlib
import json
import os
import random
import select
import sys
import time
from socket import socket as Socket

import wire
from client import Client, Connection

CLIENTS = 16
MEAN_PAUSE = 0.04


def latencies(port: int, seconds: float) -> list[float]:
    clients = {client.connection.socket: client for client in (Client(Connection(port)) for _ in range(CLIENTS))}
    create = wire.create("/quiet-", mode=wire.Mode.ephemeral_sequential)
    writes = {socket: wire.set_data(client.ok(create), bytes(100)).frame() for socket, client in clients.items()}
    # Random pauses keep the clients from falling into step with each other, or with the server's batches.
    pauses = random.Random(1)
    end = time.monotonic() + seconds
    due = {socket: time.monotonic() + pauses.uniform(0, MEAN_PAUSE) for socket in clients}
    sent: dict[Socket, float] = {}
    found = []
    while due or sent:
        for socket in [socket for socket, moment in due.items() if moment <= time.monotonic()]:
            del due[socket]
            sent[socket] = time.monotonic()
            socket.sendall(writes[socket])
        patience = max(0, min(due.values()) - time.monotonic()) if due else None
        answered, _, _ = select.select(list(sent), [], [], patience)
        now = time.monotonic()
        for socket in answered:
            found.append(now - sent.pop(socket))
            if wire.Reader(clients[socket].connection.read_frame()).header().error:
                sys.exit("quiet_writers: a write has failed")
            if now < end:
                due[socket] = now + pauses.uniform(0, 2 * MEAN_PAUSE)
    for client in clients.values():
        client.ok(wire.close_session())
    return sorted(found)


def main(port: str, seconds: str) -> None:
    # The flood shares this core. With a real-time priority, which needs root, a reply is timed the moment it arrives.
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    found = latencies(int(port), float(seconds))
    percentiles = {f"p{percent}_ms": 1000 * found[len(found) * percent // 100] for percent in (50, 99)}
    print(json.dumps({"count": len(found), **percentiles}))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""HTTP under load from wrk, and how much waiting long polls slow down the clients of ZooKeeper's protocol."""

import contextlib
import http.client
import json
import math
import resource
import select
import socket
import statistics
import subprocess
from pathlib import Path

from .model import BENCH, WRK, Case, Goal, Row, Table, faster, table_of_rates
from .rig import Figures, Rig
from .servers import ROOT, START_SECONDS, Server

HTTP = table_of_rates("http", "HTTP, 32x1")
POLLED = Table("long-polls", "The mix on the wire, 32x64, beside long polls", "Per s", more_is_better=True,
               rookery_alone=True)
NODE = "/v1/nodes/compare"
VALUE = "v" * 100
POLLS = 10_000


def ask(server: Server, method: str, route: str, body: str | None = None) -> str:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.http_port, START_SECONDS)) as connection:
        connection.request(method, route, body, {"Content-Type": "application/octet-stream"})
        response = connection.getresponse()
        if response.status >= 300:
            raise ChildProcessError(f"{method} {route} gave status {response.status}")
        return response.read().decode()


def wrk(rig: Rig, server: Server, route: str, body: str | None, seconds: float) -> Figures:
    output = subprocess.check_output([
        *rig.load_core, "wrk", "--threads=1", "--connections=32", f"--duration={math.ceil(seconds)}s",
        f"--timeout={START_SECONDS}s", f"--script={Path(__file__).with_name('wrk.lua')}",
        f"http://127.0.0.1:{server.http_port}{route}", *([body] if body else [])])
    figures: Figures = json.loads(output.splitlines()[-1])
    errors = figures.pop("errors")
    if errors:
        raise ChildProcessError(f"{errors} requests for {route} failed")
    return figures


def route_case(name: str, title: str, route: str, expected: str, body: str | None = None) -> Case:
    """The body of the first answer must contain `expected`. After that, wrk checks only the status of each answer."""
    is_on_both_servers = route.startswith("/commands")

    def measure(rig: Rig, server: str) -> Figures:
        subprocess.run([ROOT / "tools/setup", "bench"], check=True)
        with rig.ready(server) as [host]:
            if not is_on_both_servers:
                ask(host, "PUT", NODE, VALUE)
            if expected not in ask(host, "PUT" if body else "GET", route, body):
                raise ChildProcessError(f"the answer to {route} lacks {expected}")
            if server == "zookeeper":
                wrk(rig, host, route, body, rig.options.jvm_warmup / 2)  # Jetty has not run yet, so it is cold.
            return wrk(rig, host, route, body, rig.options.seconds)

    if is_on_both_servers:
        return Case(name, WRK, measure, (Row(HTTP, title, faster(1)),))
    return Case(name, WRK, measure, (Row(HTTP, title),), ("rookery",))


def wire_rate(rig: Rig, server: Server) -> float:
    """Takes the median of three runs, since one run varies by more than the 10% that the goal allows."""
    return statistics.median(rig.bench([server], "mixed", rig.warmup("rookery"))["rate"] for _ in range(3))


def beside_long_polls(rig: Rig, server: str) -> Figures:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with rig.ready(server) as [host], contextlib.ExitStack() as stack:
        ask(host, "PUT", NODE, VALUE)
        zxid = json.loads(ask(host, "GET", NODE))["zxid"]
        request = f"GET /v1/changes/compare?after={zxid}&wait=600000 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        without = wire_rate(rig, host)
        polls, answered = [], select.poll()
        for _ in range(POLLS):
            polls.append(stack.enter_context(socket.create_connection(("127.0.0.1", host.http_port), START_SECONDS)))
            polls[-1].sendall(request)
            answered.register(polls[-1], select.POLLIN)
        beside = wire_rate(rig, host)
        early = answered.poll(0)
        if early:
            raise ChildProcessError(f"{len(early)} long polls did not wait")
        ask(host, "PUT", NODE, VALUE)
        if not all(poll.recv(4096).startswith(b"HTTP/1.1 200") for poll in polls):
            raise ChildProcessError("a long poll missed its change")
    return {"without": without, "beside": beside}


HARDLY_SLOWER = Goal("Within 10%", also=lambda zookeeper, rookery: rookery["beside"] >= 0.9 * rookery["without"])

CASES = [
    route_case("http-monitor", "GET /commands/monitor", "/commands/monitor", "znode_count"),
    route_case("http-get", "GET of a node", NODE, VALUE),
    route_case("http-put", "PUT of a node", NODE, '"stat"', VALUE),
    Case("long-polls", BENCH, beside_long_polls,
         (Row(POLLED, "None waits", key="without"), Row(POLLED, f"{POLLS:,} wait", HARDLY_SLOWER, "beside")),
         ("rookery",)),
]

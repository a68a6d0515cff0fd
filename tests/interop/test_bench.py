"""`rookery bench` as its user meets it: figures, wrong answers caught, clear errors, and nothing left behind."""

import json
import signal
import socket
import subprocess
import time

import pytest

import wire
from client import PATIENCE, wait_until
from servers import ROOKERY
from tampering import proxy
from wire import EVENT_XID

SMALL = ["--connections=3", "--depth=5", "--watchers=4", "--nodes=20", "--warmup=0"]


def command(servers, *arguments):
    return [ROOKERY, "bench", f"--server={servers}", *SMALL, *arguments]


def bench(port, *arguments):
    return subprocess.run(command(f"127.0.0.1:{port}", "--seconds=30", *arguments), capture_output=True, text=True)


def children(client, path="/"):
    return sorted(client.ok(wire.get_children(path)))


def test_every_workload_reports_and_leaves_nothing(server, client):
    workloads = ["get", "set", "create", "mixed", "exists", "children", "children2", "count", "get-acl", "multi-read",
                 "add-watch", "sync", "set-acl", "sequential", "ephemeral", "delete", "multi", "sessions", "events",
                 "rereads", "waiting-get", "lone-writer"]
    arguments = [*workloads, "--levels=3", "--seconds=0.15", "--json"]
    output = subprocess.check_output(command(f"127.0.0.1:{server.port}", *arguments))
    reports = [json.loads(line) for line in output.splitlines()]
    assert [report["workload"] for report in reports] == workloads
    assert any(report["count"] > 0 for report in reports)  # On a busy disk, one sync can outlast a run.
    for report in reports:
        assert report["rate"] * report["seconds"] == pytest.approx(report["count"], rel=0.01, abs=0.1)
        assert report["p50_ms"] <= report["p99_ms"] <= report["p999_ms"]
    assert children(client) == ["zookeeper"]
    wait_until(lambda: server.metric("global_sessions") == 1, "only the test's own session is left")


@pytest.mark.rookery_only
def test_stream_workloads_reach_every_watcher(server, client):
    arguments = ["stream-every", "stream-latest", "stream-hot", "--seconds=0.25", "--json"]
    output = subprocess.check_output(command(f"127.0.0.1:{server.port}", *arguments))
    every, latest, hot = (json.loads(line)["count"] for line in output.splitlines())
    assert every == 4 * 2500
    assert 4 * 20 <= latest < every
    assert 4 * 20 <= hot <= 4 * 25
    assert children(client) == ["zookeeper"]


@pytest.mark.rookery_only
def test_streams_at_full_speed_outlast_their_first_credit(server):
    arguments = ["stream-events", "--levels=2000", "--seconds=0.5", "--json"]  # 12 KB a change.
    assert json.loads(subprocess.check_output(command(f"127.0.0.1:{server.port}", *arguments)))["count"] > 0


def test_an_open_loop_times_a_stall_for_every_request_that_it_holds_up(server):
    stalls = [0.5]

    def stall_once(xid, frame):
        if is_data_reply(frame) and stalls:
            time.sleep(stalls.pop())
        return [frame]

    with proxy(server, stall_once) as port:
        result = bench(port, "get", "--connections=1", "--rate=1000", "--seconds=0.6", "--json")
    report = json.loads(result.stdout)
    # Only five of them were sent during the stall.
    assert report["count"] >= 600
    assert report["p50_ms"] >= 100


def test_values_larger_than_a_read(server):
    result = bench(server.port, "get", "set", "--value-bytes=900000", "--nodes=3", "--seconds=0.2")
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["workload", "get", "set"], result.stderr


def test_ctrl_c_cleans_up_below_the_given_parent(server, client):
    client.ok(wire.create("/mine"), wire.create("/mine/kept"))
    before = server.metric("znode_count")
    with subprocess.Popen(command(f"127.0.0.1:{server.port}/mine", "create", "--seconds=200")) as process:
        wait_until(lambda: server.metric("znode_count") > before + 100, "the load runs")
        assert len(children(client, "/mine")) == 2
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
    assert children(client, "/mine") == ["kept"]


def is_data_reply(frame):
    return len(frame) == 16 + 4 + 100 + 68


def flipped(frame, at):
    return frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1:]


@pytest.mark.parametrize("workload, tamper, message", [
    ("get", lambda xid, frame: [flipped(frame, 70) if is_data_reply(frame) else frame], "wrong contents"),
    ("get", lambda xid, frame: [] if is_data_reply(frame) and xid == 7 else [frame], "out of order"),
    ("events", lambda xid, frame: [frame] * (2 if xid == EVENT_XID else 1), "not the next one"),
    ("events", lambda xid, frame: [] if xid == EVENT_XID and frame.endswith(b"3") else [frame], "not the next one"),
    ("multi-read", lambda xid, frame: [flipped(frame, 70) if len(frame) > 1800 else frame], "wrong contents"),
    ("children", lambda xid, frame: [flipped(frame, 19) if len(frame) == 16 + 4 + 20 * 12 else frame],
     "wrong contents"),
    ("rereads", lambda xid, frame: [flipped(frame, 70) if is_data_reply(frame) else frame], "wrong contents"),
], ids=["damaged data", "lost reply", "repeated event", "lost event", "damaged part", "wrong count", "damaged re-read"])
def test_a_wrong_answer_fails_the_run(server, client, workload, tamper, message):
    with proxy(server, tamper) as port:
        result = bench(port, workload)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert children(client) == ["zookeeper"]


def test_the_connection_limit_is_named(new_server):
    limited = new_server({"maxClientCnxns": 5}).start()
    client = limited.connect()
    result = bench(limited.port, "get", "--connections=8")
    assert result.returncode == 1
    assert "maxClientCnxns" in result.stderr
    assert children(client) == ["zookeeper"]


def test_a_value_above_the_request_limit_is_named(server, client):
    result = bench(server.port, "set", "--value-bytes=2000000")
    assert result.returncode == 1
    assert "jute.maxbuffer" in result.stderr
    assert children(client) == ["zookeeper"]


def test_no_server_or_a_silent_one_ends_the_run():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        assert bench(port).stderr == f"rookery: cannot connect to 127.0.0.1:{port}: Connection refused\n"
        silent.listen()
        assert bench(port, "--timeout=0.2").stderr == f"rookery: 127.0.0.1:{port} has not answered for 0.2 s\n"

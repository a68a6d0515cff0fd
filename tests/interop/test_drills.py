"""`rookery drill` as its user meets it. tests/unit/drills has the drills against broken recipes."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from client import PATIENCE, wait_until
from servers import ROOKERY, ZooKeeper, free_port
from tampering import proxy
from wire import EVENT_XID

SMALL = ["--waiters=12", "--clients=50", "--writes=600", "--session-timeout=1500"]
DRILLS = ["blip", "expiry", "one-way", "fencing", "lost-wakeup", "herd", "slow-listener", "gap", "resume",
          "stale-reply", "bad-config", "storm", "failover"]
HANDSHAKE_XID = 0


def run(*arguments, wrapper=()):
    return subprocess.run([*wrapper, ROOKERY, "drill", *SMALL, *arguments], capture_output=True, text=True)


def reports(*arguments, status=0, wrapper=()):
    done = run("--json", *arguments, wrapper=wrapper)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return {report["drill"]: report for report in map(json.loads, done.stdout.splitlines())}


def side_by_side(drills, *arguments):
    """Runs the drills at the same time, since a drill mostly waits."""
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(drills, pool.map(lambda drill: reports(drill, *arguments)[drill], drills)))


def verdicts(found):
    return {name: report["verdict"] for name, report in found.items()}


def children(client, path="/"):
    return sorted(client.ok(wire.get_children(path)))


def test_every_drill_passes_on_a_scratch_server():
    found = side_by_side(DRILLS)
    assert verdicts(found) == dict.fromkeys(DRILLS, "passed")
    assert all(report["timeline"] and not report["caveats"] for report in found.values())
    assert found["herd"]["figures"] == {"waiters": 12, "recipe_wakeups": 1, "recipe_requests": 2,
                                        "naive_wakeups": 12, "naive_requests": 24}
    assert found["resume"]["figures"]["streamed"] == 600
    assert found["storm"]["figures"]["clients"] == 50


def test_on_zookeeper_the_drills_say_what_it_loses_and_leave_nothing_behind(new_server):
    zookeeper = new_server(kind=ZooKeeper).start()
    client = zookeeper.connect(timeout=120_000)
    client.ok(wire.create("/parent"))
    found = side_by_side(DRILLS, f"--server=127.0.0.1:{zookeeper.port}/parent")
    assert verdicts(found) == {**dict.fromkeys(DRILLS, "passed"), "resume": "skipped", "failover": "skipped"}
    assert "LOST both events: exists, persistent, recursive" in found["gap"]["reason"]
    assert found["resume"]["reason"] == "this needs Rookery's streams; a persistent watch LOST 600 of the 600 writes"
    assert (children(client), children(client, "/parent")) == (["parent", "zookeeper"], [])


def forget_sessions():
    known = set()

    def tamper(xid, frame):
        if xid == HANDSHAKE_XID and frame[8:16] in known:
            return [bytes(8) + frame[8:]]
        if xid == HANDSHAKE_XID:
            known.add(frame[8:16])
        return [frame]
    return tamper


def drop_events():
    return lambda xid, frame: [] if xid == EVENT_XID else [frame]


def repeat_a_write():
    return lambda xid, frame: [frame.replace(b"\0\0\0\003417", b"\0\0\0\003416") if xid == wire.STREAM_XID else frame]


def overstay():
    """Tells a client that its timeout is a second, when the server has made it twenty."""
    real, told = (wire.int32(0) + wire.int32(timeout) for timeout in (20_000, 1_000))
    return lambda xid, frame: [told + frame[8:] if frame.startswith(real) else frame]


@pytest.mark.rookery_only
@pytest.mark.parametrize("drill, fault, reason", [
    ("blip", forget_sessions, "the session ended in a cut"),
    ("storm", forget_sessions, "50 of 50 sessions were lost"),
    ("expiry", overstay, "no watcher has heard of an expiry"),
    ("gap", drop_events, "did not hear what this server promises: child, exists, persistent, recursive"),
    ("resume", repeat_a_write, "the stream brought write 416 in the place of write 417"),
])
def test_a_broken_server_fails_the_drill_which_still_cleans_up(new_server, drill, fault, reason):
    server = new_server({"minSessionTimeout": 20_000}).start()
    with proxy(server, fault()) as port:
        report = reports(drill, f"--server=127.0.0.1:{port}", status=1)[drill]
    assert report["verdict"] == "failed" and reason in report["reason"]
    assert children(server.connect()) == ["zookeeper"]


def test_the_text_has_a_timeline_and_a_verdict():
    lines = run("bad-config").stdout.splitlines()
    assert lines[0].startswith("bad-config: ") and lines[1].endswith("  1 is in effect")
    assert lines[-3:] == ["  passed  the last good version stayed in use, and the listener heard 1, 2", "",
                          "1 passed, 0 failed, 0 skipped"]


def test_a_crowd_shrinks_to_the_limit_on_open_files():
    found = reports("storm", "herd", "--waiters=99", wrapper=["prlimit", "--nofile=100:200"])
    assert (found["storm"]["figures"]["clients"], found["herd"]["figures"]["waiters"]) == (20, 19)
    assert found["storm"]["caveats"] == [
        "a limit of 200 open files has room for only 20 of 50 clients: raise ulimit -Hn to 260"]


def test_a_crowd_shrinks_to_what_the_server_takes_back_after_a_cut(new_server):
    server = new_server({"maxClientCnxns": 10}, ZooKeeper).start()
    storm = reports("storm", f"--server=127.0.0.1:{server.port}")["storm"]
    assert storm["verdict"] == "passed"
    assert storm["caveats"] == ["the server took only 9 of 50 clients: raise its maxClientCnxns, or its ulimit -n"]


@pytest.mark.rookery_only
def test_an_interrupted_drill_cleans_up(server, client):
    command = [ROOKERY, "drill", "expiry", "blip", "--session-timeout=60000", f"--server=127.0.0.1:{server.port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: server.metric("ephemerals_count") >= 3, "the drill is under way")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0].endswith("skipped  interrupted\n\n")
    assert (process.returncode, children(client)) == (130, ["zookeeper"])


def test_what_keeps_a_drill_from_starting_is_named(server):
    nobody = f"127.0.0.1:{free_port()}"
    for arguments, message in [
        (["blip", "blop"], 'there is no drill "blop"; there are ' + ", ".join(DRILLS) + "\n"),
        ([f"--server={nobody}", "--timeout=1"], f"cannot connect to {nobody}"),
        ([f"--server=127.0.0.1:{server.port}/missing"], "has no node /missing"),
        (["--server=/parent"], "names no server"),
    ]:
        done = run(*arguments)
        assert (done.returncode, done.stdout) == (1, "") and message in done.stderr

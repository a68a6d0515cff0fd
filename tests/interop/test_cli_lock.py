"""rookery lock."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import wire
from client import PATIENCE, wait_until
from commands import ANN, ONLY_ANN
from network import Relay
from servers import SUPER
from terminal import Terminal

pytestmark = pytest.mark.rookery_only

# Says when it runs, and then waits for a line.
POLITE = ["--", "sh", "-c", "echo running; read line"]
# Deaf to SIGTERM, with a child in its group and an orphan in a session of its own. Prints the three ids.
STUBBORN = ["--", "sh", "-c", "trap '' TERM; sleep 600 & echo $$ $! $(setsid sleep 600 >/dev/null & echo $!); wait"]


def holding(place, *words, **options):
    holder = place.start("lock", "@/lock", *words, **options)
    holder.said = holder.stdout.readline()
    assert holder.said, holder.stderr.read()
    return holder


def survivors(holder):
    return [process for process in holder.said.split() if Path("/proc", process).exists()]


def waiting_for(holder, place):
    """A contender that fails if any process of `holder` is still there when it gets the lock."""
    check = f"for process in {holder.said.strip()}; do test ! -e /proc/$process || exit 1; done"
    contender = place.start("lock", "@/lock", "--", "sh", "-c", check)
    wait_until(lambda: len(place.names("lock")) == 2, "it has queued")
    return contender


@pytest.fixture
def relay(here):
    """The next commands go through the relay, until the test resets `here.address`."""
    relay = Relay("127.0.0.2", here.server.port)
    here.address = f"127.0.0.2:{here.server.port}"
    yield relay
    relay.close()


def test_holders_take_turns_with_rising_tokens(anywhere, tmp_path):
    work = "mkdir inside && echo $ROOKERY_FENCING_TOKEN >> tokens && sleep 0.02 && rmdir inside"
    contenders = [anywhere.start("lock", "@/lock", "--", "sh", "-c", work, cwd=tmp_path) for _ in range(5)]
    assert [contender.wait(PATIENCE) for contender in contenders] == [0] * 5
    tokens = list(map(int, (tmp_path / "tokens").read_text().split()))
    assert len(tokens) == 5 and tokens == sorted(set(tokens))
    assert anywhere.names("lock") == []


def test_the_command_has_its_arguments_streams_and_status(here):
    assert here.lines("lock", "@/lock", "--", "printf", "%s|", "--json", "", "[a,b]", "--", "ls") == [
        "--json||[a,b]|--|ls|"]
    assert here.lines("lock", "@/lock", "--", "sh", "-c", "cat; exit 42", input="in", status=42) == ["in"]
    said, variables = here.lines("lock", "@/lock", "--json", "--", "sh", "-c",
                                 "echo $ROOKERY_LOCK_NODE $ROOKERY_FENCING_TOKEN")
    assert list(json.loads(said).values()) == variables.split()
    here.run("lock", "@/lock", "--", "sh", "-c", "kill -KILL $$", status=137)
    here.run("lock", "@/lock", "--", "/missing", status=127)
    here.run("lock", "@/lock", "--", "/", status=126)
    here.run("lock", "@/lock", status=2)


def test_rookery_locks_shows_the_contenders(here):
    holder = holding(here, *POLITE)
    waiter = here.start("lock", "@/lock", *POLITE)
    wait_until(lambda: len(here.names("lock")) == 2, "it has queued")
    queue, = here.json("locks", "@/lock/", login=SUPER)  # With the slash that completion adds.
    assert [(one["holds"], int(one["data"].split()[-1])) for one in queue["contenders"]] == [
        (True, holder.pid), (False, waiter.pid)]


def test_a_lock_needs_its_permission(anywhere):
    anywhere.make("lock", acl=ONLY_ANN)
    assert anywhere.lines("lock", "@/lock", "--", "echo", "ran", status=125) == []
    assert anywhere.lines("lock", "@/lock", "--", "echo", "ran", login=ANN) == ["ran"]


@pytest.mark.parametrize("holders, refused", [([[]], []), ([["--read"]] * 2, ["--write"]),
                                              ([["--leases", 2]] * 2, ["--leases", 2])])
def test_giving_up(here, holders, refused):
    for kind in holders:
        holding(here, *kind, *POLITE)
    for seconds in 0, 0.1:
        assert here.lines("lock", "@/lock", *refused, "--wait", seconds, "--", "echo", "ran", status=124) == []


def test_signals_reach_the_command_and_end_a_wait(here):
    holder = holding(here, "--", "sh", "-c", "trap 'exit 7' TERM; sleep 600 & echo $!; wait")
    waiter = here.start("lock", "@/lock", *POLITE)
    wait_until(lambda: len(here.names("lock")) == 2, "it has queued")
    waiter.terminate()
    assert waiter.wait(PATIENCE) == 130 and len(here.names("lock")) == 1
    holder.terminate()
    assert holder.wait(PATIENCE) == 7
    assert survivors(holder) == here.names("lock") == []


def test_the_command_has_the_terminal(here):
    with Terminal(*here.line("lock", "@/lock", "--", "sh", "-c",
                             "trap 'exit 9' INT; read line; echo got $line; read line")) as terminal:
        terminal.press("this\n")
        terminal.expect("got this")
        terminal.press("\x03\n")  # sh misses a signal that comes just before its read, until that returns.
        assert terminal.process.wait(PATIENCE) == 9


def test_a_holder_that_is_cut_off_stops_before_the_next_begins(here, relay):
    holder = holding(here, "--session-timeout", 3_000, *STUBBORN)
    here.address = f"127.0.0.1:{here.server.port}"
    contender = waiting_for(holder, here)
    assert len(survivors(holder)) == 3
    relay.passable.clear()
    assert contender.wait(PATIENCE) == 0
    assert holder.wait(PATIENCE) == 123 and "lost" in holder.stderr.read()


def test_silence_stops_the_command_while_the_session_is_sure_to_live(here, relay):
    """That is three quarters of the timeout: the last answer may rest on a confirmation that was a quarter old."""
    holder = holding(here, "--session-timeout", 6_000, "--", "sh", "-c", "echo $$; read line")
    relay.passable.clear()
    may_expire_at = time.monotonic() + 4.5
    wait_until(lambda: not survivors(holder), "the command has ended")
    assert time.monotonic() < may_expire_at


def test_the_time_that_the_machine_was_suspended_counts(here, relay, tmp_path):
    library, suspended = tmp_path / "suspend.so", tmp_path / "suspended"
    subprocess.run(["g++", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("suspend.cpp")], check=True)
    holder = holding(here, "--session-timeout", 4_400, "--", "sh", "-c",
                     "trap 'echo still running' TERM; echo $PPID; read line",
                     env={**os.environ, "LD_PRELOAD": library, "TEST_SUSPENDED": suspended})
    processes = [holder.pid, int(holder.said)]
    for process in processes:
        os.kill(process, signal.SIGSTOP)
    relay.passable.clear()
    time.sleep(3)  # Past the two thirds of the timeout by which the command must be gone, so SIGTERM is too gentle.
    suspended.write_bytes(bytes(3))
    for process in processes:
        os.kill(process, signal.SIGCONT)
    assert holder.wait(PATIENCE) == 123 and holder.stdout.read() == ""


def test_a_command_outlasts_its_session_timeout(here):
    here.run("lock", "@/lock", "--session-timeout", 3_000, "--", "sleep", 3)


def test_a_short_break_is_ridden_out(new_server, here):
    here.server = new_server().start()
    here.address = f"127.0.0.1:{here.server.port}"
    holder = holding(here, "--session-timeout", 120_000, *POLITE)
    here.server.restart("kill")
    holder.communicate("\n", timeout=PATIENCE)
    assert holder.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_command_stops_when_rookery_is_killed_or_frozen(here, number):
    holder = holding(here, "--session-timeout", 3_000, *STUBBORN)
    contender = waiting_for(holder, here)
    holder.send_signal(number)
    assert contender.wait(PATIENCE) == 0
    holder.send_signal(signal.SIGCONT)
    assert holder.wait(PATIENCE) == (123 if number == signal.SIGSTOP else -number)


def test_the_command_stops_when_its_parent_is_killed(here):
    holder = holding(here, *STUBBORN)
    contender = waiting_for(holder, here)
    parent = Path("/proc", survivors(holder)[0], "stat").read_text().split()[3]
    assert "rookery" not in Path("/proc", parent, "comm").read_text()  # Otherwise a kill by name would end both.
    os.kill(int(parent), signal.SIGKILL)
    assert (holder.wait(PATIENCE), contender.wait(PATIENCE)) == (125, 0)


def test_the_command_stops_when_the_node_is_deleted(anywhere):
    holder = holding(anywhere, *STUBBORN)
    anywhere.client.ok(wire.delete(f"{anywhere.root}/lock/{anywhere.names('lock')[0]}"))
    assert holder.wait(PATIENCE) == 123 and survivors(holder) == []

"""Stock clients count events as contact. They must still learn in time that the server no longer hears them."""

import contextlib
import itertools
import re
import subprocess
import time

import pytest
from kazoo.client import KazooClient

import wire
from client import PATIENCE, wait_until
from network import in_background
from servers import ROOKERY

pytestmark = pytest.mark.rookery_only

TIMEOUT = 3  # Of the sessions, in seconds.
INTERVAL = 0.05  # Between two events.
WATCHES = 400  # Enough for events to go on long after the sessions should have expired.


def start_kazoo(address, stack):
    """Returns the client, and a dictionary that fills with the time when it first heard of each path and state."""
    heard = {}
    client = KazooClient(address, timeout=TIMEOUT)
    client.add_listener(lambda state: heard.setdefault(state, time.monotonic()) and None)
    stack.callback(client.close)
    stack.callback(client.stop)
    client.start(PATIENCE)
    for number in range(WATCHES):
        client.exists(f"/news{number}", lambda event: heard.setdefault(event.path, time.monotonic()))
    client.create("/kazoo", ephemeral=True)
    return client, heard


def start_java(java, address, stack):
    heard = {}
    process = subprocess.Popen([*java, "WatchingHolder", address, str(1000 * TIMEOUT), str(WATCHES)], text=True,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    stack.callback(process.wait)
    stack.callback(process.kill)

    def listen():
        for line in process.stdout:
            heard.setdefault(line.strip(), time.monotonic())
    in_background(listen)
    return heard


def test_stock_clients_get_events_at_once_and_know_of_a_one_way_cut_before_they_expire(java, server):
    writer = server.connect(timeout=120_000)
    numbers = itertools.count()

    def make_news():
        path = f"/news{next(numbers)}"
        writer.ok(wire.create(path))
        made_at = time.monotonic()
        time.sleep(INTERVAL)
        return path, made_at

    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(subprocess.Popen(
            [ROOKERY, "proxy", f"--server=127.0.0.1:{server.port}", "--listen=127.0.0.1:0"], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        stack.callback(proxy.kill)
        address = re.match(r"Connect to (\S+),", proxy.stdout.readline())[1]
        holders = {"/java": start_java(java, address, stack)}
        wait_until(lambda: writer.has("/java"), "the Java client holds its node")
        kazoo, holders["/kazoo"] = start_kazoo(address, stack)

        # For a whole timeout the clients send nothing but their pings.
        news = dict(make_news() for _ in range(round(TIMEOUT / INTERVAL)))
        delays = {}
        for name, heard in holders.items():
            wait_until(lambda: heard.keys() >= news.keys(), f"{name} has had every event")
            delays[name] = [heard[path] - made_at for path, made_at in news.items()]
            assert not heard.keys() & {"Disconnected", "SUSPENDED"}
        assert max(delays["/java"]) < TIMEOUT / 8
        # kazoo 2.8 pings only after a silence, so steady events make ZooKeeper expire it. Here they pause once its ping
        # is overdue, which brings the ping about. Until then none is delayed.
        assert max(delays["/kazoo"][:len(news) // 4]) < TIMEOUT / 8

        kazoo.exists("/")
        print("black-hole to-server", file=proxy.stdin, flush=True)
        proxy.stdout.readline()
        first_after_cut, _ = make_news()
        last_held_at = {}

        def have_expired():
            make_news()
            asked_at = time.monotonic()
            held = [name for name in holders if writer.has(name)]
            last_held_at.update(dict.fromkeys(held, asked_at))
            return not held
        wait_until(have_expired, "both sessions have expired")

        for name, doubt in ("/java", "Disconnected"), ("/kazoo", "SUSPENDED"):
            assert first_after_cut in holders[name]
            assert holders[name].get(doubt, float("inf")) < last_held_at[name], f"{name} outlived its session"

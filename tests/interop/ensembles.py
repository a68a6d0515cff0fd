"""Ensembles of real processes, and a load that runs on them in the background."""

import concurrent.futures
import contextlib
import itertools
import json
import re
import shutil
import subprocess
import threading

import wire
from client import PATIENCE, wait_until
from servers import ROOKERY, SUPER, free_port
from writer import Writer


def rookery(*words, status=0, **options):
    """Runs the rookery program, and asserts that it exits with `status`."""
    done = subprocess.run([ROOKERY, *map(str, words)], capture_output=True, text=True, timeout=3 * PATIENCE,
                          **{"input": "", **options})
    assert done.returncode == status, done.stdout + done.stderr
    return done


def members(server, *words):
    """Runs `rookery members` against the server, and returns the members that it then lists, by their ids."""
    listing = json.loads(rookery("members", "--config", server.folder / "zoo.cfg", "--json", *words).stdout)
    return {member["id"]: member for member in listing["members"]}


def refusal(server, *words):
    """Runs a `rookery members` command that must fail, and returns its error message."""
    return rookery("members", "--config", server.folder / "zoo.cfg", *words, status=1).stderr


def mode(server):
    """Returns the mode that `srvr` reports, or None if the server does not serve."""
    assert server.process.poll() is None, server.log()
    with contextlib.suppress(ConnectionError, TimeoutError):
        found = re.search(r"^Mode: (.*)$", server.word("srvr", patience=2), re.MULTILINE)
        return found and found[1]


def wait_for_log(server, text):
    wait_until(lambda: text in server.log(), f"the log says {text!r}")


def wipe(server):
    shutil.rmtree(server.data)
    give_id(server, server.id)


def give_id(server, number):
    server.id = number
    server.data.mkdir(exist_ok=True)
    (server.data / "myid").write_text(f"{number}\n")


def tree_of(server):
    """Syncs, and then returns the hash of the data, the Stat and the children of every node, by its path."""
    client = server.connect(SUPER)
    client.ok(wire.sync("/"))
    nodes, pending = {}, ["/"]
    while pending:
        paths, pending = pending[:100], pending[100:]
        replies = client.calls(*(read(path) for path in paths for read in (wire.get_data, wire.get_children)))
        for path, data, children in zip(paths, replies[::2], replies[1::2]):
            nodes[path] = hash(data.value[0]), data.value[1], children.value
            pending += [f"{path.rstrip('/')}/{name}" for name in children.value]
    return nodes


class Ensemble(list):
    """A list of servers, each with an `id`, a `peer_port`, an `election_port` and a `line`."""

    def __init__(self, new_server, voters=3, observers=0, keys=(), host="127.0.0.1"):
        self.new_server, self.keys, self.host = new_server, dict(keys), host
        for role in ["participant"] * voters + ["observer"] * observers:
            self.enlist(role)

    def enlist(self, role="participant"):
        """Adds a server, not yet started, and lists it in everyone's next zoo.cfg."""
        server = self.new_server(self.keys)
        give_id(server, len(self) + 1)
        server.peer_port, server.election_port = free_port(), free_port()
        server.line = (f"server.{server.id}={self.host.format(server.id)}:{server.peer_port}:{server.election_port}:"
                       f"{role};127.0.0.1:{server.port}")
        self.append(server)
        for member in self:
            member.keys.update(other.line.split("=") for other in self)
        return server

    def start(self):
        for server in self:
            server.launch()
        self.leader()
        return self

    def without(self, *absent):
        return [server for server in self if server not in absent]

    def leader(self, *absent):
        """Waits until all members but those in `absent` serve and exactly one of them leads. Returns that leader."""
        def find():
            modes = {server: mode(server) for server in self.without(*absent)}
            leaders = [server for server in modes if modes[server] == "leader"]
            return set(modes.values()) <= {"leader", "follower", "observer"} and len(leaders) == 1 and leaders[0]
        return wait_until(find, "there is a leader")

    def follower(self):
        return self.without(self.leader())[0]

    def wait_for_votes(self):
        wait_until(lambda: [member["votes"] for member in members(self.leader()).values()] == [True] * len(self)
                   and self.leader().metric("quorum_size") == len(self), "all members vote")

    def check_identical(self):
        first, *others = map(tree_of, self)
        assert all(other == first for other in others), "the replicas differ"


class RoamingWriter(Writer):
    """Behaves as a stock client: it leaves a member that closes its connection, or is silent for too long."""

    SESSION_SECONDS = 9

    def __init__(self, server, ensemble):
        super().__init__(server, f"/writer{server.id}", timeout=1000 * self.SESSION_SECONDS)
        self.client.ok(wire.create(f"{self.root}/alive", mode=wire.Mode.ephemeral))
        self.server, self.others, self.moves = server, itertools.cycle(ensemble), 0

    def run(self, stopping):
        while not stopping.wait(0.02):
            try:
                self.client.connection.socket.settimeout(self.SESSION_SECONDS * 2 / 3)
                self.fill_window()
                while self.acknowledged < self.sent:
                    self.take_reply()
            except (ConnectionError, TimeoutError):
                self.moves += 1
                wait_until(self.move, "a member takes the session")
        self.check_and_resume(self.server)
        assert self.client.has(f"{self.root}/alive")

    def move(self):
        self.server = next(self.others)
        with contextlib.suppress(ConnectionError):
            self.check_and_resume(self.server)
            return True


class Load:
    """Runs a writer on each of `servers` during a `with` block. At the end, each writer checks all that it wrote."""

    def __init__(self, servers):
        self.writers = {server: RoamingWriter(server, servers) for server in servers}
        self.stopping = threading.Event()
        self.threads = concurrent.futures.ThreadPoolExecutor(len(servers))

    def __enter__(self):
        self.runs = [self.threads.submit(writer.run, self.stopping) for writer in self.writers.values()]
        self.wait_for_progress()
        return self

    def __exit__(self, *failure):
        self.stopping.set()
        self.threads.shutdown()
        self.raise_failures()

    def raise_failures(self):
        for run in self.runs:
            if run.done():
                run.result()

    def wait_for_progress(self, *absent):
        """Waits until each writer has had 100 new writes acknowledged, unless it started on a member in `absent`."""
        marks = {writer: writer.sent + 100 for server, writer in self.writers.items() if server not in absent}
        wait_until(lambda: self.raise_failures() or all(writer.acknowledged > marks[writer] for writer in marks),
                   "the writers make progress")

    def moves(self, servers):
        return sum(self.writers[server].moves for server in servers)

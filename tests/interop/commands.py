"""Running rookery's subcommands against servers that a module's tests share."""

import contextlib
import json
import os
import subprocess

import pytest

import wire
from client import PATIENCE
from ensembles import Ensemble
from servers import ROOKERY, Rookery, ZooKeeper

ANN = "ann:secret"
ONLY_ANN = [wire.Acl(wire.ALL, "digest", wire.digest(ANN))]


class Place:
    """A server, and a node there that a test has to itself."""

    def __init__(self, server, root):
        self.server, self.root = server, root
        self.client = server.connect(ANN, timeout=100_000)
        self.client.ok(wire.create(root))
        self.address = f"127.0.0.1:{server.port}"
        self.processes = []

    def line(self, name, *words):
        """Returns a command line. An @ at the start of a word stands for the test's own node, `root`."""
        words = [self.root + word[1:] if str(word).startswith("@") else str(word) for word in words]
        return [str(ROOKERY), name, "--server", self.address, *words]

    def run(self, *words, status=0, login=None, **options):
        done = subprocess.run(self.line(*words), capture_output=True, timeout=3 * PATIENCE,
                              **{"input": "", "text": True, "env": environment(login), **options})
        assert done.returncode == status, (done.stdout, done.stderr)
        return done

    def lines(self, *words, **options):
        return self.run(*words, **options).stdout.replace(self.root, "@").splitlines()

    def json(self, *words, **options):
        return [json.loads(line) for line in self.lines(*words, "--json", **options)]

    def start(self, *words, **options):
        self.processes.append(subprocess.Popen(self.line(*words), text=True, stdin=subprocess.PIPE,
                                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options))
        return self.processes[-1]

    def make(self, *names, data=b"", acl=wire.OPEN):
        for first in range(0, len(names), 800):
            parts = (wire.create(f"{self.root}/{name}", data, acl) for name in names[first:first + 800])
            assert all(error == wire.Error.Ok for _, error, _ in self.client.ok(wire.multi(*parts)))

    def data(self, name):
        self.client.ok(wire.sync("/"))
        return self.client.ok(wire.get_data(f"{self.root}/{name}"))[0]

    def names(self, name=""):
        self.client.ok(wire.sync("/"))
        reply = self.client.call(wire.get_children(f"{self.root}/{name}".rstrip("/")))
        return [] if reply.error == wire.Error.NoNode else sorted(reply.value)


def environment(login=None):
    return {**os.environ, **({"ROOKERY_DIGEST": login} if login else {})}


@pytest.fixture(scope="module")
def shared_servers(tmp_path_factory):
    """Maps "rookery" to a follower of three members, and "zookeeper" to a ZooKeeper. Each starts at its first use."""
    with contextlib.ExitStack() as stack:
        def new(keys, kind=Rookery):
            server = kind(tmp_path_factory.mktemp("server") / "1", {"enforceQuota": "true", **keys})
            stack.callback(server.discard)
            return server

        class Started(dict):
            def __missing__(self, kind):
                self[kind] = Ensemble(new).start().follower() if kind == "rookery" else new({}, ZooKeeper).start()
                return self[kind]
        yield Started()


def place_on(server):
    place = Place(server, f"/test{len(server.connections)}")
    yield place
    for process in place.processes:
        process.kill()
        process.wait()


@pytest.fixture
def here(shared_servers):
    yield from place_on(shared_servers["rookery"])


@pytest.fixture
def at_zookeeper(shared_servers):
    yield from place_on(shared_servers["zookeeper"])


@pytest.fixture(params=["rookery", "zookeeper"])
def anywhere(request, shared_servers):
    yield from place_on(shared_servers[request.param])

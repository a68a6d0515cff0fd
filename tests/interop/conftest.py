"""Fixtures for tests that meet a server as its clients do: as a process, over loopback sockets.

    /usr/bin/python3 -m pytest tests/interop                       tests $ROOKERY_BIN, by default the release build
    /usr/bin/python3 -m pytest tests/interop --server=zookeeper    checks the tests' expectations against ZooKeeper
    /usr/bin/python3 -m pytest tests/interop --io-threads=0        runs every server with that ioThreads
"""

import itertools
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("browser", "client", "commands", "comparison", "ensembles", "programs", "servers",
                               "web_client", "wire", "writer")

from commands import anywhere, at_zookeeper, here, shared_servers  # noqa: E402, F401
from ensembles import Ensemble  # noqa: E402
from network import build_resolver  # noqa: E402
from scenarios.trial import Trial  # noqa: E402
from servers import QUICK_JVM, ROOT, Rookery, ZooKeeper  # noqa: E402

# For zkCli, and for the Java client's TLS.
MORE_JARS = ["commons-cli", "netty-codec", "netty-resolver"]


def pytest_addoption(parser):
    parser.addoption("--server", choices=["rookery", "zookeeper"], default="rookery", help="the server to test")
    parser.addoption("--io-threads", type=int, help="ioThreads; by default 2 in most tests, and 0 in the others")
    parser.addoption("--regenerate", action="store_true", help="rewrite the expected output in tests/scripts")


def pytest_runtest_setup(item):
    if item.config.getoption("server") == "zookeeper" and item.get_closest_marker("rookery_only"):
        pytest.skip("ZooKeeper does not promise this")


def io_threads_of(request: pytest.FixtureRequest) -> int:
    """The number does not depend on the machine. One test in four, picked by its name, runs without I/O threads."""
    chosen = request.config.getoption("io_threads")
    if chosen is not None:
        return int(chosen)
    return 0 if zlib.crc32(request.node.name.encode()) % 4 == 0 else 2


@pytest.fixture
def new_server(request, tmp_path):
    """Makes a server that is not yet started, and ends with the test: new_server(keys, kind=Rookery or ZooKeeper)."""
    tested = {"rookery": Rookery, "zookeeper": ZooKeeper}[request.config.getoption("server")]
    numbers = itertools.count(1)

    def make(keys=(), kind=tested):
        server = kind(tmp_path / f"server{next(numbers)}", keys)
        if kind is Rookery:
            server.keys.setdefault("ioThreads", io_threads_of(request))
        request.addfinalizer(lambda: shutil.rmtree(server.folder))
        request.addfinalizer(server.discard)
        return server

    return make


@pytest.fixture
def server(new_server):
    """A running server with the usual settings. It must still serve when the test ends."""
    running = new_server().start()
    yield running
    assert "Mode: " in running.word("srvr")


@pytest.fixture
def client(server):
    return server.connect()


@pytest.fixture
def new_ensemble(new_server):
    """Makes ensembles of Rookery, not yet started: new_ensemble(voters=3, observers=0, keys={})."""
    return lambda **options: Ensemble(lambda keys: new_server(keys, Rookery), **options)


@pytest.fixture
def ensemble(new_ensemble):
    """Three members that serve."""
    return new_ensemble().start()


@pytest.fixture(scope="session")
def resolver(tmp_path_factory):
    return build_resolver(tmp_path_factory.mktemp("resolver"))


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    """The first words of a command that runs one of ZooKeeper's classes, or one of the programs in java/."""
    jars = subprocess.check_output([ROOT / "tools/zookeeper/classpath"], text=True).strip()
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", *(f"-J{flag}" for flag in QUICK_JVM), "-proc:none", "-cp", jars, "-d", classes,
                    *Path(__file__).with_name("java").glob("*.java")], check=True)
    return ["java", *QUICK_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp",
            ":".join([jars, *(f"/usr/share/java/{name}.jar" for name in MORE_JARS), str(classes)])]


@pytest.fixture
def trial(tmp_path, tmp_path_factory):
    with Trial(Rookery, tmp_path, tmp_path_factory.getbasetemp()) as running:
        yield running
        for member in running.ensemble:
            print(f"member {member.id}:\n{running.log(member)[-4000:]}")  # pytest shows it with a failure.
        print(running.outcome)

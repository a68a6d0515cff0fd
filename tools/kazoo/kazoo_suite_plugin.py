"""The pytest plugin behind tools/kazoo/suite: where kazoo's harness runs `java`, it runs the server command.

The harness still writes zoo.cfg and myid, and still decides when each member starts and stops.
Its zoo.cfg has tickTime, dataDir, clientPort, maxClientCnxns, admin.serverPort, authProvider.1,
4lw.commands.whitelist and reconfigEnabled, and in an ensemble initLimit, syncLimit, peerType and
server.N=HOST:PORT:PORT:participant. This plugin makes HOST 127.0.0.1 and adds:

  clientPortAddress=127.0.0.1
  admin.serverAddress=127.0.0.1
  readonlymode.enabled=true
  DigestAuthenticationProvider.superDigest=super:...
  java.security.auth.login.config=PATH    a JAAS file with DigestLoginModule users; from test_sasl.py on
"""

from __future__ import annotations

import contextlib
import json
import logging
import os
import socket
import subprocess
import types
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from kazoo.client import KazooClient  # type: ignore[import]
from kazoo.testing import KazooTestHarness, common, harness  # type: ignore[import]

RUN = json.loads(os.environ["KAZOO_SUITE"])

LEFT_OUT = {
    # The name of this test's file differs between Debian 12's kazoo and 13's.
    "*::TestReadOnlyMode::test_read_only":
        "expects a member without a quorum to resume a session. ZooKeeper 3.9 refuses that too, "
        "unless localSessionsEnabled, which Rookery lacks, has made the session local",
    "test_client.py::TestClientConstructor::test_invalid_hostname":
        "uses no server, and would look up a host name in the DNS",
    "test_client.py::TestClientConstructor::test_connection_timeout":
        "uses no server, and would connect to port 9, which is not the suite's",
}
NEED_AN_ENSEMBLE = {
    "*::test_update_host_list": "stops one member and expects the client to move to another",
    "test_client.py::TestReconfig::*": "a standalone server has no membership to change",
}

JVM_ONLY = ("file.encoding", "java.awt.", "log4j.", "zookeeper.log.dir", "zookeeper.root.logger")
JAAS = "java.security.auth.login.config"


def launch(args: list[str]) -> subprocess.Popen[bytes]:
    """Takes the harness's `java ... -Dname=value ... zoo.cfg` and starts the server command instead."""
    properties = dict(arg[2:].split("=", 1) for arg in args
                      if arg.startswith("-D") and not arg[2:].startswith(JVM_ONLY))
    if not Path(properties[JAAS]).read_text():
        del properties[JAAS]
    keys = ["clientPortAddress=127.0.0.1", "admin.serverAddress=127.0.0.1",
            *(f"{name.removeprefix('zookeeper.')}={value}" for name, value in properties.items())]
    # The harness writes its file anew at every restart, which would undo what a server with
    # reconfigEnabled has saved there. The server gets a copy that is written once.
    original = Path(args[-1])
    config = original.parent / "conf/zoo.cfg"
    if not config.exists():
        config.parent.mkdir()
        config.write_text(original.read_text().replace("=localhost:", "=127.0.0.1:") + "\n".join([*keys, ""]))
    # ZooKeeper reads a zoo.cfg key K as the property zookeeper.K, so it can get the properties
    # that lack this prefix only as JVM options. tools/zookeeper/server takes those from JVMFLAGS.
    flags = [os.environ.get("JVMFLAGS", ""), "-Dfile.encoding=UTF-8",
             *(f"-D{name}={value}" for name, value in properties.items() if not name.startswith("zookeeper."))]
    return subprocess.Popen([*RUN["command"], str(config)], cwd=RUN["folder"],
                            env={**os.environ, "JVMFLAGS": " ".join(flags)})


def pytest_configure() -> None:
    common.subprocess = types.SimpleNamespace(Popen=launch)
    common.ManagedZooKeeper.classpath = ""
    # Some tests leave clients running, whose complaints would bury the summary.
    logging.getLogger("kazoo").addHandler(logging.NullHandler())


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    patterns = [*LEFT_OUT, *(NEED_AN_ENSEMBLE if RUN["standalone"] else ())]
    left_out = [item for item in items if any(fnmatchcase(item.nodeid, pattern) for pattern in patterns)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def record(outcome: str) -> None:
    with open(RUN["outcomes"], "a") as outcomes:
        outcomes.write(f"{outcome}\n")


_phases: list[str] = []


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Records one outcome for each test, which is the worst of its setup, call and teardown."""
    _phases.append(report.outcome)
    if report.when == "teardown":
        record(min(_phases, key=["failed", "skipped", "passed"].index))
        _phases.clear()


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        record("failed")


@pytest.fixture(scope="session")
def first_session() -> None:
    """Opens one session. If the server grants none, the tests that need it fail at once and do not each time out."""
    cluster = harness.get_global_cluster()
    cluster.start()
    client = KazooClient(",".join(member.address for member in cluster))
    connected = client.start_async()
    try:
        for _ in range(60):
            if connected.wait(1):
                return
            if all(member.process.poll() is not None for member in cluster):
                break
        pytest.fail("the server granted no session; its output is with the first error", pytrace=False)
    finally:
        client.stop()
        client.close()


@pytest.fixture(autouse=True)
def members_stay_up(request: pytest.FixtureRequest) -> Iterator[None]:
    """A member that ends by itself fails the test, and the harness starts it again for the next."""
    if not isinstance(request.instance, KazooTestHarness):
        yield
        return
    request.getfixturevalue("first_session")
    yield
    ended = [member for member in harness.CLUSTER if member.running and member.process.poll() is not None]
    for member in ended:
        member.stop()
    if ended:
        pytest.fail("; ".join(f"server {member.server_info.server_id} ended by itself, "
                              f"status {member.process.returncode}" for member in ended), pytrace=False)


@pytest.fixture(autouse=True)
def ports_of_the_refused_member(request: pytest.FixtureRequest) -> Iterator[None]:
    """test_no_super_auth proposes a member on fixed ports. Holding them means that a server which
    wrongly accepts the proposal connects to no other program."""
    with contextlib.ExitStack() as held:
        if request.node.name == "test_no_super_auth":
            for port in (1234, 2345, 3456):
                try:
                    held.enter_context(socket.socket()).bind(("127.0.0.1", port))
                except OSError:
                    pytest.skip(f"port {port}, which this test names, is in use")
        yield

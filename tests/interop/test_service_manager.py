"""What `rookery serve` tells systemd."""

import pytest

import wire
from notices import Notices

pytestmark = pytest.mark.rookery_only

LOADING = {"STATUS": "Loading the data"}
WAITING = {"READY": "1", "STATUS": "Waiting for a quorum"}
SERVING = {"READY": "1", "STATUS": "Serving"}
STOPPING = {"STOPPING": "1", "STATUS": "Stopping"}


def test_a_single_server_is_ready_once_it_has_replayed_its_log(new_server):
    server = new_server().start()
    client = server.connect()
    for number in range(200):
        client.ok(wire.create(f"/{number}"))
    server.kill()
    with Notices() as notices:
        server.launch(notices.wrapper)
        assert [notices.next(), notices.next()] == [LOADING, SERVING]
        server.connect().ok(wire.exists("/199"))
        assert server.stop() == 0
        assert notices.rest() == [STOPPING]


def test_a_member_is_ready_without_a_quorum_and_says_when_it_has_one(new_ensemble):
    first, *others = new_ensemble()
    with Notices() as notices:
        first.launch(notices.wrapper)
        assert [notices.next(), notices.next()] == [LOADING, WAITING]
        for other in others:
            other.launch()
        assert notices.next() == SERVING
        for other in others:
            other.kill()
        assert notices.next() == WAITING


def test_a_start_that_fails_is_never_ready(server, new_server):
    second = new_server({"clientPort": server.port})
    with Notices() as notices:
        second.launch(notices.wrapper)
        assert second.process.wait() == 1
        assert notices.rest() == [LOADING]


def test_it_serves_though_nobody_listens_for_notices(new_server, tmp_path):
    server = new_server().start(["env", f"NOTIFY_SOCKET={tmp_path}/none"])
    assert "cannot notify the service manager" in server.log()

"""The metrics, and the monitors that read them or the four-letter words."""

import re
import subprocess

import pytest

import wire
from client import wait_until
from servers import ROOT
from terminal import Terminal
from web_client import HTTP, Http

pytestmark = pytest.mark.rookery_only

ALERTS = ROOT / "tools/packaging/alerts.yml"
READS = 'request_duration_seconds_count{kind="read"}'
WRITES = 'request_duration_seconds_count{kind="write"}'


def promtool(*words, text=""):
    done = subprocess.run([ROOT / "tools/prometheus/promtool", *words], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(server):
    return Http(server).expect(200, "GET", "/metrics").body.decode()


def metrics(server):
    return {name: float(value) for name, value in re.findall(r"^rookery_(\S+) (\S+)$", scrape(server), re.MULTILINE)}


def wait_for(server, **expected):
    wait_until(lambda: expected.items() <= metrics(server).items(), f"the metrics have {expected}")


def test_promtool_accepts_the_rules_and_they_fire():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ROOT / "tests/interop/alerts_test.yml")


def test_promtool_accepts_the_metrics_and_rules_and_docs_name_real_ones(new_ensemble):
    text = scrape(new_ensemble(keys=HTTP).start().follower())
    promtool("check", "metrics", text=text)

    def names_in(file):
        names = re.findall(r"\b(?:rookery|process)_[a-z_]+\b", file.read_text())
        return {re.sub(r"_(bucket|count|sum)$", "", name) for name in names}

    served = set(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE))
    assert names_in(ROOT / "docs/monitoring.md") == served
    assert names_in(ALERTS) | names_in(ROOT / "docs/troubleshooting.md") <= served


def test_metrics_count_what_clients_do(new_server):
    server = new_server(HTTP).start()
    client = server.connect()
    client.ok(wire.create("/secret"), wire.add_watch("/secret"))
    before = metrics(server)
    client.ok(*[wire.get_data("/secret")] * 5, *[wire.set_data("/secret"), wire.get_data("/secret")] * 3)
    server.word("srst")
    after = metrics(server)
    assert [after[name] - before[name] for name in (READS, WRITES, "watch_events_total")] == [8, 3, 3]
    assert after["log_sync_duration_seconds_count"] > before["log_sync_duration_seconds_count"]
    assert 0 < after['request_duration_seconds_sum{kind="read"}']
    assert (after["watches"], after["sessions"]) == (1, 1) and after["history_bytes"] > before["history_bytes"]
    assert "secret" not in scrape(server)

    server.connect().ok(wire.close_session())
    server.connect(timeout=200)
    wait_for(server, sessions=1, sessions_expired_total=1)
    server.restart("kill")
    assert metrics(server)["sessions_expired_total"] == 0


def test_metrics_show_a_stream_that_lags(new_server):
    server = new_server(HTTP).start()
    reader, writer = server.connect(), server.connect()
    reader.ok(wire.open_stream("/", wire.Delivery.every, credit=0))
    writer.ok(*(wire.create(f"/{number}") for number in range(7)))
    wait_for(server, streams=1, streams_behind=1, stream_lag_transactions=7)
    reader.ok(wire.grant_credit(1 << 20))
    wait_for(server, streams=1, streams_behind=0, stream_lag_transactions=0)


def test_metrics_show_the_loss_of_members(new_ensemble):
    ensemble = new_ensemble(keys=HTTP).start()
    leader = ensemble.leader()
    first, second = ensemble.without(leader)
    wait_for(leader, ready=1, leader=1, voters=3)
    wait_for(first, ready=1, leader=0, replication_lag_transactions=0)
    second.kill()
    wait_for(first, ready=1, **{f'peer_up{{peer="{second.id}"}}': 0, f'peer_up{{peer="{leader.id}"}}': 1})
    leader.kill()
    wait_for(first, ready=0, leader=0)


def test_zktop_shows_the_members_and_their_clients(ensemble):
    leader = ensemble.leader()
    client = leader.connect()
    client.ok(wire.create("/seen"))
    wanted = [f"{server.port} {'L' if server is leader else 'F'}" for server in ensemble]
    wanted += [f"{client.connection.socket.getsockname()[1]} {ensemble.index(leader)} 1",
               f"nodecount:{leader.metric('znode_count')} zxid:0x"]
    with Terminal("zktop", "--servers", ",".join(f"127.0.0.1:{server.port}" for server in ensemble)) as screen:
        wait_until(lambda: all(map(screen.has_shown, wanted)), f"zktop shows {wanted}")

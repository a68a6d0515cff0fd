"""The four-letter words, in the shapes that monitors parse."""

import re

import pytest

import wire
from wire import Mode

VERSION = r"3\.9\.\d+-.*, built on .+"
CONNECTION = r" /127\.0\.0\.1:\d+\[\d\]\(queued=\d+,recved=\d+,sent=\d+"
SUMMARY = (r"Latency min/avg/max: \d+/\d+\.\d+/\d+\nReceived: \d+\nSent: \d+\nConnections: \d+\nOutstanding: \d+\n"
           r"Zxid: 0x{zxid:x}\nMode: standalone\nNode count: 6\n")


@pytest.fixture
def busy(client):
    """A client with an ephemeral node and a watch on it."""
    client.ok(wire.create("/mine", b"12345", mode=Mode.ephemeral), wire.get_data("/mine", watch=True))
    return client


def fields(text, separator):
    return dict(line.split(separator, 1) for line in text.splitlines() if separator in line)


def test_short_answers(server):
    assert [server.word(word) for word in ("ruok", "isro", "crst", "srst")] == [
        "imok", "rw", "Connection stats reset.\n", "Server stats reset.\n"]
    assert server.word("ruok\n") == "imok"
    assert re.fullmatch(r"datadir_size: \d+\nlogdir_size: \d+\n", server.word("dirs"))


def test_srvr_and_stat(server, busy):
    summary = SUMMARY.format(zxid=busy.last_zxid)
    assert re.fullmatch(rf"Zookeeper version: {VERSION}\n{summary}", server.word("srvr"))
    assert re.fullmatch(rf"Zookeeper version: {VERSION}\nClients:\n({CONNECTION}\)\n){{2,}}\n{summary}",
                        server.word("stat"))


def test_cons(server, busy):
    text = server.word("cons")
    assert re.fullmatch(rf"({CONNECTION}.*\)\n)+\n", text)
    assert re.search(rf"{CONNECTION},sid={busy.session:#x},lop=GETD,est=\d{{13}},to=30000,lcxid=0x2,"
                     rf"lzxid={busy.last_zxid:#x},lresp=\d+,llat=\d+,minlat=\d+,avglat=\d+,maxlat=\d+\)\n", text)


def test_mntr(server, client):
    before = server.metric("approximate_data_size")
    client.ok(wire.create("/mine", b"12345", mode=Mode.ephemeral), wire.get_data("/mine", watch=True))
    values = fields(server.word("mntr"), "\t")
    assert list(values)[:2] == ["zk_version", "zk_server_state"]
    assert re.fullmatch(VERSION, values["zk_version"])
    exact = {"server_state": "standalone", "znode_count": "6", "watch_count": "1", "ephemerals_count": "1",
             "global_sessions": "1", "approximate_data_size": str(before + len("/mine12345"))}
    assert {key: values[f"zk_{key}"] for key in exact} == exact
    assert float(values["zk_avg_latency"]) >= 0
    for key in ("min_latency", "max_latency", "outstanding_requests", "uptime"):
        assert int(values[f"zk_{key}"]) >= 0
    for key in ("packets_received", "packets_sent", "num_alive_connections", "open_file_descriptor_count",
                "max_file_descriptor_count"):
        assert int(values[f"zk_{key}"]) >= 2


def test_conf_and_envi(server):
    conf = fields(server.word("conf"), "=")
    exact = {"clientPort": str(server.port), "secureClientPort": "-1", "tickTime": "100", "maxClientCnxns": "0",
             "minSessionTimeout": "200", "maxSessionTimeout": "120000", "clientPortListenBacklog": "-1"}
    assert {key: conf[key] for key in exact} == exact
    assert conf["dataDir"].startswith(str(server.data))
    assert {"dataDirSize", "dataLogDir", "dataLogSize", "serverId"} <= set(conf)
    envi = server.word("envi")
    assert envi.startswith("Environment:\n")
    assert re.fullmatch(VERSION, fields(envi, "=")["zookeeper.version"])
    assert {"host.name", "os.name"} <= set(fields(envi, "="))


def test_watch_and_session_listings(server, busy):
    session = f"{busy.session:#x}"
    assert server.word("wchs") == "1 connections watching 1 paths\nTotal watches:1\n"
    assert server.word("wchc") == f"{session}\n\t/mine\n\n"
    assert server.word("wchp") == f"/mine\n\t{session}\n\n"
    dump = server.word("dump")
    assert re.match(r"SessionTracker dump:\nSession Sets \(\d+\)/\(1\):\n", dump)
    assert f"\t{session}\n" in dump
    assert f"ephemeral nodes dump:\nSessions with Ephemerals (1):\n{session}:\n\t/mine\n" in dump


@pytest.mark.parametrize("whitelist, allowed", [("srvr", ["srvr"]), ("ruok, mntr", ["ruok", "srvr", "mntr"]),
                                                pytest.param(None, ["srvr"], marks=pytest.mark.rookery_only)])
def test_whitelist(new_server, whitelist, allowed):
    server = new_server({"4lw.commands.whitelist": whitelist}).start()
    assert allowed == [word for word in ("ruok", "srvr", "mntr", "dump", "isro", "wchp")
                       if server.word(word) != f"{word} is not executed because it is not in the whitelist.\n"]


def test_only_a_known_word_at_the_start_is_a_word(server, client):
    assert server.word("what") == ""
    client.connection.write(b"ruok")
    assert client.connection.read_to_end() == b""

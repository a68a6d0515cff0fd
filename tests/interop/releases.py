"""Data that each release wrote. It is kept in released/, so that the tests can check that later versions read it.

    ROOKERY_BIN=PROGRAM /usr/bin/python3 tests/interop/releases.py    adds released/VERSION.tar.gz

An archive has a killed server's data folder, a backup, and what clients saw of each. Never replace an archive.
"""

import json
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import wire
from ensembles import rookery
from servers import SUPER, Rookery
from wire import Acl, Mode

RELEASED = Path(__file__).with_name("released")
LONGEST_MS = 2**40 - 1
KEYS = {"enforceQuota": "true", "history.maxAgeMs": LONGEST_MS}
QUOTA = "/zookeeper/quota/limited"
ANN = "ann:pw"


def as_json(value):
    return json.loads(json.dumps(value, default=bytes.hex))


def nodes_of(client):
    nodes, pending = {}, ["/"]
    while pending:
        path = pending.pop()
        nodes[path] = client.ok(wire.get_data(path)), client.ok(wire.get_acl(path))[0]
        pending += [f"{path.rstrip('/')}/{name}" for name in client.ok(wire.get_children(path))]
    return as_json(nodes)


def history_of(client):
    """Returns every change in the history that the client may see."""
    end = client.call(wire.ping()).zxid
    client.ok(wire.open_stream("/", wire.Delivery.every, credit=1 << 30, after=0))
    batches = [client.receive()]
    while batches[-1].position < end:
        batches.append(client.receive())
    client.ok(wire.close_stream())
    return as_json([change for batch in batches for change in batch.changes])


def write_every_kind(server, root):
    """Makes every kind of write below `root`. Returns a client whose session is left open."""
    ann, leaver = server.connect(ANN, timeout=120_000), server.connect()
    ann.ok(wire.create(root, b"data"), wire.create(f"{root}/null", None), wire.create(f"{root}/zoë", bytes(range(256))),
           wire.create(f"{root}/secret", b"hidden", [Acl(wire.ALL, "auth", "")]),
           wire.create(f"{root}/mine", mode=Mode.ephemeral), wire.create(f"{root}/job-", mode=Mode.sequential),
           wire.create_container(f"{root}/box"), wire.create(f"{root}/box/last"),
           wire.create_ttl(f"{root}/slow", ttl=LONGEST_MS), wire.create(f"/limited{root}", b"counted"),
           wire.multi(wire.set_data(root, b"newer"), wire.create(f"{root}/gone"), wire.check(root, 1)),
           wire.set_acl(f"{root}/null", [Acl(wire.READ, "ip", "127.0.0.0/8")]), wire.delete(f"{root}/gone"))
    assert ann.call(wire.multi(wire.create(f"{root}/never"), wire.delete("/none"))).value[1].error
    leaver.ok(wire.create(f"{root}/left", mode=Mode.ephemeral), wire.close_session())
    return ann


def record(folder):
    server = Rookery(folder / "server", KEYS).start()
    try:
        root = server.connect(SUPER, timeout=120_000)
        root.ok(wire.create("/limited"), wire.create(QUOTA),
                wire.create(f"{QUOTA}/zookeeper_limits", b"count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3"),
                wire.create(f"{QUOTA}/zookeeper_stats", b"count=0,bytes=0"))
        owners = [write_every_kind(server, "/checkpoint")]
        rookery("backup", folder / "backup", "--config", server.write_config())  # This saves the only checkpoint.
        backed_up = nodes_of(root)
        owners.append(write_every_kind(server, "/log"))
        root.ok(wire.set_data("/checkpoint", b"from the log"))
        assert root.error(wire.create("/limited/refused")) == wire.Error.QuotaExceeded
        seen = {"backup": backed_up, "nodes": nodes_of(root), "history": history_of(root),
                "public history": history_of(server.connect()), "zxid": root.last_zxid,
                "sessions": as_json([(owner.session, owner.password) for owner in owners])}
        version = re.search(r"rookery-([\d.]+)", server.word("srvr"))[1]
    finally:
        server.kill()
    (server.data / "admin.token").unlink()
    shutil.move(server.data, folder / "data")
    (folder / "seen.json").write_text(json.dumps(seen))
    with tarfile.open(RELEASED / f"{version}.tar.gz", "x:gz") as archive:
        for name in "data", "backup", "seen.json":
            archive.add(folder / name, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))

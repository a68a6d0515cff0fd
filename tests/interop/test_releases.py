"""The data folder and the backup of each release open whole."""

import json
import subprocess

import pytest

import wire
from ensembles import rookery
from releases import KEYS, RELEASED, history_of, nodes_of
from servers import SUPER
from wire import Error, Mode

pytestmark = pytest.mark.rookery_only


@pytest.fixture(params=["0.1.0", "0.2.0"])
def seen(request, tmp_path):
    subprocess.run(["tar", "-xf", RELEASED / f"{request.param}.tar.gz", "-C", tmp_path], check=True)
    return json.loads((tmp_path / "seen.json").read_text())


def test_a_data_folder(seen, new_server, tmp_path):
    assert "is whole" in rookery("check", tmp_path / "data").stdout
    server = new_server({**KEYS, "dataDir": tmp_path / "data"}).start()
    root = server.connect(SUPER, last_zxid=seen["zxid"])
    assert nodes_of(root) == seen["nodes"]
    assert history_of(root) == seen["history"]
    assert history_of(server.connect()) == seen["public history"] != seen["history"]
    assert root.error(wire.create("/limited/more")) == Error.QuotaExceeded

    for (session, password), folder in zip(seen["sessions"], ["/checkpoint", "/log"], strict=True):
        owner = server.connect(session=session, password=bytes.fromhex(password))
        assert owner.ok(wire.get_ephemerals("/")) == [f"{folder}/mine"]
        assert owner.error(wire.get_data(f"{folder}/secret")) == Error.NoAuth
        assert owner.ok(wire.create(f"{folder}/job-", mode=Mode.sequential)) == f"{folder}/job-0000000009"
        owner.ok(wire.close_session())
        assert not root.has(f"{folder}/mine")

    # What this release adds to the folder goes with what was there.
    rookery("backup", tmp_path / "new backup", "--config", server.write_config())
    nodes = nodes_of(root)
    server.restart("kill")
    root = server.connect(SUPER)
    assert nodes_of(root) == nodes
    assert history_of(root)[:len(seen["history"])] == seen["history"]


def test_a_backup(seen, new_server, tmp_path):
    server = new_server(KEYS)
    rookery("restore", tmp_path / "backup", server.write_config())
    nodes = nodes_of(server.start().connect(SUPER))
    assert nodes.keys() ^ seen["backup"].keys() == {"/checkpoint/mine"}
    assert all(nodes[path] == seen["backup"][path] for path in nodes.keys() - {"/checkpoint"})

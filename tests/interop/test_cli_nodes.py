"""ls, tree, get, set, create, rm, stat, acl, quota, watch and history."""

import base64
import json
import re
import signal
import subprocess

import pytest

import wire
from client import PATIENCE
from commands import ANN, ONLY_ANN, Place
from ensembles import rookery
from servers import ROOKERY, Rookery, free_port
from terminal import Terminal

pytestmark = pytest.mark.rookery_only
BYTES = bytes(range(256)) * 40


def test_a_node_is_made_read_changed_and_removed(anywhere):
    assert anywhere.lines("create", "@/a", "one") == ["@/a"]
    anywhere.run("create", "@/a", status=5)
    assert anywhere.run("get", "@/a").stdout == "one"
    anywhere.run("set", "@/a", "two", "--if-version", 3, status=5)
    anywhere.run("set", "@/a", status=2)
    assert anywhere.json("set", "@/a", "two", "--if-version", 0)[0]["stat"]["version"] == 1
    [node] = anywhere.json("get", "@/a/")
    assert (node["path"], node["data"], node["encoding"]) == ("@/a", "two", "utf8")
    assert anywhere.json("stat", "@/a") == [{"path": "@/a", "stat": node["stat"]}]
    assert dict(map(str.split, anywhere.lines("stat", "@/a")))["mzxid"] == hex(int(node["stat"]["mzxid"]))
    anywhere.run("rm", "@", status=5)
    anywhere.run("rm", "@/a", "--if-version", 0, status=5)
    anywhere.run("rm", "@/missing", "@/a", status=3)
    for words in ["get"], ["stat"], ["ls"], ["ls", "-R"], ["tree"], ["rm", "-r"], ["acl"], ["quota"]:
        assert "/a" in anywhere.run(*words, "@/a", status=3).stderr
    anywhere.run("rm", "-f", "@/a")


def test_the_kinds_of_node(anywhere):
    assert "--parents" in anywhere.run("create", "@/a/b/c", status=3).stderr
    assert anywhere.lines("create", "-p", "--sequential", "@/a/b/c-") == ["@/a/b/c-0000000000"]
    assert anywhere.lines("create", "--sequential", "@/a/b/") == ["@/a/b/0000000001"]
    anywhere.run("create", "--container", "@/box")
    anywhere.run("create", "--ttl", 3_600_000, "@/brief")
    assert "rookery shell" in anywhere.run("create", "--ephemeral", "@/e", status=2).stderr
    assert anywhere.names() == ["a", "box", "brief"]


def test_data_is_kept_byte_for_byte(anywhere, tmp_path):
    (tmp_path / "data").write_bytes(BYTES)
    anywhere.run("create", "@/a", "--file", tmp_path / "data")
    assert anywhere.run("get", "@/a", text=False, input=b"").stdout == BYTES
    assert base64.b64decode(anywhere.json("get", "@/a")[0]["data"]) == BYTES
    anywhere.run("set", "@/a", "--file", "-", text=False, input=BYTES[::-1])
    assert anywhere.data("a") == BYTES[::-1]
    anywhere.run("set", "@/a", "--base64", "AP9h")
    assert anywhere.lines("get", "@/a", "--base64") == ["AP9h"]
    assert anywhere.lines("get", "@/a", "--hex")[0].split() == ["00000000", "00", "ff", "61", "|..a|"]


def test_no_word_means_anything_to_the_parser_when_it_is_data(here):
    here.make("a")
    for words in ["[1,2]"], ["{}"], ["++"], ["%%"], [""], ["ls"], ["-5"], ["a=b c"], ["--", "--json"], ["--", "--"]:
        here.run("set", "@/a", *words)
        assert here.data("a") == words[-1].encode()


def test_bad_input_is_named(here):
    here.make("a", data=b"kept")
    assert "starts with /" in here.run("get", "a", status=2).stderr
    assert "jute.maxbuffer" in here.run("set", "@/a", "--file", "/dev/zero", status=1).stderr
    assert "No such file" in here.run("set", "@/a", "--file", "/missing", status=1).stderr
    assert "directory" in here.run("set", "@/a", "--file", "/", status=1).stderr
    assert "base64" in here.run("set", "@/a", "-b", "?", status=2).stderr
    assert "entry 2" in here.run("acl", "set", "@/a", "world:anyone:r,world:anyone:x", status=2).stderr
    assert "one of" in here.run("watch", "@", "--scope", "all", status=2).stderr
    assert "whole number" in here.run("history", "@", "--after", "12z", status=2).stderr
    for path in "/", "@/", "":
        here.run("rm", "-r", path, status=2)
    here.run("set", "@/a/", "lost", status=2)
    here.run("acl", "set", "@/a/", "world:anyone:", status=2)
    assert "dash" in here.run("set", "@/a", "-hello", status=2).stderr
    assert here.data("a") == b"kept"
    rookery("get", "/", "--server", f"127.0.0.1:{free_port()}", "--timeout", 0.1, status=6)
    with open("/dev/full", "w") as full:
        assert subprocess.run(here.line("get", "@/a"), stdout=full).returncode == 1


@pytest.mark.parametrize("redirection, words, status", [
    ("2>/dev/full", ["get", "@/missing"], 3), ("2>&-", ["get", "@/missing"], 3), ("2>/dev/full", ["get"], 2),
    ("2>/dev/full", ["watch", "@", "--contents", "-n", 0], 0), ("2>/dev/full", ["lock", "@", "--", "/missing"], 127),
    ("<&- >&-", ["lock", "@", "--json", "--", "true"], 125), ("<&-", ["set", "@", "-f", "-"], 1), ("</", ["shell"], 1)])
def test_the_status_holds_with_a_full_or_closed_stream(here, redirection, words, status):
    line = ["sh", "-c", f'exec "$@" {redirection}', "sh", *here.line(*words)]
    assert subprocess.run(line, timeout=PATIENCE).returncode == status


def test_no_control_character_reaches_a_terminal(here):
    here.make("a", data="\x1b[2J\x9b\x7f\r é\tend".encode())
    here.make("b", data=b"\x9b2J end")
    for words in ["get", "@/a"], ["get", "@/b"], ["get", "@/a", "--json"], ["history", "@/a", "--data"]:
        with Terminal(*here.line(*words)) as terminal:
            assert not re.search(rb"[\x1b\x9b\x7f\r]", terminal.expect("end"))


def test_listing_and_drawing(anywhere):
    anywhere.make("b", "é", "a", "a/y", "a/x", "a/x/deep", "é/z", data=b"123")
    assert anywhere.lines("ls", "@") == ["a", "b", "é"]
    assert anywhere.json("ls", "@/a") == [{"name": "x"}, {"name": "y"}]
    assert re.fullmatch(r"- +0 +3 +2 20\S+Z a", anywhere.lines("ls", "-l", "@")[0])
    below = ["@/a", "@/a/x", "@/a/x/deep", "@/a/y", "@/b", "@/é", "@/é/z"]
    assert anywhere.lines("ls", "-R", "@") == below
    assert [node["path"] for node in anywhere.json("tree", "@")] == ["@", *below]
    assert anywhere.lines("tree", "@", "--depth", 2) == [
        "@", "├── a", "│   ├── x (+1)", "│   └── y", "├── b", "└── é", "    └── z"]


def test_a_tree_of_many_pages_is_listed_and_removed(anywhere):
    names = [f"n{number:04}" for number in range(4_500)]
    inner = [f"{name}/leaf" for name in names[::7]]
    anywhere.make(*names, *inner)
    assert anywhere.lines("ls", "@") == names
    assert anywhere.lines("ls", "-R", "@") == sorted(f"@/{name}" for name in names + inner)
    assert anywhere.json("rm", "-r", "@") == [{"path": "@", "removed": 1 + len(names) + len(inner)}]


def test_memory_does_not_grow_with_a_directory(new_server):
    place = Place(new_server({}, Rookery).start(), "/big")
    if place.server.is_sanitized():
        pytest.skip("a sanitizer keeps freed memory")

    def peak_kib(*words):
        """The peak memory of a direct child would include that of this process."""
        done = subprocess.run(["/usr/bin/time", "-f", "%M", *place.line(*words)], stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, check=True)
        return int(done.stderr)

    idle = peak_kib("ls", "@")
    place.make(*(f"{number:01000}" for number in range(40_000)))  # 40 MB of names.
    for words in ["ls", "@"], ["tree", "@"], ["rm", "-r", "@"]:
        assert peak_kib(*words) < idle + 20_000, words


def test_each_command_needs_its_permission(anywhere):
    anywhere.make("own", "own/child", data=b"secret", acl=ONLY_ANN)
    for words in (["get", "@/own"], ["stat", "@/own"], ["ls", "@/own"], ["tree", "@"], ["ls", "-R", "@"],
                  ["set", "@/own", "x"], ["create", "@/own/new"], ["acl", "@/own"], ["rm", "@/own/child"],
                  ["acl", "set", "@/own", "world:anyone:r"]):
        refused = anywhere.run(*words, status=4)
        assert "NoAuth" in refused.stderr and "child" not in refused.stdout and "secret" not in refused.stdout
        anywhere.run(*words, login=ANN)


def test_removing_a_tree_leaves_only_what_is_protected(anywhere):
    anywhere.make("a", "a/1", "z")
    anywhere.make("closed", "closed-leaf", "closed/kept", acl=ONLY_ANN)
    assert "/closed: " in anywhere.run("rm", "-r", "@", status=4).stderr
    assert anywhere.names() == ["closed"]
    anywhere.run("rm", "-r", "@", login=ANN)
    anywhere.run("stat", "@", status=3)


def test_acls(anywhere):
    anywhere.make("a", "a/b")
    assert anywhere.lines("acl", "@/a") == ["world:anyone:cdrwa"]
    anywhere.run("acl", "set", "@/a", "world:anyone:r", "--if-version", 5, status=5)
    anywhere.run("acl", "set", "@", "auth::cdrwa,ip:127.0.0.1:r", "-R", login=ANN)
    assert anywhere.lines("acl", "@/a/b", login=ANN) == [f"digest:{wire.digest(ANN)}:cdrwa", "ip:127.0.0.1:r"]
    assert anywhere.json("acl", "@")[0]["acl"][1] == {"scheme": "ip", "id": "127.0.0.1", "permissions": "r"}
    anywhere.run("acl", "set", "@", "world:anyone:r", "-R", status=4)
    assert "InvalidACL" in anywhere.run("acl", "set", "@", "world:ann:r", status=1, login=ANN).stderr


def test_quotas(anywhere):
    anywhere.make("q", "q/a", data=b"12345")
    anywhere.run("quota", "set", "@/q", "--hard-nodes", 2, "--bytes", 5_000_000_000)
    assert anywhere.json("quota", "set", "@/q", "--nodes", 1) == anywhere.json("quota", "@/q") == [
        {"path": "@/q", "used_nodes": 2, "used_bytes": 10, "nodes": 1, "bytes": 5_000_000_000, "hard_nodes": 2,
         "hard_bytes": None}]
    assert "QuotaExceeded" in anywhere.run("create", "@/q/b", status=1).stderr
    for nested in "@", "@/q/a":
        anywhere.run("quota", "set", nested, "--nodes", 9, status=5)
    assert anywhere.lines("quota", "rm", "@/q", "--hard-nodes")[1].split() == ["nodes", "2", "1", "-"]
    anywhere.run("create", "@/q/b")
    anywhere.run("acl", "set", f"/zookeeper/quota{anywhere.root}/q", "auth::cdrwa", "-R", login=ANN)
    for words in [], ["rm"], ["set", "--nodes", 5]:
        anywhere.run("quota", *words, "@/q", status=4)
    anywhere.run("quota", "rm", "@/q", login=ANN)
    assert anywhere.lines("ls", "/zookeeper/quota") == []


def watching(place, *words):
    watcher = place.start("watch", *words)
    assert watcher.stderr.readline().startswith("Watching")
    return watcher


def heard(place, watcher):
    output = watcher.communicate(timeout=PATIENCE)[0]
    assert watcher.returncode == 0
    return [json.loads(line) for line in output.replace(place.root, "@").splitlines()]


def test_watching_each_scope(anywhere):
    watchers = [watching(anywhere, path, "--scope", scope, "--count", count, "--json")
                for path, scope, count in [("@", "subtree", 5), ("@", "children", 3), ("@/a", "node", 2)]]
    anywhere.make("closed", acl=ONLY_ANN)
    for words in ["create", "@/a"], ["create", "@/a/b"], ["set", "@/a", "x"], ["rm", "@/a/b"], ["rm", "@/a"]:
        anywhere.run(*words)
    subtree, children, node = ([f"{change['type']} {change['path']}" for change in heard(anywhere, watcher)]
                               for watcher in watchers)
    assert subtree == ["added @/a", "added @/a/b", "data_changed @/a", "removed @/a/b", "removed @/a"]
    assert children == ["added @/a", "data_changed @/a", "removed @/a"] and node == children[:2]


def test_a_watch_goes_on_where_it_stopped(here):
    watcher = watching(here, "@")
    here.make("a")
    assert watcher.stdout.readline().split()[2:] == ["added", f"{here.root}/a"]
    watcher.send_signal(signal.SIGINT)
    after = watcher.communicate(timeout=PATIENCE)[1].split()[-1]
    assert watcher.returncode == 130
    here.make("b", "c")
    for data in "1", "2":
        here.run("set", "@/b", data)
    first = here.run("watch", "@", "--after", after, "--count", 1)
    assert [line[-2:] for line in first.stdout.splitlines()] == ["/b", "/c"]
    rest = ["watch", "@", "--after", first.stderr.split()[-1], "--data"]
    assert [change["data"] for change in here.json(*rest, "--count", 2)] == ["1", "2"]
    assert [change["data"] for change in here.json(*rest, "--count", 1, "--delivery", "latest")] == ["2"]
    assert [change["type"] for change in here.json(*rest, "--count", 1, "--delivery", "signal")] == ["signal"]
    contents = here.json("watch", "@", "--contents", "--scope", "children", "--count", 0)
    assert [change.get("path", change["type"]) for change in contents] == ["@/a", "@/b", "@/c", "loaded"]


def test_zookeeper_is_not_taken_for_more_than_it_is(at_zookeeper):
    for words in ["history"], ["watch", "--after", 1], ["watch", "--data"], ["watch", "--delivery", "latest"]:
        at_zookeeper.run(*words, "@", status=8)
    watcher = watching(at_zookeeper, "@")
    at_zookeeper.server.restart("kill")
    assert watcher.wait(PATIENCE) == 9


def test_history(here):
    here.make("a", data=b"one")
    here.make("closed", acl=ONLY_ANN)
    here.run("set", "@/a", "two\nlines")
    here.run("rm", "@/a")
    assert [line.split()[2:] for line in here.lines("history", "@/a", "--data")] == [
        ["added", "@/a", "one"], ["data_changed", "@/a", "two\\x0alines"], ["removed", "@/a"]]
    assert here.lines("history", "@/never") == here.lines("history", "@/closed") == []
    changes = here.json("history", "@", "--scope", "children", login=ANN)
    assert [change["path"] for change in changes] == ["@/a", "@/closed", "@/a", "@/a"]
    assert here.json("history", "@/a", "--after", changes[2]["zxid"]) == changes[3:]


def test_history_says_where_it_begins(new_server):
    place = Place(new_server({"history.maxBytes": 1 << 20}, Rookery).start(), "/busy")
    place.client.ok(*(wire.set_data("/busy", bytes(50_000)) for _ in range(60)))
    done = place.run("history", "@", "--json")
    changes = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.stderr == f"The history begins after {int(changes[0]['zxid']) - 1:#x}.\n"
    assert [change["stat"]["version"] for change in changes] == list(range(61 - len(changes), 61))
    for name in "history", "watch":
        place.run(name, "@", "--after", 0, status=9)


def test_every_subcommand_has_examples_and_a_part_of_the_manual():
    names = [line.split("\t")[0] for line in rookery("completion", "for", "").stdout.splitlines()[1:]]
    assert {"serve", "ls", "lock"} < set(names)
    manual = rookery("manual").stdout
    for name in names:
        assert f"rookery {name}" in rookery(name, "--help").stdout.partition("Examples:")[2], name
        assert f".SS rookery {name}" in manual


def test_bash_completes_commands_options_files_and_nodes(here, tmp_path):
    here.make("two words", "two words/$(x)", "other", data=b"found")
    (tmp_path / "input.bin").write_text("from a file")
    with Terminal("bash", "--norc", PATH=f"{ROOKERY.parent}:/usr/bin:/bin", HISTFILE="") as bash:
        bash.edit("source <(rookery completion bash); echo $((6 * 7))\n")
        bash.expect("42")
        bash.edit(f"rookery ge\t--server {here.address} --bas\t{here.root}/t\t\t\n")
        bash.expect("Zm91bmQ=")
        bash.edit(f"rookery set -s {here.address} {here.root}/o\t--file {tmp_path}/in\t--stat\n")
        bash.expect("data_length")
    assert here.data("other") == b"from a file"

"""rookery shell, with scripts and on a terminal."""

import json
import subprocess

import pytest

import wire
from client import PATIENCE
from commands import ANN, ONLY_ANN
from servers import ROOKERY, SUPER
from terminal import Terminal

pytestmark = pytest.mark.rookery_only


def script(place, text, *words, **options):
    return place.lines("shell", *words, input=text.replace("@", place.root), **options)


def test_zkcli_names_and_flags(anywhere):
    assert script(anywhere, f"""
        addauth digest {ANN}
        create -e -s @/e- data world:anyone:r
        create -c @/box
        create -t 3600000 @/brief
        create @/a one
        create @/a/b
        set -v 0 @/a two
        get @/a
        get -b @/a
        getAllChildrenNumber @
        getEphemerals @
        getAcl @/e-0000000000
        setAcl -R -- @/a auth::cdrwa
        delete -v 0 @/brief
        sync @
        ls -R @/a
        deleteall @/a -b 10
        ls @
        quit
        this is not read
    """) == ["@/e-0000000000", "@/box", "@/brief", "@/a", "@/a/b", "two", "dHdv", "5", "@/e-0000000000",
             "world:anyone:r", "@/a/b", "box", "e-0000000000"]
    assert anywhere.names() == ["box"]
    quota = script(anywhere, "setquota -N 7 @\nlistquota @\ndelquota -N @\ndelquota @\n", "--json")
    assert [json.loads(line)["hard_nodes"] for line in quota] == [7, 7, None]
    for line in "ls -s @", "get -s @", "set -s @ x", "getAcl -s @", "stat @", "config -s":
        assert script(anywhere, line)[-1].startswith("num_children")
    assert "digest:ann" in script(anywhere, "whoami", login=ANN)


def test_a_script_as_people_write_it(here):
    script(here, '\ufeff# Set up.\r\n\r\n \tcreate @/a {"k":[1,2]}  # JSON needs no quotes.\r\n'
                 "create '@/b c' 'it is \"so\" # here'\r\n"
                 'create @/d "a \\"b\\" c:\\d"\r\ncreate @/e #1\r\ncreate @/f ""')
    assert [here.data(name) for name in here.names()] == [
        b'{"k":[1,2]}', b'it is "so" # here', b'a "b" c:\\d', b"#1", b""]


@pytest.mark.parametrize("line, status", [("get @/missing", 3), ("get @/own", 4), ("creat @/x", 2), ("ls --nope", 2),
                                          ("set @ 'open", 2), ("set @ 'a'b", 2), ("set @ -f -", 2), ("redo 9", 2),
                                          ("l\0s\0", 2), ("addauth digest bare", 2), ("removewatches @", 3),
                                          ("# Two.\rls", 2)])
def test_a_script_stops_at_the_line_that_fails(here, line, status):
    here.make("own", acl=ONLY_ANN)
    text = f"# One.\n{line}\ncreate @/after\n".replace("@", here.root)
    assert "line 2" in here.run("shell", input=text, status=status).stderr
    assert here.names() == ["own"]
    here.run("shell", "--keep-going", input=text, status=status)
    assert here.names() == ["after", "own"]


def test_sessions_end_and_begin(here):
    assert script(here, f"create -e @/e\nclose\nls @\nconnect {here.address}\ncreate -e @/e\nhistory\n", "-k",
                  status=6)[:3] == ["@/e", "@/e", "0 - create -e @/e"]


def test_the_questions_about_an_ensemble_use_the_shells_login(here):
    script(here, "sessions", status=4)
    assert "leader" in "".join(script(here, f"addauth digest {SUPER}\nsessions\nwatches @\nmembers"))


def test_a_script_does_not_go_on_in_a_new_session(here):
    shell = here.start("shell")
    print(f"create -e {here.root}/e\nget -w {here.root}", file=shell.stdin, flush=True)
    shell.stdout.readline(), shell.stdout.readline()
    here.run("sessions", "expire", here.json("stat", "@/e")[0]["stat"]["ephemeral_owner"], login=SUPER)
    assert "SessionExpired" in shell.stdout.readline()
    assert "expired" in shell.communicate(f"create {here.root}/after\n", timeout=PATIENCE)[1]
    assert (shell.returncode, here.names()) == (6, [])


def test_watches_print_their_events(anywhere):
    shell = anywhere.start("shell")
    for line, request, event in [
            ("get -w @", wire.set_data(anywhere.root), "NodeDataChanged @"),
            ("ls -w @", wire.create(f"{anywhere.root}/a"), "NodeChildrenChanged @"),
            ("addWatch @", wire.create(f"{anywhere.root}/a/b"), "NodeCreated @/a/b"),
            ("removewatches @\naddWatch -m PERSISTENT @/a/b",
             wire.delete(f"{anywhere.root}/a/b"), "NodeDeleted @/a/b")]:
        print(line.replace("@", anywhere.root), "printwatches", sep="\n", file=shell.stdin, flush=True)
        assert not any("WATCHER" in said for said in iter(shell.stdout.readline, "on\n"))
        anywhere.client.ok(request)
        assert shell.stdout.readline() == f"WATCHER: {event}\n".replace("@", anywhere.root)


def test_on_a_terminal(here, tmp_path):
    here.make("café au lait", "café au lait/cup", "café noir", data=b"brew")
    history = tmp_path / "history"

    def enter(keys, answer):
        shell.expect(f"{here.address}> ")
        shell.edit(keys)
        return shell.expect(answer)

    with Terminal(*here.line("shell"), ROOKERY_HISTORY=history) as shell:
        enter(f"addauth digest {ANN}\n", "\n")
        enter("getAll\t\n", "\n")
        enter(f"ls {here.root}/c\t\t", "/café noir")
        shell.press("a\t\t--sta\t\n")
        shell.expect("num_children")
        enter("half a line", "line")
        shell.press("\x03")
        enter(f"watch {here.root}\n", "Watching")
        shell.press("\x03")
        enter("get /missing\n", "NoNode")
        enter("help get\n", "exact bytes")
        enter(f"create -s {here.root}/s\n", "s0000000002")
        enter("redo 5\n", "s0000000003")
        enter("\x04", "\n")
        assert shell.process.wait(PATIENCE) == 0
    assert "secret" not in history.read_text() and history.stat().st_mode & 0o777 == 0o600
    with Terminal(*here.line("shell"), ROOKERY_HISTORY=history) as shell:
        enter("\x1b[A\n", "s0000000004")


def test_no_password_is_remembered(here):
    lines = ["addAuth ann:secret", "adauth digest ann:secret", "setAcl @ world:anyone:r,auth:ann:secret:r",
             "setAcl @ auth::r", "history"]
    assert script(here, "\n".join(lines), "-k", status=2) == ["0 - setAcl @ auth::r", "1 - history"]


def test_another_programs_file_is_not_taken_for_the_history(here, tmp_path):
    other = tmp_path / "other"
    other.write_text("kept\n")
    with Terminal(*here.line("shell"), ROOKERY_HISTORY=other) as shell:
        shell.expect("none is kept")
        shell.edit("quit\n")
        assert shell.process.wait(PATIENCE) == 0
    assert other.read_text() == "kept\n"


def test_a_file_may_be_as_large_as_the_config_allows(new_server, tmp_path):
    server = new_server({"jute.maxbuffer": 3_000_000}).start()
    (tmp_path / "big").write_bytes(bytes(2_000_000))
    done = subprocess.run([ROOKERY, "shell", "-c", server.write_config(), "-s", f"127.0.0.1:{server.port}", "--json"],
                          input=f"create /big --file {tmp_path}/big", text=True, stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout)["stat"]["data_length"] == 2_000_000


def test_completion_fills_in_no_more_than_all_of_a_huge_directory_share(here):
    here.make(*(f"n{number:03}" for number in range(400)))

    def candidates(typed):
        program, *words = here.line("get", typed)
        lines = subprocess.check_output([program, "completion", "for", "--", *words], text=True).splitlines()
        return [line.split("\t")[0].removeprefix(here.root) for line in lines[1:]]
    assert candidates("@/n")[-2:] == ["/n199", "/n"]
    assert candidates("@/n39") == [f"/n39{digit}" for digit in range(10)]
    assert candidates("@/n399") == ["/n399"]

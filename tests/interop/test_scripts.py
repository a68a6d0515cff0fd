"""Runs the scripts in tests/scripts, whose README has the commands. --regenerate rewrites their expected output."""

import shlex

import pytest

import wire
from servers import ROOT
from wire import Acl, Event, Mode, Op, Stat

PERMISSIONS = {"r": wire.READ, "w": wire.WRITE, "c": wire.CREATE, "d": wire.DELETE, "a": wire.ADMIN}
DIVIDER = "----"


def parse_acl(text):
    entries = (entry.split("=") for entry in text.split(","))
    return [Acl(sum(PERMISSIONS[letter] for letter in letters),
                *(("world", who) if who == "anyone" else ("digest", wire.digest(f"{who}:password"))))
            for who, letters in entries]


def parse(line):
    """`get path=/a watch` is ("get", {"path": "/a", "watch": ""})."""
    command, *words = shlex.split(line)
    return command, dict(word.partition("=")[::2] for word in words)


def build(command, options, parts, seen_zxid):
    """Takes the options that it uses out of `options`."""
    def flag(name):
        return options.pop(name, None) is not None

    def data():
        return options.pop("data", "").encode()

    def version():
        return int(options.pop("version", -1))

    def acl():
        return parse_acl(options.pop("acl", "anyone=rwcda"))

    def lists(*names):
        return [options.pop(name).split(",") if name in options else [] for name in names]

    path = options.pop("path", None)
    request = {
        "create": lambda: wire.create(path, data(), acl(), Mode[options.pop("mode", "persistent")]),
        "set": lambda: wire.set_data(path, data(), version()),
        "delete": lambda: wire.delete(path, version()),
        "check": lambda: wire.check(path, version()),
        "set_acl": lambda: wire.set_acl(path, acl()),
        "get": lambda: wire.get_data(path, flag("watch")),
        "exists": lambda: wire.exists(path, flag("watch")),
        "children": lambda: wire.get_children(path, flag("watch")),
        "add_watch": lambda: wire.add_watch(path, flag("recursive")),
        "check_watches": lambda: wire.check_watches(path, wire.WatchKind[options.pop("kind")]),
        "remove_watches": lambda: wire.remove_watches(path, wire.WatchKind[options.pop("kind")]),
        "set_watches": lambda: wire.set_watches(seen_zxid, *lists("data", "exist", "child")),
        "set_watches2": lambda: wire.set_watches2(seen_zxid, *lists("data", "exist", "child", "persistent",
                                                                    "recursive")),
        "multi": lambda: wire.multi(*parts),
        "multi_read": lambda: wire.multi_read(*parts),
        "login": lambda: wire.auth(f"{options.pop('user')}:password"),
        "close": wire.close_session,
    }[command]()
    assert not options, f"{command} takes no {options}"
    return request


def describe(op, error, value):
    if error or op == Op.error:
        return error.name if error else "undone"
    if op in (Op.multi, Op.multi_read):
        return "ok [" + "; ".join(describe(*part) for part in value) + "]"
    if op == Op.get_data:
        return f"ok data={value[0].decode()} version={value[1].version}"
    if op == Op.get_children:
        return f"ok children={','.join(value)}"
    return f"ok version={value.version}" if isinstance(value, Stat) else "ok"


class Stage:
    """The clients of one script. Each connects when it is first named."""

    def __init__(self, server):
        self.server = server
        self.clients = {}
        self.away = {}
        self.seen_zxid = {}

    def requests(self, name, lines):
        commands = []
        for line in lines:
            if line.startswith(" "):
                commands[-1][2].append(build(*parse(line), (), None))
            else:
                commands.append((*parse(line), []))
        assert all(options.pop("client") == name for _, options, _ in commands), "a block is one client's"
        return [build(*command, self.seen_zxid.get(name, 0)) for command in commands]

    def perform(self, lines):
        command, options = parse(lines[0])
        name = options["client"]
        if command == "disconnect":
            self.away[name] = self.clients.pop(name)
            self.away[name].drop()
            self.seen_zxid[name] = self.away[name].last_zxid
            return []
        if name not in self.clients:
            self.clients[name] = self.server.resume(self.away.pop(name)) if name in self.away else self.server.connect()
        requests = self.requests(name, lines)
        received = [(name, message) for message in self.clients[name].exchange(*requests)]
        if requests[-1].op == Op.close_session:
            del self.clients[name]
        received += [(other, event) for other in sorted(self.clients) for event in self.clients[other].take_events()]
        ops = (request.op for request in requests)
        return [f"{who}: event {message.change.name} {message.path}" if isinstance(message, Event) else
                f"{who}: {describe(next(ops), message.error, message.value)}" for who, message in received]

    def replay(self, block):
        """Runs the block, and returns its text with the actual output."""
        lines = block.partition(DIVIDER)[0].splitlines()
        commands = [line for line in lines if not line.startswith("#")]
        return "\n".join([*lines, DIVIDER, *self.perform(commands)] if commands else lines)


def scripts():
    for path in sorted((ROOT / "tests/scripts").glob("*.txt")):
        yield pytest.param(path, id=path.stem, marks=[pytest.mark.rookery_only] * path.stem.startswith("rookery_"))


@pytest.mark.parametrize("script", scripts())
def test_script(server, script, pytestconfig):
    stage = Stage(server)
    expected = script.read_text()
    actual = "\n\n".join(stage.replay(block) for block in expected.strip().split("\n\n")) + "\n"
    if pytestconfig.getoption("regenerate"):
        script.write_text(actual)
    else:
        assert actual == expected

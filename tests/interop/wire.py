"""ZooKeeper's client protocol as bytes. This is the only Python codec: the tests and tools/bench both use it.

It shares no code with the server's codec, so each checks the other. For each opcode there is a function that builds a
Request, and the Request knows how to read its reply. None stands for the protocol's null.
"""

import base64
import enum
import hashlib
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, ParamSpec, TypeVar

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")


class Named(enum.IntEnum):
    """A number that prints as its name."""

    def __repr__(self) -> str:
        return self.name


class Op(Named):
    close_session = -11
    error = -1  # Marks the parts of a multi that has failed.
    create = 1
    delete = 2
    exists = 3
    get_data = 4
    set_data = 5
    get_acl = 6
    set_acl = 7
    get_children = 8
    sync = 9
    ping = 11
    get_children2 = 12
    check = 13
    multi = 14
    create2 = 15
    reconfig = 16
    check_watches = 17
    remove_watches = 18
    create_container = 19
    create_ttl = 21
    multi_read = 22
    auth = 100
    set_watches = 101
    sasl = 102
    get_ephemerals = 103
    count_descendants = 104
    set_watches2 = 105
    add_watch = 106
    who_am_i = 107
    open_stream = 0x5200
    grant_credit = 0x5201
    close_stream = 0x5202
    list_page = 0x5203
    watch_predecessor = 0x5204
    check_czxid = 0x520e


class Error(Named):
    Ok = 0
    SystemError = -1
    RuntimeInconsistency = -2
    MarshallingError = -5
    Unimplemented = -6
    BadArguments = -8
    APIError = -100
    NoNode = -101
    NoAuth = -102
    BadVersion = -103
    NoChildrenForEphemerals = -108
    NodeExists = -110
    NotEmpty = -111
    SessionExpired = -112
    InvalidACL = -114
    AuthFailed = -115
    SessionMoved = -118
    NotReadOnly = -119
    NoWatcher = -121
    ReconfigDisabled = -123
    LoginRequired = -124
    QuotaExceeded = -125
    Compacted = -0x5200


class Change(Named):
    NodeCreated, NodeDeleted, NodeDataChanged, NodeChildrenChanged = 1, 2, 3, 4


class Mode(Named):
    persistent, ephemeral, sequential, ephemeral_sequential, container, ttl, ttl_sequential = 0, 1, 2, 3, 4, 5, 6


class WatchKind(Named):
    child, data, any, persistent, recursive = 1, 2, 3, 4, 5


class Delivery(Named):
    every, latest, signal = 0, 1, 2


class BatchKind(Named):
    changes, partial, contents, loaded, signal = 0, 1, 2, 3, 4


class RecordType(Named):
    added, removed, data_changed, acl_changed = 1, 2, 3, 4


class Stat(NamedTuple):
    czxid: int
    mzxid: int
    ctime: int
    mtime: int
    version: int
    cversion: int
    aversion: int
    owner: int
    length: int
    children: int
    pzxid: int


class Acl(NamedTuple):
    perms: int
    scheme: str | None
    id: str | None


class ConnectResponse(NamedTuple):
    timeout: int
    session: int  # 0 if the server refuses to resume the session.
    password: bytes | None


class Header(NamedTuple):
    """The start of each message from the server after its ConnectResponse."""

    xid: int
    zxid: int
    error: int


class Event(NamedTuple):
    zxid: int
    change: Change
    path: str | None


class Reply(NamedTuple):
    zxid: int
    error: Error
    value: Any


class Part(NamedTuple):
    """The result of one operation in a multi or a multiRead."""

    op: int
    error: Error
    value: Any


class Record(NamedTuple):
    """One change in a stream."""

    zxid: int
    type: int
    path: str | None
    stat: Stat
    data: bytes | None


class Batch(NamedTuple):
    """One message of a stream."""

    error: Error
    kind: BatchKind
    position: int
    changes: list[Record]
    size: int  # The bytes of credit that the message has used.


CREATED, DELETED = Change.NodeCreated, Change.NodeDeleted
DATA_CHANGED, CHILDREN_CHANGED = Change.NodeDataChanged, Change.NodeChildrenChanged
READ, WRITE, CREATE, DELETE, ADMIN, ALL = 1, 2, 4, 8, 16, 31
OPEN = (Acl(ALL, "world", "anyone"),)
MAX_FRAME = 0xfffff
EVENT_XID, PING_XID, AUTH_XID, SET_WATCHES_XID, STREAM_XID = -1, -2, -4, -8, -0x5200
SYNC_CONNECTED = 3  # The connection state in every event that a server sends.


def digest(login: str) -> str:
    """The ACL id that the login `user:password` matches."""
    return f"{login.split(':')[0]}:{base64.b64encode(hashlib.sha1(login.encode()).digest()).decode()}"


def int32(number: int) -> bytes:
    return struct.pack(">i", number)


def int64(number: int) -> bytes:
    return struct.pack(">q", number)


def buffer(data: bytes | None) -> bytes:
    return int32(-1) if data is None else int32(len(data)) + data


def string(text: str | None) -> bytes:
    """Surrogate escapes in `text` stand for bytes that are not UTF-8."""
    return buffer(None if text is None else text.encode(errors="surrogateescape"))


def vector(encode: Callable[[Item], bytes], items: Sequence[Item] | None) -> bytes:
    return int32(-1) if items is None else int32(len(items)) + b"".join(map(encode, items))


def acl_entry(entry: Acl) -> bytes:
    return int32(entry.perms) + string(entry.scheme) + string(entry.id)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def protobuf(fields: Mapping[int, int | bytes | None]) -> bytes:
    """Encodes a message, given its fields by their numbers. A field whose value is None is left out."""
    return b"".join(varint(number << 3 | 2) + varint(len(value)) + value if isinstance(value, bytes)
                    else varint(number << 3) + varint(value) for number, value in fields.items() if value is not None)


class Reader:
    """Decodes one message, whose length prefix has already been removed."""

    def __init__(self, data: bytes) -> None:
        self.data, self.offset = data, 0

    def unpack(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(layout, self.data, self.offset)
        self.offset += struct.calcsize(layout)
        return values

    def take(self, size: int) -> bytes:
        return bytes(self.unpack(f"{size}s")[0])

    def nothing(self) -> None:
        return None

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.offset)

    def int32(self) -> int:
        return int(self.unpack(">i")[0])

    def buffer(self) -> bytes | None:
        length = self.int32()
        return None if length == -1 else self.take(length)

    def string(self) -> str | None:
        data = self.buffer()
        return None if data is None else data.decode(errors="surrogateescape")

    def vector(self, read: Callable[[], Any]) -> list[Any]:
        return [read() for _ in range(self.int32())]

    def names(self) -> list[str]:
        """The names are sorted, since the protocol promises no order."""
        return sorted(self.vector(self.string))

    def acl(self) -> list[Acl]:
        return self.vector(lambda: Acl(self.int32(), self.string(), self.string()))

    def identities(self) -> list[tuple[str, str]]:
        return sorted(self.vector(lambda: (self.string(), self.string())))

    def stat(self) -> Stat:
        return Stat(*self.unpack(">qqqqiiiqiiq"))

    def parts(self) -> list[Part]:
        bodies: dict[int, Callable[[Reader], Any]] = {
            Op.error: Reader.int32, Op.create: Reader.string, Op.delete: Reader.nothing,
            Op.get_data: with_stat(Reader.buffer), Op.set_data: Reader.stat, Op.get_children: Reader.names,
            Op.check: Reader.nothing, Op.create2: with_stat(Reader.string), Op.check_czxid: Reader.nothing}
        parts: list[Part] = []
        while True:
            op, done, error = self.unpack(">i?i")
            if done:
                assert (op, error) == (-1, -1)
                return parts
            parts.append(Part(op, Error(error), bodies[op](self)))

    def connect_response(self) -> ConnectResponse:
        protocol, timeout, session = self.unpack(">iiq")
        password = self.buffer()
        is_read_only, = self.unpack("?")
        assert (protocol, is_read_only) == (0, False)
        self.finish()
        return ConnectResponse(timeout, session, password)

    def header(self) -> Header:
        return Header(*self.unpack(">iqi"))

    def reply(self, header: Header, request: "Request") -> Reply:
        return Reply(header.zxid, Error(header.error), None if header.error else request.read(self))

    def event(self, header: Header) -> Event:
        change, state = self.unpack(">ii")
        assert (header.error, state) == (0, SYNC_CONNECTED)
        return Event(header.zxid, Change(change), self.string())

    def batch(self, header: Header) -> Batch:
        """The stream's id is dropped, since no caller reads two streams on one connection."""
        _, kind, position = self.unpack(">qiq")
        records = []
        while self.offset < len(self.data):
            zxid, record_type = self.unpack(">qi")
            records.append(Record(zxid, record_type, self.string(), self.stat(), self.buffer()))
        return Batch(Error(header.error), BatchKind(kind), position, records, 4 + len(self.data))

    def finish(self) -> None:
        assert self.offset == len(self.data), f"stray bytes after a message: {self.data[self.offset:]!r}"


def with_stat(read: Callable[[Reader], Item]) -> Callable[[Reader], tuple[Item, Stat]]:
    return lambda reader: (read(reader), reader.stat())


def split_frames(data: bytes) -> tuple[list[bytes], bytes]:
    """Returns the whole messages at the start of `data`, without their length prefixes, and the bytes that remain."""
    frames, start = [], 0
    while start + 4 <= len(data):
        end = start + 4 + Reader(data[start:start + 4]).int32()
        if end > len(data):
            break
        frames.append(data[start + 4:end])
        start = end
    return frames, data[start:]


@dataclass
class Request:
    op: int
    body: bytes = b""
    read: Callable[[Reader], Any] = Reader.nothing  # Decodes the body of a successful reply.
    xid: int = 0  # With 0, the client gives the request its next xid.
    call: tuple[str, tuple[Any, ...], dict[str, Any]] | None = None  # The function that built it, and its arguments.

    def frame(self, xid: int = 1) -> bytes:
        return buffer(int32(xid) + int32(self.op) + self.body)

    def __repr__(self) -> str:
        if not self.call:
            return f"Request({self.op}, {self.body[:100]!r})"
        name, arguments, options = self.call
        words = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in options.items())]
        return f"{name}({', '.join(word[:600] for word in words)})"


def operation(build: Callable[Arguments, Request]) -> Callable[Arguments, Request]:
    """Makes a request print as the call that built it."""
    def described(*arguments: Arguments.args, **options: Arguments.kwargs) -> Request:
        request = build(*arguments, **options)
        request.call = (build.__name__, arguments, options)
        return request
    return described


Acls = Sequence[Acl] | None
Paths = Sequence[str]


def node(path: str, data: bytes | None, acl: Acls, mode: int) -> bytes:
    return string(path) + buffer(data) + vector(acl_entry, acl) + int32(mode)


@operation
def create(path: str, data: bytes | None = b"", acl: Acls = OPEN, mode: int = Mode.persistent) -> Request:
    return Request(Op.create, node(path, data, acl, mode), Reader.string)


@operation
def create2(path: str, data: bytes | None = b"", acl: Acls = OPEN, mode: int = Mode.persistent) -> Request:
    return Request(Op.create2, node(path, data, acl, mode), with_stat(Reader.string))


@operation
def create_container(path: str, data: bytes | None = b"", acl: Acls = OPEN, mode: int = Mode.container) -> Request:
    return Request(Op.create_container, node(path, data, acl, mode), with_stat(Reader.string))


@operation
def create_ttl(path: str, data: bytes | None = b"", acl: Acls = OPEN, mode: int = Mode.ttl, *, ttl: int) -> Request:
    return Request(Op.create_ttl, node(path, data, acl, mode) + int64(ttl), with_stat(Reader.string))


@operation
def delete(path: str, version: int = -1) -> Request:
    return Request(Op.delete, string(path) + int32(version))


@operation
def exists(path: str, watch: bool = False) -> Request:
    return Request(Op.exists, string(path) + bytes([watch]), Reader.stat)


@operation
def get_data(path: str, watch: bool = False) -> Request:
    return Request(Op.get_data, string(path) + bytes([watch]), with_stat(Reader.buffer))


@operation
def set_data(path: str, data: bytes | None = b"", version: int = -1) -> Request:
    return Request(Op.set_data, string(path) + buffer(data) + int32(version), Reader.stat)


@operation
def get_acl(path: str) -> Request:
    return Request(Op.get_acl, string(path), with_stat(Reader.acl))


@operation
def set_acl(path: str, acl: Acls, version: int = -1) -> Request:
    return Request(Op.set_acl, string(path) + vector(acl_entry, acl) + int32(version), Reader.stat)


@operation
def get_children(path: str, watch: bool = False) -> Request:
    return Request(Op.get_children, string(path) + bytes([watch]), Reader.names)


@operation
def get_children2(path: str, watch: bool = False) -> Request:
    return Request(Op.get_children2, string(path) + bytes([watch]), with_stat(Reader.names))


@operation
def sync(path: str) -> Request:
    return Request(Op.sync, string(path), Reader.string)


@operation
def ping() -> Request:
    return Request(Op.ping, xid=PING_XID)


@operation
def close_session() -> Request:
    return Request(Op.close_session)


@operation
def check(path: str, version: int = -1) -> Request:
    return Request(Op.check, string(path) + int32(version))


@operation
def check_czxid(path: str, czxid: int) -> Request:
    return Request(Op.check_czxid, string(path) + int64(czxid))


def parts_body(parts: Sequence[Request]) -> bytes:
    headed = (struct.pack(">i?i", part.op, False, -1) + part.body for part in parts)
    return b"".join(headed) + struct.pack(">i?i", -1, True, -1)


@operation
def multi(*parts: Request) -> Request:
    return Request(Op.multi, parts_body(parts), Reader.parts)


@operation
def multi_read(*parts: Request) -> Request:
    return Request(Op.multi_read, parts_body(parts), Reader.parts)


@operation
def reconfig(joining: str | None = None, leaving: str | None = None, members: str | None = None,
             version: int = -1) -> Request:
    body = string(joining) + string(leaving) + string(members) + int64(version)
    return Request(Op.reconfig, body, with_stat(Reader.buffer))


@operation
def check_watches(path: str, kind: int) -> Request:
    return Request(Op.check_watches, string(path) + int32(kind))


@operation
def remove_watches(path: str, kind: int) -> Request:
    return Request(Op.remove_watches, string(path) + int32(kind))


@operation
def auth(login: str, scheme: str = "digest") -> Request:
    return Request(Op.auth, int32(0) + string(scheme) + string(login), xid=AUTH_XID)


def watch_lists(zxid: int, *lists: Paths) -> bytes:
    return int64(zxid) + b"".join(vector(string, paths) for paths in lists)


@operation
def set_watches(zxid: int, data: Paths = (), exist: Paths = (), child: Paths = ()) -> Request:
    return Request(Op.set_watches, watch_lists(zxid, data, exist, child), xid=SET_WATCHES_XID)


@operation
def set_watches2(zxid: int, data: Paths = (), exist: Paths = (), child: Paths = (), persistent: Paths = (),
                 recursive: Paths = ()) -> Request:
    return Request(Op.set_watches2, watch_lists(zxid, data, exist, child, persistent, recursive), xid=SET_WATCHES_XID)


@operation
def sasl(token: bytes | None) -> Request:
    return Request(Op.sasl, buffer(token), Reader.buffer)


@operation
def get_ephemerals(prefix: str | None) -> Request:
    return Request(Op.get_ephemerals, string(prefix), Reader.names)


@operation
def count_descendants(path: str) -> Request:
    return Request(Op.count_descendants, string(path), Reader.int32)


@operation
def add_watch(path: str, recursive: bool = False) -> Request:
    return Request(Op.add_watch, string(path) + int32(recursive), Reader.int32)


@operation
def who_am_i() -> Request:
    return Request(Op.who_am_i, read=Reader.identities)


@operation
def open_stream(path: str, delivery: Delivery, credit: int, after: int | None = None, contents: bool = False,
                window_ms: int = 0, stream: int = 1) -> Request:
    """The stream covers the whole subtree at `path`, and its changes carry the nodes' data."""
    start: dict[int, int | bytes | None] = {6: True} if contents else {5: after}
    body = protobuf({1: stream, 2: path.encode(), 3: 2, 4: delivery, **start, 7: True, 8: window_ms, 11: credit})
    return Request(Op.open_stream, body, Reader.rest)


@operation
def grant_credit(credit: int) -> Request:
    return Request(Op.grant_credit, protobuf({1: 1, 2: credit}))


@operation
def close_stream() -> Request:
    return Request(Op.close_stream, protobuf({1: 1}))


@operation
def list_page(path: str) -> Request:
    """Asks for the first page of children, with their stats and data. The reply is left as bytes."""
    return Request(Op.list_page, protobuf({1: path.encode(), 4: True, 5: True}), Reader.rest)


@operation
def watch_predecessor(path: str) -> Request:
    return Request(Op.watch_predecessor, protobuf({1: path.encode()}), Reader.rest)


def handshake(timeout: int = 30_000, session: int = 0, password: bytes | None = bytes(16), last_zxid: int = 0,
              read_only_byte: bytes = b"\0") -> bytes:
    return buffer(int32(0) + int64(last_zxid) + int32(timeout) + int64(session) + buffer(password) + read_only_byte)

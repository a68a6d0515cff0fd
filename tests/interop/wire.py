"""ZooKeeper's client protocol as bytes, written apart from the server's codec so that each checks the other.

A function for each opcode builds a Request, which knows how to read its own reply. None is the protocol's null.
"""

import base64
import enum
import hashlib
import struct
from collections import namedtuple
from dataclasses import dataclass
from typing import Callable


class Named(enum.IntEnum):
    def __repr__(self):
        return self.name


Error = Named("Error", dict(
    Ok=0, SystemError=-1, RuntimeInconsistency=-2, MarshallingError=-5, Unimplemented=-6, BadArguments=-8,
    APIError=-100,
    NoNode=-101, NoAuth=-102, BadVersion=-103, NoChildrenForEphemerals=-108, NodeExists=-110, NotEmpty=-111,
    SessionExpired=-112, InvalidACL=-114, AuthFailed=-115, SessionMoved=-118, NotReadOnly=-119, NoWatcher=-121,
    ReconfigDisabled=-123, LoginRequired=-124, QuotaExceeded=-125, Compacted=-0x5200))
Change = Named("Change", "NodeCreated NodeDeleted NodeDataChanged NodeChildrenChanged")
Mode = Named("Mode", "persistent ephemeral sequential ephemeral_sequential container ttl ttl_sequential", start=0)
WatchKind = Named("WatchKind", "child data any persistent recursive")
Delivery = Named("Delivery", "every latest signal", start=0)
BatchKind = Named("BatchKind", "changes partial contents loaded signal", start=0)
RecordType = Named("RecordType", "added removed data_changed acl_changed")

Stat = namedtuple("Stat", "czxid mzxid ctime mtime version cversion aversion owner length children pzxid")
Acl = namedtuple("Acl", "perms scheme id")
Event = namedtuple("Event", "zxid change path")
Reply = namedtuple("Reply", "zxid error value")
Part = namedtuple("Part", "op error value")
Batch = namedtuple("Batch", "error kind position changes size")
Record = namedtuple("Record", "zxid type path stat data")

CREATED, DELETED, DATA_CHANGED, CHILDREN_CHANGED = Change
READ, WRITE, CREATE, DELETE, ADMIN, ALL = 1, 2, 4, 8, 16, 31
OPEN = (Acl(ALL, "world", "anyone"),)
MAX_FRAME = 0xfffff
STREAM_XID = -0x5200


def digest(login):
    """The ACL id that the login `user:password` matches."""
    return f"{login.split(':')[0]}:{base64.b64encode(hashlib.sha1(login.encode()).digest()).decode()}"


def int32(number):
    return struct.pack(">i", number)


def int64(number):
    return struct.pack(">q", number)


def buffer(data):
    return int32(-1) if data is None else int32(len(data)) + data


def string(text):
    """Surrogate escapes stand for bytes that are not UTF-8."""
    return buffer(None if text is None else text.encode(errors="surrogateescape"))


def vector(encode, items):
    return int32(-1) if items is None else int32(len(items)) + b"".join(map(encode, items))


def acl_entry(entry):
    return int32(entry.perms) + string(entry.scheme) + string(entry.id)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def protobuf(fields):
    """Numbers and bytes, by field number. None leaves a field out."""
    return b"".join(varint(number << 3 | 2) + varint(len(value)) + value if isinstance(value, bytes)
                    else varint(number << 3) + varint(value) for number, value in fields.items() if value is not None)


class Reader:
    def __init__(self, data):
        self.data, self.offset = data, 0

    def unpack(self, layout):
        values = struct.unpack_from(layout, self.data, self.offset)
        self.offset += struct.calcsize(layout)
        return values

    def nothing(self):
        return None

    def rest(self):
        return self.unpack(f"{len(self.data) - self.offset}s")[0]

    def int32(self):
        return self.unpack(">i")[0]

    def buffer(self):
        length = self.int32()
        return None if length == -1 else self.unpack(f"{length}s")[0]

    def string(self):
        data = self.buffer()
        return None if data is None else data.decode(errors="surrogateescape")

    def vector(self, read):
        return [read() for _ in range(self.int32())]

    def names(self):
        """Sorted, since the protocol promises no order."""
        return sorted(self.vector(self.string))

    def acl(self):
        return self.vector(lambda: Acl(self.int32(), self.string(), self.string()))

    def identities(self):
        return sorted(self.vector(lambda: (self.string(), self.string())))

    def stat(self):
        return Stat(*self.unpack(">qqqqiiiqiiq"))

    def parts(self):
        bodies = {-1: Reader.int32, 1: Reader.string, 2: Reader.nothing, 4: with_stat(Reader.buffer), 5: Reader.stat,
                  8: Reader.names, 13: Reader.nothing, 15: with_stat(Reader.string)}
        parts = []
        while True:
            op, done, error = self.unpack(">i?i")
            if done:
                assert (op, error) == (-1, -1)
                return parts
            parts.append(Part(op, Error(error), bodies[op](self)))

    def batch(self, error):
        """Of a connection's only stream."""
        _, kind, position = self.unpack(">qiq")
        records = []
        while self.offset < len(self.data):
            records.append(Record(*self.unpack(">qi"), self.string(), self.stat(), self.buffer()))
        return Batch(Error(error), BatchKind(kind), position, records, 4 + len(self.data))

    def finish(self):
        assert self.offset == len(self.data), f"stray bytes after a message: {self.data[self.offset:]}"


def with_stat(read):
    return lambda reader: (read(reader), reader.stat())


@dataclass
class Request:
    op: int
    body: bytes = b""
    read: Callable = Reader.nothing
    xid: int = 0  # 0 takes the connection's next.
    call: tuple = ()

    def frame(self, xid=1):
        return buffer(int32(xid) + int32(self.op) + self.body)

    def __repr__(self):
        if not self.call:
            return f"Request({self.op}, {self.body[:100]})"
        name, arguments, options = self.call
        words = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in options.items())]
        return f"{name}({', '.join(word[:600] for word in words)})"


def operation(build):
    """Makes a request print as the call that built it."""
    def described(*arguments, **options):
        request = build(*arguments, **options)
        request.call = (build.__name__, arguments, options)
        return request
    return described


def node(path, data, acl, mode):
    return string(path) + buffer(data) + vector(acl_entry, acl) + int32(mode)


@operation
def create(path, data=b"", acl=OPEN, mode=Mode.persistent):
    return Request(1, node(path, data, acl, mode), Reader.string)


@operation
def create2(path, data=b"", acl=OPEN, mode=Mode.persistent):
    return Request(15, node(path, data, acl, mode), with_stat(Reader.string))


@operation
def create_container(path, data=b"", acl=OPEN, mode=Mode.container):
    return Request(19, node(path, data, acl, mode), with_stat(Reader.string))


@operation
def create_ttl(path, data=b"", acl=OPEN, mode=Mode.ttl, *, ttl):
    return Request(21, node(path, data, acl, mode) + int64(ttl), with_stat(Reader.string))


@operation
def delete(path, version=-1):
    return Request(2, string(path) + int32(version))


@operation
def exists(path, watch=False):
    return Request(3, string(path) + bytes([watch]), Reader.stat)


@operation
def get_data(path, watch=False):
    return Request(4, string(path) + bytes([watch]), with_stat(Reader.buffer))


@operation
def set_data(path, data=b"", version=-1):
    return Request(5, string(path) + buffer(data) + int32(version), Reader.stat)


@operation
def get_acl(path):
    return Request(6, string(path), with_stat(Reader.acl))


@operation
def set_acl(path, acl, version=-1):
    return Request(7, string(path) + vector(acl_entry, acl) + int32(version), Reader.stat)


@operation
def get_children(path, watch=False):
    return Request(8, string(path) + bytes([watch]), Reader.names)


@operation
def get_children2(path, watch=False):
    return Request(12, string(path) + bytes([watch]), with_stat(Reader.names))


@operation
def sync(path):
    return Request(9, string(path), Reader.string)


@operation
def ping():
    return Request(11, xid=-2)


@operation
def close_session():
    return Request(-11)


@operation
def check(path, version=-1):
    return Request(13, string(path) + int32(version))


def parts_body(parts):
    headed = (struct.pack(">i?i", part.op, False, -1) + part.body for part in parts)
    return b"".join(headed) + struct.pack(">i?i", -1, True, -1)


@operation
def multi(*parts):
    return Request(14, parts_body(parts), Reader.parts)


@operation
def multi_read(*parts):
    return Request(22, parts_body(parts), Reader.parts)


@operation
def reconfig(joining=None, leaving=None, members=None, version=-1):
    return Request(16, string(joining) + string(leaving) + string(members) + int64(version), with_stat(Reader.buffer))


@operation
def check_watches(path, kind):
    return Request(17, string(path) + int32(kind))


@operation
def remove_watches(path, kind):
    return Request(18, string(path) + int32(kind))


@operation
def auth(login, scheme="digest"):
    return Request(100, int32(0) + string(scheme) + string(login), xid=-4)


@operation
def set_watches(zxid, data=(), exist=(), child=()):
    return Request(101, int64(zxid) + b"".join(vector(string, paths) for paths in (data, exist, child)), xid=-8)


@operation
def set_watches2(zxid, data=(), exist=(), child=(), persistent=(), recursive=()):
    lists = (data, exist, child, persistent, recursive)
    return Request(105, int64(zxid) + b"".join(vector(string, paths) for paths in lists), xid=-8)


@operation
def sasl(token):
    return Request(102, buffer(token), Reader.buffer)


@operation
def get_ephemerals(prefix):
    return Request(103, string(prefix), Reader.names)


@operation
def count_descendants(path):
    return Request(104, string(path), Reader.int32)


@operation
def add_watch(path, recursive=False):
    return Request(106, string(path) + int32(recursive), Reader.int32)


@operation
def who_am_i():
    return Request(107, read=Reader.identities)


@operation
def open_stream(path, delivery, credit, after=None, contents=False, window_ms=0):
    """Stream 1, of the whole subtree and with data."""
    start = {6: True} if contents else {5: after}
    fields = {1: 1, 2: path.encode(), 3: 2, 4: delivery, **start, 7: True, 8: window_ms, 11: credit}
    return Request(0x5200, protobuf(fields), Reader.rest)


@operation
def grant_credit(credit):
    return Request(0x5201, protobuf({1: 1, 2: credit}))


@operation
def close_stream():
    return Request(0x5202, protobuf({1: 1}))


def handshake(timeout=30_000, session=0, password=bytes(16), last_zxid=0, read_only_byte=b"\0"):
    return buffer(int32(0) + int64(last_zxid) + int32(timeout) + int64(session) + buffer(password) + read_only_byte)

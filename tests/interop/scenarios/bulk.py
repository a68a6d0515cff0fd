"""Requests by the hundred thousand. Python is too slow to encode and decode that many one by one."""

import contextlib
import struct
import threading

import wire
from wire import Error, Op, Request

NUMBER = "########"  # In the path of a template, this stands for a number of eight digits.
END_OF_PARTS = wire.parts_body([])
ROOM = wire.MAX_FRAME - 1000  # What the parts of a multi may take. The rest is for headers and one short last part.
UNASKED_XIDS = (wire.EVENT_XID, wire.STREAM_XID, wire.PING_XID)


class Refused(Exception):
    def __init__(self, request, error):
        super().__init__(f"{Op(request.op)!r} of {len(request.body):,} bytes has failed with {error!r}")
        self.error = error


def numbered(path, number):
    return path.replace(NUMBER, f"{number:08}")


def singly(template, numbers):
    """Returns the request `template` for each number."""
    head, _, tail = template.body.partition(NUMBER.encode())
    return [Request(template.op, b"%s%08d%s" % (head, number, tail)) for number in numbers]


def multis(template, numbers, op=Op.multi, last=()):
    """Returns the fewest multis that hold the part `template` for each number. Each ends with the parts in `last`."""
    part = wire.parts_body([template]).removesuffix(END_OF_PARTS)
    head, _, tail = part.partition(NUMBER.encode())
    step = max(1, ROOM // len(part))
    batches = ([b"%08d" % number for number in numbers[start:start + step]] for start in range(0, len(numbers), step))
    return [Request(op, head + (tail + head).join(batch) + tail + wire.parts_body(last)) for batch in batches]


def repeated(part, count, op=Op.multi):
    """Returns one multi that holds the part `count` times, or as often as fits."""
    encoded = wire.parts_body([part]).removesuffix(END_OF_PARTS)
    return Request(op, encoded * max(1, min(count, ROOM // len(encoded))) + END_OF_PARTS)


def error_in(request, reply):
    """Returns the error of a reply, or of the part that made a multi fail. It decodes no more than it must."""
    reader = wire.Reader(reply)
    error = reader.header().error
    if error or request.op != Op.multi or wire.Reader(reply[reader.offset:reader.offset + 4]).int32() != Op.error:
        return Error(error)
    parts = struct.iter_unpack(">i?ii", reply[reader.offset:-len(END_OF_PARTS)])
    return Error(next(error for *_, error in parts if error))


def pipeline(connection, requests, expected=Error.Ok):
    """Sends the requests as fast as the server takes them, and reads their replies. Events and batches are dropped.

    After the last reply, it raises Refused if any reply has another error than `expected`. Do not use it for pings.
    """
    def send():
        frames = memoryview(b"".join(request.frame(request.xid or 1) for request in requests))
        with contextlib.suppress(OSError):  # The reading side notices a lost connection too.
            for start in range(0, len(frames), wire.MAX_FRAME):
                connection.write(frames[start:start + wire.MAX_FRAME])

    threading.Thread(target=send, daemon=True).start()
    refusal = None
    for request in requests:
        reply = connection.read_frame()
        while int.from_bytes(reply[:4], "big", signed=True) in UNASKED_XIDS:
            reply = connection.read_frame()
        if (error := error_in(request, reply)) != expected:
            refusal = refusal or Refused(request, error)
    if refusal:
        raise refusal

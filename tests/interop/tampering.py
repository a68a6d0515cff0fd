"""A server made to misbehave, by a proxy that changes what it says."""

import contextlib
import socket
import struct
import threading

EVENT_XID = -1


@contextlib.contextmanager
def proxy(server, tamper):
    """Yields a port that leads to `server`. Each frame from there becomes the list that `tamper(xid, frame)` gives."""
    def upstream(near, far):
        with contextlib.suppress(OSError):
            while data := near.recv(65536):
                far.sendall(data)

    def downstream(near, far):
        with contextlib.suppress(OSError), near, far, far.makefile("rb") as frames:
            while length := frames.read(4):
                frame = frames.read(int.from_bytes(length, "big"))
                near.sendall(b"".join(length + one for one in tamper(struct.unpack_from(">i", frame)[0], frame)))
            near.shutdown(socket.SHUT_RDWR)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", server.port))
                for direction in upstream, downstream:
                    threading.Thread(target=direction, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)

"""A proxy that changes a server's messages, so that the server seems to misbehave."""

import contextlib
import socket
import threading

import wire


@contextlib.contextmanager
def proxy(server, tamper):
    """Yields a port that leads to `server`. Each frame from the server is replaced by the list `tamper(xid, frame)`."""
    def upstream(near, far):
        with contextlib.suppress(OSError):
            for data in iter(lambda: near.recv(65536), b""):
                far.sendall(data)

    def downstream(near, far):
        with contextlib.suppress(OSError), near, far:
            rest = b""
            for data in iter(lambda: far.recv(1 << 20), b""):
                frames, rest = wire.split_frames(rest + data)
                for frame in frames:
                    near.sendall(b"".join(map(wire.buffer, tamper(wire.Reader(frame).int32(), frame))))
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

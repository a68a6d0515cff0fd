"""Slow, hung or broken disks and a wrong wall clock, for a server of either kind. faults.cpp does the work."""

import ctypes
import errno
import mmap
import subprocess
from pathlib import Path

FOREVER_MS = 10**9


def build_library(name, folder):
    """Compiles NAME.cpp, from beside this file, into a library that a server can preload."""
    library = folder / f"{name}.so"
    subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(f"{name}.cpp")],
                   check=True)
    return library


class Disk(ctypes.Structure):
    _fields_ = [("sync_delay_ms", ctypes.c_int64), ("write_delay_ms", ctypes.c_int64), ("error", ctypes.c_int64)]

    def slow_down(self, seconds):
        """Each sync takes this much longer."""
        self.sync_delay_ms = round(1000 * seconds)

    def hang_syncs(self):
        self.sync_delay_ms = FOREVER_MS

    def hang(self):
        """Writes hang too, as they do once the page cache is full."""
        self.sync_delay_ms = self.write_delay_ms = FOREVER_MS

    def fail(self):
        self.error = errno.EIO

    def heal(self):
        self.error = self.sync_delay_ms = self.write_delay_ms = 0


class Faults(ctypes.Structure):
    """This struct is a file that the server maps too. So a change takes effect at once, and outlasts a restart."""

    _fields_ = [("clock_offset_seconds", ctypes.c_int64), ("data_disk", Disk), ("log_disk", Disk)]


def make_faulty(server, library):
    """Gives a server that has not yet started a `dataLogDir` of its own, and returns its Faults."""
    server.keys["dataLogDir"] = server.folder / "log"
    server.preload(library, TEST_FAULTS=server.folder.resolve())
    with open(server.folder / "faults", "w+b") as file:
        file.truncate(ctypes.sizeof(Faults))
        return Faults.from_buffer(mmap.mmap(file.fileno(), 0))

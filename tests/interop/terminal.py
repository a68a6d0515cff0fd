"""A program on a pseudo-terminal, as a person meets it."""

import contextlib
import os
import select
import subprocess
import termios

from client import wait_until


class Terminal:
    def __init__(self, *command, **environment):
        self.master, slave = os.openpty()
        # A shell that runs the tests in the background has them ignore Ctrl-C, and a child would inherit that.
        self.process = subprocess.Popen(["env", "--default-signal", "setsid", "--ctty", *map(str, command)],
                                        stdin=slave, stdout=slave, stderr=slave,
                                        env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8", **environment})
        os.close(slave)
        self.unseen = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.unseen)  # pytest shows it with a failure.
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def press(self, keys):
        os.write(self.master, keys.encode())

    def edit(self, keys):
        """Presses keys once a line editor reads. Before that, the terminal's driver would act on Ctrl-D and Ctrl-R."""
        wait_until(lambda: not termios.tcgetattr(self.master)[3] & termios.ICANON, "a line editor reads")
        self.press(keys)

    def has_shown(self, text):
        with contextlib.suppress(OSError):
            while select.select([self.master], [], [], 0)[0]:
                self.unseen += os.read(self.master, 1 << 16)
        return text.encode() in self.unseen

    def expect(self, text):
        """Waits until the terminal shows `text`, and returns what came before it."""
        wait_until(lambda: self.has_shown(text), f"the terminal shows {text!r}")
        before, _, self.unseen = self.unseen.partition(text.encode())
        return before

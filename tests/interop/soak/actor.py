"""The base of all the soak's clients. Each keeps its session through every fault, and pauses between its steps."""

import contextlib
import random
import time

import wire
from client import Client, Connection, wait_until
from wire import Error, Reply

SESSION_MS = 60_000
SILENCE = 3  # A client leaves a member that is silent for this many seconds. Leaving too soon costs only a reconnect.
LOST = (ConnectionError, TimeoutError)


class MovingClient(Client):
    def receive(self):
        message = super().receive()
        # A member that was frozen can later act on a handshake that this client has given up on. The session then
        # moves to that member, and the client must reconnect.
        if isinstance(message, Reply) and message.error in (Error.SessionMoved, Error.SessionExpired):
            raise ConnectionResetError(repr(message.error))
        return message


def connect(server, **handshake):
    connection = Connection(server.port, patience=SILENCE)
    try:
        return MovingClient(connection, **handshake)
    except LOST:
        connection.drop()
        raise


class Actor:
    """Repeats `step`, which a lost connection may interrupt at any point. `restore` runs on each new connection."""

    PAUSE = 0.1

    def __init__(self, ensemble, seed):
        self.ensemble, self.random = ensemble, random.Random(seed)
        self.server = self.random.choice(ensemble)
        self.client = self.server.connect(timeout=SESSION_MS)
        self.done = 0  # Counts the actor's progress, in a unit that each subclass chooses.
        self.moves = 0

    def restore(self):
        pass

    def is_finished(self):
        """After the writers have stopped, this is called until it returns True."""
        return True

    def run(self, stopping):
        self.move()
        while not stopping.wait(self.PAUSE * self.random.uniform(0.5, 1.5)):
            self.attempt(self.step)
            # Move about every two minutes. Otherwise all clients would end up on the member that is never stopped.
            if self.random.random() < self.PAUSE / 120:
                self.move()

    def finish(self):
        wait_until(lambda: self.attempt(self.is_finished), f"{type(self).__name__} has seen the end")
        with contextlib.suppress(*LOST):
            self.client.ok(wire.close_session())
        self.client.drop()

    def attempt(self, work):
        try:
            return work()
        except LOST:
            self.move()

    def move(self):
        self.moves += 1
        wait_until(self.try_to_move, f"a member takes the session of {type(self).__name__}")

    def try_to_move(self):
        old, self.server = self.client, self.random.choice(self.ensemble)
        old.drop()
        try:
            self.client = connect(self.server, timeout=SESSION_MS, session=old.session, password=old.password,
                                  last_zxid=old.last_zxid)
            assert self.client.session, f"the session of {type(self).__name__} has expired"
            self.client.events = old.events
            self.restore()
            return True
        except LOST:
            time.sleep(0.05)

"""The soak's faults. They come one at a time, and a majority of the members survives each."""

import collections
import random
import signal
import time

from ensembles import members, wipe


class Faults:
    """The process of `survivor` is never ended, so that no restart can hide a leak."""

    KINDS = ["kill", "freeze", "restart", "cut", "wipe", "lead"]

    def __init__(self, network, survivor, seed, longest):
        self.network, self.ensemble, self.survivor = network, network.ensemble, survivor
        self.random, self.longest = random.Random(seed), longest
        self.deck, self.counts = [], collections.Counter()

    def strike(self, say):
        """Causes the next fault, and returns once all members vote again."""
        self.deck = self.deck or self.random.sample(self.KINDS, len(self.KINDS))
        kind, leader = self.deck.pop(), self.ensemble.leader()
        able = self.ensemble.without(self.survivor) if kind in ("kill", "restart", "wipe") else self.ensemble
        victim, wants_leader = self.random.choice(able), self.random.random() < 0.4
        if wants_leader and leader in able and kind != "lead":
            victim = leader
        seconds = self.random.uniform(0, self.longest)
        say(f"{kind} member {victim.id}{', the leader' * (victim is leader)}")
        getattr(self, kind)(victim, seconds)
        self.ensemble.wait_for_votes()
        self.counts[kind] += 1

    def bring_back(self, victim, seconds):
        time.sleep(seconds)
        (victim.folder / "stderr").rename(victim.folder / f"stderr.{self.counts.total()}")
        victim.start()

    def kill(self, victim, seconds):
        victim.kill()
        self.bring_back(victim, seconds)

    def restart(self, victim, seconds):
        assert victim.stop() == 0, victim.log()
        self.bring_back(victim, seconds)

    def wipe(self, victim, seconds):
        victim.kill()
        wipe(victim)
        self.bring_back(victim, seconds)

    def freeze(self, victim, seconds):
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        victim.process.send_signal(signal.SIGCONT)

    def cut(self, victim, seconds):
        self.network.cut(victim, self.random.sample(self.ensemble.without(victim), self.random.choice([1, 2, 2])))
        time.sleep(seconds)
        self.network.heal()

    def lead(self, victim, _seconds):
        members(victim, "--lead", victim.id)

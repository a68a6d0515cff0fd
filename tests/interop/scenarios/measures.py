"""What is measured in a scenario, and by how much Rookery may exceed ZooKeeper before it counts as worse."""

import dataclasses
import math

MEASURES = {}
NEVER = math.inf  # The duration of a wait that had not ended when the trial gave up.


@dataclasses.dataclass(frozen=True)
class Measure:
    """Less is better. Rookery's figure may be ZooKeeper's times `factor`, plus `slack`."""

    name: str
    unit: str = ""
    slack: float = 0
    factor: float = 1

    def __post_init__(self):
        assert self.name not in MEASURES
        MEASURES[self.name] = self

    def exceeds(self, figure, other):
        return figure > other * self.factor + self.slack

    def show(self, figure):
        if figure == NEVER:
            return "never"
        return f"{figure:.1f} {self.unit}" if self.unit else str(figure)


def duration(name, slack=1):
    """A measure in seconds. Its tolerance is wide, because election timeouts and clients' retries are random."""
    return Measure(name, "s", slack, factor=1.25)


WRITES_LOST = Measure("Writes lost")
SESSIONS_LOST = Measure("Sessions lost")
# A sick member disconnects its clients on purpose, and each member has two clients.
DISCONNECTED = Measure("Clients disconnected", slack=2)
WRITE_PAUSE = duration("Pause in writes")
READ_PAUSE = duration("Pause in reads")
SESSION_PAUSE = duration("Pause in new sessions")
STALENESS = duration("Stalest read")
LOCK_FREED = duration("Dead lock freed")
# A member that has stepped aside returns only after 5 s of good health.
RECOVERY = duration("All members back", slack=6)

USUAL = list(MEASURES.values())


def worse_in(outcome, other):
    """The names of the measures in which one outcome is worse than the other. An outcome maps names to figures."""
    return [name for name in outcome if name in other and MEASURES[name].exceeds(outcome[name], other[name])]

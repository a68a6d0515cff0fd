"""What is measured in a scenario, and by how much Rookery may exceed ZooKeeper before it counts as worse."""

import dataclasses
import math

MEASURES = {}
NEVER = math.inf  # The duration of a wait that had not ended when the trial gave up.


@dataclasses.dataclass(frozen=True)
class Measure:
    """Less is better. Rookery's figure may be ZooKeeper's times `factor`, plus `slack`.

    If there is a `bound`, Rookery's figure must also be within it, whatever ZooKeeper's figure is.
    """

    name: str
    unit: str = ""
    slack: float = 0
    factor: float = 1
    bound: float = math.inf

    def __post_init__(self):
        assert self.name not in MEASURES
        MEASURES[self.name] = self

    def exceeds(self, figure, other):
        return figure > other * self.factor + self.slack

    def is_beyond_bound(self, figure):
        return figure > self.bound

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

# A wait within its bound does no harm, so the bound is also the tolerance in the comparison with ZooKeeper.
LONGEST_PING = Measure("Longest ping", "ms", slack=100, bound=100)
LONGEST_READ = Measure("Longest read", "ms", slack=250, bound=250)
DROPPED = Measure("Healthy clients dropped", bound=0)
LEADER_CHANGES = Measure("Changes of leader", bound=0)
UNSERVED = Measure("Clients not served in full", bound=0)

USUAL_WITH_BYSTANDERS = [LONGEST_PING, LONGEST_READ, DROPPED, LEADER_CHANGES, UNSERVED]

# The buffers take up to 96 MiB by default. Recent writes take about 80 MB more, in the log, history and checkpoint.
MEMORY_GROWTH = Measure("Growth of memory", "MB", bound=200)


def worse_in(outcome, other):
    """The names of the measures in which one outcome is worse than the other. An outcome maps names to figures."""
    return [name for name in outcome if name in other and MEASURES[name].exceeds(outcome[name], other[name])]

"""Links between members that are cut, slow or unsteady. Clients reach every member all the time."""

from time import sleep

from scenarios.catalogue import scenario, worse_on_purpose
from scenarios.measures import READ_PAUSE


@scenario
def deaf_leader(trial):
    """For 15 s the leader can send, but receives nothing from the other members."""
    leader, *followers = trial.start(relays=True)
    with trial.clients():
        trial.network.cut_one_way(followers, [leader])
        sleep(15)


@scenario
def leader_cut_from_one_follower(trial):
    """For 15 s the link between the leader and one follower is a black hole."""
    leader, follower, _ = trial.start(relays=True)
    with trial.clients():
        trial.network.cut(leader, [follower])
        sleep(15)


@scenario
def five_with_one_bridge(trial):
    """For 15 s the leader of five reaches only one follower, which reaches everyone."""
    leader, _, *others = trial.start(voters=5, relays=True)
    with trial.clients():
        trial.network.cut(leader, others)
        sleep(15)


@scenario
def observer_cut_from_leader(trial):
    """For 15 s an observer reaches only the followers."""
    leader, *_, observer = trial.start(observers=1, relays=True)
    with trial.clients():
        trial.network.cut(leader, [observer])
        sleep(15)


@scenario
def slow_links(trial):
    """For 15 s everything between members takes 600 ms each way."""
    trial.start(relays=True)
    with trial.clients():
        trial.network.delay(0.6)
        sleep(15)


@scenario
@worse_on_purpose(READ_PAUSE)
def network_blackout(trial):
    """For 4 s nothing passes between any two members."""
    members = trial.start(relays=True)
    with trial.clients():
        for member in members:
            trial.network.cut(member, trial.ensemble.without(member))
        sleep(4)


@scenario
def flapping_links(trial):
    """Every 2 s, seven times, the original leader's connections are closed."""
    leader, *_ = trial.start(relays=True)
    with trial.clients():
        for _ in range(7):
            trial.network.reset(leader)
            sleep(2)

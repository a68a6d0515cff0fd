"""Costly but legal programs from a seed. The package `costly` has their steps."""

import contextlib
import fnmatch
from random import Random
from time import monotonic

from scenarios import bulk
from scenarios.bystanders import bystanders, healthy_client, start
from scenarios.catalogue import rookery_only, scenario
from scenarios.costly.stage import Stage
from scenarios.costly.steps import STEPS
from wire import Error

KEYS = {"enforceQuota": "true", "znode.container.checkIntervalMs": 200,
        "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
        "authProvider.2": "org.apache.zookeeper.server.auth.X509AuthenticationProvider"}


@contextlib.contextmanager
def reporting(trial, label):
    """The server may refuse work at one of its named bounds. Any other error in the block is a fault."""
    try:
        with healthy_client(trial, label):
            yield
    except Exception as failure:
        trial.remark(f"{label}: {failure}")
        if not (isinstance(failure, bulk.Refused) and failure.error == Error.APIError):
            raise


def run_step(trial, watching, seed, name, scale):
    act, large = STEPS[name]
    label = f"--with seed={seed} --with step={name} --with scale={scale}"
    # Each step has random numbers of its own, so it does the same whichever steps have run before.
    stage = Stage(trial, f"/{seed}-{name}", Random(f"{seed} {name}"), scale, large,
                  lambda phase: watching.review(f"{label}: {phase}"))
    began = monotonic()
    with reporting(trial, label):
        stage.begin()
        stage.review("creating the directory")
        act(stage)
    stage.review("the step's last action")
    with reporting(trial, label):
        stage.end()
    trial.remark(f"seed {seed}, {name}, {monotonic() - began:.1f} s: {stage.shape}")


@scenario
@rookery_only
def generated_programs(trial, seed=1, seeds=1, step="*", scale=1, voters=3):
    """A seeded program does each of 23 costly things, on nodes, ACLs, logins and watchers of random sizes."""
    names = fnmatch.filter(STEPS, step)
    assert names, f"there is no step {step}, but only {', '.join(STEPS)}"
    start(trial, voters, KEYS)
    with bystanders(trial, "after the last step") as watching:
        for each in range(seed, seed + seeds):
            for name in Random(each).sample(names, len(names)):
                run_step(trial, watching, each, name, scale)

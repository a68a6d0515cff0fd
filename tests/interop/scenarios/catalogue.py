"""The list of scenarios. Each is a function in a module of troubles/, marked with @scenario."""

import importlib
import pkgutil

from scenarios import troubles

SCENARIOS = {}
ON_PURPOSE = {}
ROOKERY_ONLY = set()


def scenario(function):
    """The function takes a Trial. The first line of its docstring describes the trouble in lists and tables."""
    assert function.__name__ not in SCENARIOS and function.__doc__
    SCENARIOS[function.__name__] = function
    return function


def worse_on_purpose(*measures):
    """Marks measures in which doing as well as ZooKeeper would be less safe. docs/scenarios.md gives the reason."""
    def mark(function):
        ON_PURPOSE[function.__name__] = {measure.name for measure in measures}
        return function
    return mark


def rookery_only(function):
    """Marks a scenario that needs what ZooKeeper lacks. Only the measures' bounds judge it."""
    ROOKERY_ONLY.add(function.__name__)
    return function


def summary(name):
    return SCENARIOS[name].__doc__.splitlines()[0]


def load():
    for module in pkgutil.iter_modules(troubles.__path__):
        importlib.import_module(f"{troubles.__name__}.{module.name}")
    return SCENARIOS

"""An explanation names fields with both values, and has a function that looks for the cause in the script."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from compat_tests.differential.explained.fields import Field
from compat_tests.differential.script import nodes


class After(Enum):
    GO_ON = "the brokers are still in the same state"
    EMPTY_THE_GROUP = "they are again, once the group's members have left"
    END = "they are in different states for good"


class Explanation(NamedTuple):
    name: str
    documented: str
    fields: list[Field]
    after: After
    has_cause: Callable

    def takes(self, found, steps):
        return any(each.covers(found) for each in self.fields) and bool(self.has_cause(found, steps))


EXPLANATIONS = []


def explains(documented, *fields, after=After.GO_ON):
    def register(has_cause):
        named = [each for some in fields for each in some]
        EXPLANATIONS.append(Explanation(has_cause.__name__.replace("_", " "), documented, named, after, has_cause))

    return register


def explanation_of(difference, steps):
    return next((each for each in EXPLANATIONS if each.takes(difference, steps)), None)


def repeats(items):
    return len(set(items)) < len(items)


def values_set(steps, topic, name):
    """Each value that the script has tried to give a setting of a topic."""
    return [
        setting["value"] or ""
        for step in steps
        for node in nodes(step.body)
        if topic in (node.get("name"), node.get("resource_name"))
        for setting in node.get("configs", ())
        if setting["name"] == name
    ]


def codecs_set(steps, topic):
    return [value.strip() for value in values_set(steps, topic, "compression.type")]

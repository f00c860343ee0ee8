"""An explanation is a test of one difference and of the steps that led to it."""

from collections.abc import Callable
from typing import NamedTuple

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.script import nodes
from odradek.wire.errors import ErrorCode


class Explanation(NamedTuple):
    name: str
    apis: list[str]
    documented: str
    diverges: bool
    """The brokers are in different states afterwards, so the script ends."""
    takes: Callable


EXPLANATIONS = []


def explains(apis, documented, diverges=False):
    def register(takes):
        EXPLANATIONS.append(Explanation(takes.__name__.replace("_", " "), apis.split(), documented, diverges, takes))

    return register


def explanation_of(difference, steps):
    fitting = (each for each in EXPLANATIONS if difference.step.api in each.apis)
    return next((each for each in fitting if each.takes(difference, steps)), None)


def has_codes(found, field, kafka, ours):
    """An error field, and the names of the two codes."""
    return found.path.endswith(field) and (found.kafka, found.ours) == (ErrorCode[kafka], ErrorCode[ours])


def only_kafka_has(found, field):
    return found.path.endswith(field) and found.ours == ABSENT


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

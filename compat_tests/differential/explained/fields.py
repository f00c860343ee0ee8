"""The words in which an explanation names its fields, and the values that each broker may have there."""

from collections.abc import Callable
from typing import NamedTuple

from compat_tests.differential.compare import ABSENT


class Kind(NamedTuple):
    """Values that cannot be listed, such as offsets. The explanation's function says how the two are related."""

    name: str
    has: Callable


NUMBER = Kind("a number from 0", lambda value: type(value) is int and value >= 0)
NUMBER_OR_NONE = Kind("a number, or -1 for none", lambda value: type(value) is int and value >= -1)
NAME = Kind("a name", lambda value: isinstance(value, str) and value != ABSENT)
BYTES = Kind("bytes", lambda value: isinstance(value, bytes))
STRUCTURE = Kind("a structure", lambda value: isinstance(value, dict))
LIST = Kind("a list", lambda value: isinstance(value, list))
WHOLE_ANSWER = "(answer)"


def having(**fields):
    """A structure with such values."""
    return Kind(
        f"a structure with {fields}",
        lambda value: isinstance(value, dict) and all(_fits(value.get(name), fields[name]) for name in fields),
    )


class Field(NamedTuple):
    """Each of the two values is one value, a `Kind`, or a set of those."""

    api: str
    path: str
    kafka: object
    ours: object

    def covers(self, found):
        is_here = (self.api, self.path) == (found.step.api, found.path or WHOLE_ANSWER)
        return is_here and _fits(found.kafka, self.kafka) and _fits(found.ours, self.ours)


def _fits(value, named):
    if isinstance(named, set):
        return any(_fits(value, each) for each in named)
    return named.has(value) if isinstance(named, Kind) else value == named


def field(apis, paths, *, kafka, ours):
    """Several APIs or paths are separated by spaces."""
    return [Field(api, path, kafka, ours) for api in apis.split() for path in paths.split()]


def either_way(apis, paths, one, other):
    return field(apis, paths, kafka=one, ours=other) + field(apis, paths, kafka=other, ours=one)


def partitions_in(api, assignment, topics="topic_partitions"):
    """The topics and partitions that only one broker has in an assignment."""
    path = f"{assignment}.{topics}".strip(".")
    return either_way(api, path, ABSENT, STRUCTURE) + either_way(api, f"{path}.partitions", ABSENT, NUMBER)


def partitions_told(api):
    """The same in a heartbeat's answer, which has an assignment only if that has changed."""
    return either_way(api, "assignment", None, STRUCTURE) + partitions_in(api, "assignment")

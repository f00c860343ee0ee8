"""How a check can end: its outcomes, the exceptions that lead to them, and the differences that they report."""

from dataclasses import dataclass
from enum import StrEnum

# What a difference is about, if not about a field.
ACCEPTED = "an error was due, and none came"
REFUSED = "an error came, and none was due"
OTHER_ERROR = "another error was due"
FILLER = "a field of a refusal, which only takes up its place"
SPARE_BYTES = "the answer has bytes after its last field"
BAD_CRC = "a fetched batch has a wrong CRC"
NO_ANSWER = "the answer did not come, or cannot be decoded"
NOT_SENT = "records are acquired and not sent"
NEVER_ACQUIRED = "records that are due are never acquired"
NOT_DUE = "records are acquired that are not due"


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    FLAKY = "flaky"
    NOT_SUPPORTED = "not_supported"
    COULD_NOT_RUN = "could_not_run"

    @property
    def words(self) -> str:
        return self.value.replace("_", " ")


@dataclass(frozen=True)
class Difference:
    """One way in which an answer is not Kafka's."""

    api: str
    about: str
    """A field, the name that the check gives to a value, or one of the constants above."""
    expected: str = ""
    received: str = ""


class Failed(Exception):
    """The target broke the rule."""

    def __init__(self, reason: str, *differences: Difference) -> None:
        super().__init__(reason)
        self.differences = differences


class Unanswered(Failed):
    """A request got no answer that can be decoded."""


class Malformed(Unanswered):
    """The answer cannot be decoded."""


class Hung(Unanswered):
    """The target did not answer in time."""


class Disconnected(Unanswered):
    """The target closed the connection instead of answering."""


class NotSupported(Exception):
    """The target does not claim to have what the check is about."""


class CouldNotRun(Exception):
    """The check did not get as far as its rule."""


class Blocked(CouldNotRun):
    """The target failed at a step that only sets the scene. That says nothing of the rule, but it fails the run."""


class NoConnection(Blocked):
    """A broker that the target lists let nobody in."""

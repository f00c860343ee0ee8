"""Gives a failure its cause and its level. A failure that shows no sign of the tables only differs."""

import re
from functools import cache

from odradek.conformance.display import plain
from odradek.conformance.levels.broken_clients import BROKEN_CLIENTS
from odradek.conformance.levels.lost_data import LOST_DATA
from odradek.conformance.levels.stakes import Cause, Level, Sign
from odradek.conformance.levels.unguarded_data import UNGUARDED_DATA
from odradek.conformance.verdicts import (
    ACCEPTED,
    BAD_CRC,
    FILLER,
    NO_ANSWER,
    OTHER_ERROR,
    REFUSED,
    SPARE_BYTES,
    Difference,
    Failed,
    Unanswered,
)

STAKES = LOST_DATA | UNGUARDED_DATA | BROKEN_CLIENTS

_WORDING = {
    ACCEPTED: "{api} accepts what Kafka refuses.",
    REFUSED: "{api} refuses what Kafka accepts.",
    OTHER_ERROR: "{api} refuses with another code than Kafka's.",
    FILLER: "A refusal has another filler than -1.",
    BAD_CRC: "A fetched batch has a wrong CRC.",
    NO_ANSWER: "{api} gets no answer that can be read.",
    SPARE_BYTES: "An answer to {api} has bytes after its last field.",
}


@cache
def stakes_of(check_id: str) -> list[tuple[Cause, Sign]]:
    """What a failure of this check can mean, worst first."""
    return [(cause, sign) for cause, signs in STAKES.items() for sign in signs if check_id in sign.checks.split()]


def level_of(check_id: str) -> Level:
    """The level of a rule, which is the worst that a failure of it can have."""
    return next((cause.level for cause, _ in stakes_of(check_id) if cause.level), Level.DIFFERS)


def cause_of(check_id: str, versions: dict[str, int], problem: Exception, last_api: str) -> Cause:
    differences = problem.differences if isinstance(problem, Failed) else ()
    if isinstance(problem, Unanswered):
        differences = (Difference(last_api, NO_ANSWER, received=type(problem).__name__.lower()),)
    for cause, sign in stakes_of(check_id):
        if any(sign.is_in(difference, versions) for difference in differences):
            return cause
    if not differences:
        return Cause(Level.DIFFERS, f"{last_api or 'A frame'} is handled otherwise than by Kafka.")
    first = min(differences, key=lambda difference: difference.about == FILLER)
    wording = _WORDING.get(first.about, "{api} differs in: {about}.")
    return Cause(Level.DIFFERS, plain(wording.format(api=first.api or "A frame", about=first.about)))


def setup_cause(reason: str) -> Cause:
    """The cause of a check's being blocked: the step and the difference, without the ports of one run."""
    return Cause(None, re.sub(r":\d+\b", "", f"{reason[:1].upper()}{reason[1:]}."))

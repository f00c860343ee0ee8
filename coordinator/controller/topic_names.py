"""Which names a topic may have."""

import re
from typing import Final

from odradek.wire.errors import ErrorCode, Refusal

MAX_NAME_LENGTH: Final = 249  # leaves room for "-<partition>" in a file name of 255
METADATA_TOPIC: Final = "__cluster_metadata"  # the name under which DescribeQuorum asks about the controller

_LEGAL = re.compile(r"[a-zA-Z0-9._-]+")


def name_problem(name: str) -> str | None:
    if not name:
        return "the empty string is not allowed"
    if name in (".", ".."):
        return f"'{name}' is not allowed"
    if len(name) > MAX_NAME_LENGTH:
        # Cut, or the message might not fit the reply's string.
        return f"the length of '{name[:1000]}' is longer than the max allowed length {MAX_NAME_LENGTH}"
    if not _LEGAL.fullmatch(name):
        return f"'{name}' contains one or more characters other than ASCII alphanumerics, '.', '_' and '-'"
    return None


def check_name(name: str) -> None:
    if problem := name_problem(name):
        raise Refusal(ErrorCode.INVALID_TOPIC_EXCEPTION, f"Topic name is invalid: {problem}")


def collision_key(name: str) -> str:
    """What two names share if they collide. Kafka's metrics cannot tell `a.b` from `a_b`, so only one may exist."""
    return name.replace(".", "_")

"""What a worker is told, what it promises, and how its results are read."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec

Verb = Literal["send", "receive"]
Promise = Literal["idempotent", "ordered", "keeps-position"]

WORKER = "worker"  # its name in plans
TOPIC = "graded"
GROUP = "graders"
PARTITIONS = 2

_ROUND_SIZES = (2, 12, 6)  # the first lets the client connect, so that the next is spread over several requests
_PAUSE_MS = 10


class Outgoing(msgspec.Struct, frozen=True):
    partition: int
    value: str


class SendJob(msgspec.Struct, frozen=True):
    topic: str
    rounds: list[list[Outgoing]]
    pause_ms: int
    idempotent: bool


class ReceiveJob(msgspec.Struct, frozen=True):
    topic: str
    group: str


class Result(msgspec.Struct, frozen=True):
    """What a worker printed about one record: how its send ended, or that it was received."""

    value: str
    partition: int | None = None
    offset: int | None = None
    error: Any = None
    """Anything but null says that the send failed."""


def numbered(first: int, count: int) -> list[Outgoing]:
    """Records whose values are unique, and which take turns among the partitions."""
    return [Outgoing(number % PARTITIONS, f"r{number}") for number in range(first, first + count)]


def send_job(*, idempotent: bool) -> SendJob:
    rounds = [numbered(sum(_ROUND_SIZES[:index]), size) for index, size in enumerate(_ROUND_SIZES)]
    return SendJob(TOPIC, rounds, _PAUSE_MS, idempotent)


def results_in(line: str) -> Iterator[Result]:
    """The results in a line of output. A part of another thread's log line may come before one."""
    at = line.find("{")
    while at >= 0:
        end = at + 1
        with suppress(ValueError, RecursionError, msgspec.ValidationError):
            found, end = json.JSONDecoder().raw_decode(line, at)
            yield msgspec.convert(found, Result, strict=False)
        at = line.find("{", end)

"""Field types that several commands share. Their bounds are checked on decoding, and a failure names the field."""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from odradek.commands.base import Command

R = TypeVar("R")

DEFAULT_TIMEOUT_S = 30.0

Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Index = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Offset = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Name = Annotated[str, Meta(min_length=1, max_length=8000)]  # at 4 bytes a character, it still fits a Kafka string
Timeout = Annotated[float, Meta(ge=0)]


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """What a command gives back."""


class Selecting(Command[R], kw_only=True):
    """A command about some of the clients' requests: those that agree with every field that is set."""

    api: str | list[str] | None = None
    broker: int | None = None
    topic: Name | None = None
    partition: Index | None = None
    group: Name | None = None
    client_id: str | None = None
    transactional_id: Name | None = None

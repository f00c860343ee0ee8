"""Commands that make a cluster misbehave."""

from typing import Annotated, Literal

from msgspec import Meta

from odradek.commands.base import Command
from odradek.commands.fields import DEFAULT_TIMEOUT_S, Count, Name, Positive, Result, Selecting, Timeout

Pause = Annotated[float, Meta(gt=0, le=86_400)]


class FaultState(Result, frozen=True, kw_only=True):
    id: int
    rule: str
    matches: int
    hits: int
    held: int
    active: bool


class AddFault(Selecting[FaultState], kw_only=True):
    """Act on the selected requests. With no `times`, `nth` or `probability`, it fires on all until it is removed.

    `nth` is the first match to fire on, by default the only one. With `after`, the broker does the work first, and
    `error`, `delay_s` and `hold` concern the reply.
    """

    times: Positive | None = None
    nth: Positive | None = None
    probability: Annotated[float, Meta(gt=0, le=1)] | None = None
    seed: int | None = None

    error: str | int | None = None
    message: Name | None = None
    delay_s: Pause | None = None
    hold: bool = False
    after: bool = False
    disconnect: Literal["before", "after"] | None = None
    throttle_s: Pause | None = None
    corrupt: bool = False


class SilenceClient(Command[FaultState], kw_only=True):
    """Neither hear nor answer the clients with this id, until the fault is removed. To the clock they are gone."""

    client_id: str


class DescribeFault(Command[FaultState], kw_only=True):
    """How often a fault has fired, also after its removal."""

    test_control = False

    id: int


class ListFaults(Command[list[FaultState]], kw_only=True):
    """The faults that have not been removed, oldest first."""

    test_control = False


class WaitForFault(Command[FaultState], kw_only=True):
    """Wait until a fault has fired this many times."""

    test_control = False

    id: int
    hits: Positive = 1
    timeout_s: Timeout = DEFAULT_TIMEOUT_S


class ReleaseFault(Command[FaultState], kw_only=True):
    """Let go of the requests that a fault holds now. It stays in force."""

    id: int


class RemoveFault(Command[FaultState], kw_only=True):
    """End a fault, and let go of the requests that it holds."""

    id: int


class ClearFaults(Command[None], kw_only=True):
    """Remove every fault."""


class ForceRebalance(Command[None], kw_only=True):
    """Begin a rebalance. The members learn of it from their next heartbeat."""

    group: Name


class FenceProducer(Command[None], kw_only=True):
    """Do what a second producer with this id would: abort the open transaction and raise the epoch."""

    transactional_id: Name


class CapVersions(Command[None], kw_only=True):
    """Serve no more than an older Kafka `release`, such as "2.8", and than the highest versions given in `apis`.

    An API capped at null is not served at all. It replaces the last cap, so with no fields it lifts it. Clients are
    disconnected, which makes them negotiate again.
    """

    release: str | None = None
    apis: dict[str, Count | None] = {}

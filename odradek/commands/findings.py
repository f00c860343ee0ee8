"""Commands on what clients were seen to do wrong."""

from collections.abc import Iterable
from typing import Literal, get_args

from odradek.commands.base import Command
from odradek.commands.fields import Result

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "error")

FindingKind = Literal[
    "backward-commit",
    "commit-past-end",
    "corrupt-batch",
    "cut-off-request",
    "delivery-limit-reached",
    "duplicate-write",
    "expired-lock",
    "ignored-throttle",
    "malformed-request",
    "max-poll-exceeded",
    "old-message-format",
    "open-transaction",
    "retry-without-backoff",
    "sequence-gap",
    "stale-epoch",
    "stale-generation",
    "trailing-bytes",
    "unadvertised-version",
    "unowned-commit",
    "unset-max-timestamp",
    "vanished-consumer",
    "version-probe",
]
FINDING_KINDS: tuple[FindingKind, ...] = get_args(FindingKind)


def kinds_named(names: str | Iterable[str]) -> list[FindingKind]:
    """Check one kind of finding, or several. Raises ValueError."""
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in FINDING_KINDS]:
        raise ValueError(f"{unknown[0]!r} is no kind of finding: expected one of {', '.join(FINDING_KINDS)}")
    return [kind for kind in FINDING_KINDS if kind in names]


class Finding(Result, frozen=True, kw_only=True):
    """One kind of mistake by one client about one subject, seen `count` times. `message` tells of the first."""

    kind: str
    severity: Severity
    client_id: str
    subject: str
    message: str
    advice: str
    count: int
    first_timestamp: int
    last_timestamp: int

    def is_at_least(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)

    def __str__(self) -> str:
        times = f" ({self.count} times)" if self.count > 1 else ""
        return f"{self.severity} {self.kind}: client {self.client_id!r} {self.message}{times}. {self.advice}"


class ReadFindings(Command[list[Finding]], kw_only=True):
    """What clients did wrong or dangerously, of this `severity` or worse, the worst first.

    The kinds in `ignore` are left out.
    """

    test_control = False

    severity: Severity = "note"
    client_id: str | None = None
    ignore: list[FindingKind] = []


class ClearFindings(Command[None], kw_only=True):
    """Forget all findings."""


class WatchClients(Command[None], kw_only=True):
    """Start or stop looking for findings. Connections that are open when it starts are not watched."""

    on: bool = True

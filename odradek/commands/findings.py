"""Commands on what clients were seen to do wrong."""

from typing import Literal

from odradek.commands.base import Command
from odradek.commands.fields import Result

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "error")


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
    """What clients did wrong or dangerously, of this `severity` or worse, the worst first."""

    test_control = False

    severity: Severity = "note"
    client_id: str | None = None


class ClearFindings(Command[None], kw_only=True):
    """Forget all findings."""


class WatchClients(Command[None], kw_only=True):
    """Start or stop looking for findings. Connections that are open when it starts are not watched."""

    on: bool = True

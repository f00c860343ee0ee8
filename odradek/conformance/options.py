"""What the user can choose about a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from odradek.conformance.baseline import Baseline


@dataclass(frozen=True)
class Options:
    release: str | None = None
    broker_wide: bool = False
    long: bool = False
    quick: bool = False
    """Only the oldest and the newest version of each check."""
    jobs: int = 12
    timeout_s: float = 15
    prefix: str = "odradek-conform"
    known_failures: Mapping[str, str] = field(default_factory=dict)
    baseline: Baseline | None = None
    retries: int = 0
    doubts_passes: bool = False
    """Repeat each pass, since it may be luck. A check that takes long is spared, unless a version of it fails."""
    target_command: Sequence[str] = ()
    invocation: Sequence[str] = ("odradek", "conform")
    """The start of a command line that reaches the same target in the same way."""

"""A cluster's state as a whole: its age, its seeds and its snapshots."""

import os
from collections.abc import Mapping
from datetime import timedelta

from odradek.cluster.controls.base import Controls, Duration, seconds
from odradek.cluster.errors import ClusterError
from odradek.cluster.operation import Steps, operation
from odradek.commands.seed_file import BadSeed, read_seed, seed_from
from odradek.commands.state import (
    AdvanceClock,
    ApplySeed,
    ReadClock,
    Reset,
    RestoreSnapshot,
    RunCleaner,
    Seed,
    TakeSnapshot,
)

SeedSource = str | os.PathLike[str] | Mapping[str, object]


class Clock:
    """The clock by which stored things age. Timestamps, and the clocks of clients, stay real."""

    def __init__(self, cluster: Controls) -> None:
        self._cluster = cluster

    @operation
    def advance(self, duration: Duration) -> Steps[None]:
        """Age all that is stored, and wait for the retention, compaction, timeouts and expiry that fell due.

        Members and producers that are still connected have not aged, but open transactions have.
        """
        yield from self._cluster._ask(AdvanceClock(seconds=seconds(duration)))

    @operation
    def advanced(self) -> Steps[timedelta]:
        """The sum of all advances."""
        return timedelta(seconds=(yield from self._cluster._ask(ReadClock())).advanced_s)


class StateControls(Controls):
    @property
    def clock(self) -> Clock:
        return Clock(self)

    @operation
    def run_cleaner(self) -> Steps[None]:
        """Roll every log, apply retention and compact, whether or not it is time."""
        yield from self._ask(RunCleaner())

    @operation
    def seed(self, seed: SeedSource) -> Steps[None]:
        """Add what is missing of a seed: a YAML, JSON or TOML file, or the same structure as a mapping."""
        yield from self._ask(ApplySeed(seed=load_seed(seed)))

    @operation
    def snapshot(self, name: str | None = None) -> Steps[str]:
        """Save all data and metadata until the cluster stops, and return the name for `restore`. Clients run on."""
        return (yield from self._ask(TakeSnapshot(name=name))).name

    @operation
    def restore(self, snapshot: str) -> Steps[None]:
        """Go back to a snapshot. The brokers restart on their ports. Faults and the journal stay as they are."""
        yield from self._ask(RestoreSnapshot(name=snapshot))

    @operation
    def reset(self) -> Steps[None]:
        """Be a new cluster with the `topics` and `seed` that this one was made with, on the same ports."""
        yield from self._ask(Reset())


def load_seed(source: SeedSource) -> Seed:
    try:
        return read_seed(source) if isinstance(source, str | os.PathLike) else seed_from(source)
    except BadSeed as error:
        raise ClusterError(str(error)) from None

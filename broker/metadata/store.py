"""The interface of the metadata store, which stands where Kafka has its `__cluster_metadata` log.

Keys are strings and values bytes. Only the controller commits. Safety rests on the check inside `commit`, never on a
controller's belief that it is still the controller.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Final, Protocol

import msgspec
import trio

Changes = Mapping[str, bytes | None]  # None deletes the key

# A ZooKeeper node holds less than 1 MB. Every back end has the same cap, so that what works on one works on the other.
MAX_COMMIT_BYTES: Final = 768 * 1024
_BYTES_AROUND_AN_ENTRY: Final = 10

WENT_BACK_REMEDY: Final = (
    "put back the newer copy, or stop every broker and start each once with --recover-metadata, "
    "all together or beginning with the one that ran last"
)
DAMAGE_REMEDY: Final = (
    "put back a sound copy, or stop every broker, take the damaged metadata away (in ZooKeeper: back up, then "
    "deleteall <chroot>/odradek) and start each once with --recover-metadata"
)
WITHOUT_ZOOKEEPER: Final = (
    "The brokers of one process need no ZooKeeper: remove zookeeper.connect, or pass --set zookeeper.connect= "
    "(with --brokers N for several)"
)


class StoreError(Exception):
    """The store cannot be used. The message is one line, meant for the user."""


class StoreUnreachable(StoreError):
    """No connection to the store could be made."""


class StoreDamaged(StoreError):
    """What the store holds is not as it was written."""


class Rejected(Exception):
    """The commit was not applied."""


class Unknown(Exception):
    """The commit may or may not have been applied."""


class Reload(Exception):
    """The commits asked for are no longer kept: call `load` again."""


class ControllerEpoch(msgspec.Struct, eq=False):
    """One broker's time as controller."""

    node_id: int
    epoch: int
    resign: Callable[[], None]  # never blocks, so that a cancelled task can call it
    lost: trio.Event = msgspec.field(default_factory=trio.Event)  # a hint, which may come late


class Store(Protocol):
    async def load(self) -> tuple[int, dict[str, bytes]]:
        """One consistent snapshot and its revision, which is 0 for an empty store."""

    async def watch(self, after_revision: int) -> list[tuple[int, Changes]]:
        """Wait for commits after that revision, and return the next ones, whole and in order. May raise `Reload`."""

    async def campaign(self, node_id: int) -> ControllerEpoch:
        """Wait to become the controller. Epochs only rise."""

    async def commit(self, controller_epoch: ControllerEpoch, base: int, changes: Changes) -> int:
        """Apply the changes atomically and durably as revision `base + 1`, if the epoch holds and `base` is the latest.

        Raises `Rejected` or `Unknown`.
        """

    def depose(self, epoch: int) -> None:
        """A hint that the controller of this epoch is dead: end that epoch now, without waiting for a timeout."""


@contextmanager
def decoding_entries(revision: int) -> Iterator[None]:
    """Raise `StoreDamaged` if the block cannot make sense of the entries of that revision."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, KeyError) as error:
        evidence = f"an entry at revision {revision} cannot be decoded"
        raise StoreDamaged(f"the metadata is damaged ({evidence}): {DAMAGE_REMEDY}") from error


def size_of(changes: Changes) -> int:
    return sum(_entry_size(key, value) for key, value in changes.items())


def split(changes: Changes) -> Iterator[Changes]:
    """Cut changes into commits under the cap, in order. The controller orders them so that each prefix is valid."""
    part: dict[str, bytes | None] = {}
    size = 0
    for key, value in changes.items():
        entry_size = _entry_size(key, value)
        if part and size + entry_size > MAX_COMMIT_BYTES:
            yield part
            part, size = {}, 0
        part[key] = value
        size += entry_size
    if part:
        yield part


def apply_to(entries: dict[str, bytes], changes: Changes) -> None:
    for key, value in changes.items():
        if value is None:
            entries.pop(key, None)
        else:
            entries[key] = value


def _entry_size(key: str, value: bytes | None) -> int:
    return len(key.encode()) + len(value or b"") + _BYTES_AROUND_AN_ENTRY

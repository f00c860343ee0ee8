"""Each broker's own copy of the metadata, in `metadata-checkpoint`: a CRC-32, then the rest as MessagePack.

It proves how far the metadata had come, so that a start notices a store that has gone back in time, and it is what
`--recover-metadata` rebuilds the store from. It is written behind the commits and holds none of them up.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import PurePath
from typing import Final
from zlib import crc32

import msgspec
import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.coordinator.controller.history import Position
from odradek.storage.disk import Disk
from odradek.storage.volume import Volume
from odradek.wire.errors import Refusal

CHECKPOINT: Final = "metadata-checkpoint"

_BYTES_PER_S: Final = 1 << 20  # the pause after each write keeps to this, however large the metadata is
_RETRY_S: Final = 5


class MetadataCheckpoint(msgspec.Struct, frozen=True):
    cluster_id: str
    position: Position
    entries: dict[str, bytes]

    def encode(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        return crc32(body).to_bytes(4) + body


def read_checkpoint(disk: Disk, folder: PurePath | str) -> MetadataCheckpoint | None:
    """Read a broker folder's checkpoint, if it has one. Raises ValueError if it is damaged."""
    path = f"{folder}/{CHECKPOINT}"
    if not disk.exists(path):
        return None
    content = disk.read(path)
    if len(content) <= 4 or int.from_bytes(content[:4]) != crc32(content[4:]):
        raise ValueError(f"{path} fails its checksum")
    return msgspec.msgpack.decode(content[4:], type=MetadataCheckpoint)


class CheckpointWriter:
    """Writes the checkpoint again whenever the metadata has changed."""

    def __init__(self, broker: BrokerContext, volume: Volume) -> None:
        self._broker = broker
        self._volume = volume
        self._revision = -1  # of the last one written
        self._turn = trio.Lock()

    async def run(self) -> None:
        metadata = self._broker.metadata
        while self._broker.env.disk.durable:
            await metadata.until(lambda: metadata.image.revision != self._revision)
            size = await self.write()
            await trio.sleep(_RETRY_S if size is None else size / _BYTES_PER_S)

    async def write(self) -> int | None:
        """Write it now, and return its size. If the disk refuses, return None, and the last one stays."""
        async with self._turn:
            return await self._write()

    async def _write(self) -> int | None:
        broker, image, volume = self._broker, self._broker.metadata.image, self._volume
        revision = image.revision
        if revision == self._revision or not volume.disk.durable:
            return 0
        content = MetadataCheckpoint(
            broker.cluster_id, Position(image.history.term, revision), broker.metadata.entries
        ).encode()
        path = f"{volume.path}/{CHECKPOINT}"
        draft = f"{path}.tmp"
        try:
            with suppress(OSError, Refusal):
                volume.check()
                volume.disk.write(draft, b"")
                volume.disk.restrict(draft)  # before it holds the SCRAM keys
                volume.disk.write(draft, content)
                await volume.sync([draft])
                volume.disk.rename(draft, path)
                self._revision = revision
                return len(content)
            return None
        finally:
            volume.drop({path: draft})

"""What consumers put into the opaque bytes of JoinGroup and SyncGroup.

Each is preceded by its version, 0 to 3, as an int16. A reader takes a later version for the last that it knows.
"""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Int32,
    Since,
    Struct,
    schema,
)


class TopicPartition(Struct, kw_only=True):
    topic: str = ""
    partitions: list[Int32] = []


@schema()
class ConsumerProtocolSubscription(Struct, kw_only=True):
    topics: list[str] = []
    user_data: bytes | None = None
    owned_partitions: Annotated[list[TopicPartition], Since(1)] = []
    generation_id: Annotated[Int32, Since(2)] = -1
    rack_id: Annotated[str | None, Since(3)] = None


@schema()
class ConsumerProtocolAssignment(Struct, kw_only=True):
    assigned_partitions: list[TopicPartition] = []
    user_data: bytes | None = None

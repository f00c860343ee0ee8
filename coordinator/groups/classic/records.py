"""A classic group as `__consumer_offsets` stores it: one record holds a whole generation."""

from typing import Annotated

from odradek.wire.declaration import Int32, Int64, Since, Struct, schema


@schema()
class GroupMetadataKey(Struct, kw_only=True):
    group: str = ""


class MemberMetadata(Struct, kw_only=True):
    member_id: str = ""
    group_instance_id: Annotated[str | None, Since(3)] = None
    client_id: str = ""
    client_host: str = ""
    rebalance_timeout: Annotated[Int32, Since(1)] = -1
    session_timeout: Int32 = 0
    subscription: bytes = b""  # for the chosen protocol only
    assignment: bytes = b""


@schema(flexible_since=4)
class GroupMetadataValue(Struct, kw_only=True):
    protocol_type: str = ""
    generation: Int32 = 0
    protocol: str | None = ""
    leader: str | None = ""
    current_state_timestamp: Annotated[Int64, Since(2)] = -1
    members: list[MemberMetadata] = []

"""The name of a share-partition: one partition as one share group sees it."""

import re
from typing import NamedTuple

from odradek.wire.uuids import uuid_from_text, uuid_text

NO_START_OFFSET = -1
"""As a stored start offset: the partition's leader is yet to pick one, by `share.auto.offset.reset`."""
NO_COUNT = -1

_KEY = re.compile(r"(.*):([^:=]*)(?:==)?:([-+]?[0-9]{1,20}):*", re.DOTALL)


class SharePartitionKey(NamedTuple):
    group_id: str
    topic_id: bytes
    partition: int

    @property
    def text(self) -> str:
        """The key in FindCoordinator, whose hash picks the partition of `__share_group_state`."""
        return f"{self.group_id}:{uuid_text(self.topic_id)}:{self.partition}"

    @classmethod
    def parse(cls, text: str) -> "SharePartitionKey":
        """Read `group:topic id:partition`. Raises ValueError for anything else."""
        match = _KEY.fullmatch(text)
        if match is None or not match[1].strip() or not -(2**31) <= int(match[3]) < 2**31:
            raise ValueError("A share-partition's key has the form group:topic id:partition.")
        return cls(match[1], uuid_from_text(match[2]), int(match[3]))

"""Java's hash of a string, where a client can see it: in which partition holds a key, and in how a tied vote ends."""

import struct
from collections.abc import Mapping
from functools import lru_cache

_BUCKETS = 16  # of a HashMap with up to 12 keys


@lru_cache(maxsize=4096)
def java_hash_code(text: str) -> int:
    """Return Java's `String.hashCode`, which runs over UTF-16 code units rather than characters."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", text.encode("utf-16-be", "surrogatepass")):
        code = (31 * code + unit) & 0xFFFFFFFF
    return code - (1 << 32) if code >> 31 else code


def winner(votes: Mapping[str, int]) -> str:
    """Return the name with most votes. As in Kafka, a tie goes to the one that comes first in a Java `HashMap`."""
    return min(votes, key=lambda name: (-votes[name], _bucket(name)))


def _bucket(name: str) -> int:
    code = java_hash_code(name)
    return (code ^ code >> 16) % _BUCKETS

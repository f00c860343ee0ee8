"""Ids of topics, clusters and folders: 16 bytes on the wire, 22 characters of URL-safe base64 in text."""

from base64 import b64decode, urlsafe_b64encode
from random import Random

ZERO_UUID = bytes(16)


def uuid_text(uuid: bytes) -> str:
    return urlsafe_b64encode(uuid).decode("ascii").rstrip("=")


def uuid_from_text(text: str) -> bytes:
    """Parse the text of an id. Raises ValueError for anything else."""
    try:
        uuid = b64decode(text + "==", altchars=b"-_", validate=True)
    except ValueError:
        uuid = b""
    if len(uuid) != 16:
        raise ValueError(f"{text!r} is not an id: expected 22 characters of URL-safe base64")
    return uuid


def random_uuid(random: Random) -> bytes:
    """A new id. Its text never starts with a dash, which a command line would take for a flag."""
    while True:
        uuid = random.randbytes(16)
        if any(uuid[:8]) and not uuid_text(uuid).startswith("-"):
            return uuid

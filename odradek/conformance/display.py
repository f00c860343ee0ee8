"""Shows messages as text of a bounded size. What came from the target is quoted, with control characters escaped."""

from enum import Enum

from odradek.wire.declaration import Struct
from odradek.wire.errors import ErrorCode
from odradek.wire.fields import declared_fields

_LONGEST_TEXT = 160
_LONGEST_BYTES = 24
_LONGEST_LIST = 8
_LONGEST_LINE = 2000


def show(value: object, version: int | None = None) -> str:
    """Show a value as short text. With a `version`, the fields that it lacks are left out."""
    if isinstance(value, Struct):
        names = [field.name for field in declared_fields(type(value)) if version is None or field.exists_in(version)]
        return "{" + ", ".join(f"{name}={show_field(name, getattr(value, name), version)}" for name in names) + "}"
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, list | tuple):
        rest = [f"and {len(value) - _LONGEST_LIST} more"] if len(value) > _LONGEST_LIST else []
        return "[" + ", ".join([show(each, version) for each in value[:_LONGEST_LIST]] + rest) + "]"
    if isinstance(value, bytes | bytearray | memoryview):
        start = bytes(value[:_LONGEST_BYTES])
        text = repr(start) if start.isascii() and start.decode().isprintable() else f"0x{start.hex()}"
        return text if len(value) <= _LONGEST_BYTES else f"{text}... ({len(value)} bytes)"
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]!r}... ({len(value)} characters)"
    return repr(value)


def show_field(name: str, value: object, version: int | None = None) -> str:
    if name in ("hmac", "auth_bytes") and value:  # they hold the password of a token, or of the run's own user
        return "[hidden]"
    return error_name(value) if name.endswith("error_code") and isinstance(value, int) else show(value, version)


def error_name(code: int) -> str:
    try:
        return ErrorCode(code).name
    except ValueError:
        return f"the unknown code {code}"


def plain(text: str) -> str:
    """Make text one line that is safe in a terminal and legal in XML."""
    if len(text) > _LONGEST_LINE:
        text = text[:_LONGEST_LINE] + "..."
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)

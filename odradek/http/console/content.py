"""A key, a value or a header as the page gets it: its start, as text or as Base64."""

import codecs

import msgspec

from odradek.http.console.paging import Json

_NOT_CONTROLS = b"\t\n\r" + bytes(range(32, 256))


def content(data: bytes | None, most: int) -> Json | None:
    if data is None:
        return None
    head, is_cut = data[:most], len(data) > most
    shown: Json = {"size": len(data), "is_cut": is_cut}
    if (text := as_text(head, is_cut)) is None:
        return shown | {"base64": head}
    return shown | {"text": text, "is_json": _is_json(data)}


def as_text(data: bytes, is_cut: bool = False) -> str | None:
    """The text, if it is UTF-8 with no control character but white space."""
    if data.translate(None, _NOT_CONTROLS):
        return None
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(data, final=not is_cut)
    except UnicodeDecodeError:
        return None


def _is_json(data: bytes) -> bool:
    """Whether it is an object or an array. A lone number or `null` is shown as the text that it is."""
    try:
        return bytes(msgspec.json.decode(data, type=msgspec.Raw))[:1] in (b"{", b"[")
    except (msgspec.DecodeError, RecursionError):
        return False

"""A broker's answers as lines of text, to compare with those that Kafka gave."""

import difflib
from pathlib import Path

from odradek.wire.declaration import Struct
from odradek.wire.errors import ErrorCode
from odradek.wire.fields import declared_fields

_ANSWERS = Path(__file__).with_name("answers")
_OF_THIS_SERVER = ("brokers", "cluster_id", "controller_id", "throttle_time_ms")


class Transcript:
    def __init__(self, name, *, records):
        self._path = _ANSWERS / f"{name}.txt"
        self._records = records
        self._lines = []

    def note(self, label, outcome):
        self._lines.append(f"{label}: {outcome}")

    def ask(self, label, client, request, version=None, only=None):
        """Note the response, or only the fields whose names end in one of `only`. None if the broker hangs up."""
        try:
            response = client.request(request, version)
        except ConnectionError:
            self.note(label, "hangs up")
            return None
        self.note(label, _show(response, only))
        return response

    def check(self):
        if self._records:
            self._path.write_text("".join(f"{line}\n" for line in self._lines), encoding="utf-8")
        kafkas = self._path.read_text(encoding="utf-8").splitlines()
        differences = list(difflib.unified_diff(kafkas, self._lines, "Kafka", "this broker", n=0, lineterm=""))
        assert not differences, "\n".join(differences)


def _show(value, only):
    """Fields at their defaults are left out. Lists are sorted, since Kafka fills many from hash tables."""
    if isinstance(value, list):
        return f"[{', '.join(sorted(_show(each, only) for each in value))}]"
    if isinstance(value, str) and value.startswith("Request Request("):  # Kafka prints its own objects here
        value = "Cluster authorization failed."
    if not isinstance(value, Struct):
        return repr(bytes(value) if isinstance(value, memoryview) else value)
    shown, blank = [], type(value)()
    for name in (field.name for field in declared_fields(type(value))):
        field = getattr(value, name)
        holds_more = isinstance(field, list) and field and isinstance(field[0], Struct)
        is_wanted = only is None or holds_more or name.endswith(only)
        if is_wanted and name not in _OF_THIS_SERVER and field != getattr(blank, name):
            text = "(an id)" if name == "topic_id" else _show(field, only)
            if name.endswith("error_code"):
                shown.append(ErrorCode(field).name)
            elif only is None or text.strip("[]{}, "):
                shown.append(f"{name}={text}")
    return f"{{{' '.join(shown)}}}"

"""`$NAME` and `${NAME:-default}` in the values of a compose file, as the Compose specification has them."""

import re
from collections.abc import Mapping

from odradek.broker.settings.setting import BadSetting

_MAX_CHARACTERS = 1024 * 1024
_MAX_DEPTH = 20
_DOLLAR = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{(?:([A-Za-z_]\w*)(\}|:?[-+?]))?)", re.ASCII)
_BRACE = re.compile("[{}]")


class Interpolator:
    def __init__(self, variables: Mapping[str, str], unset: set[str] | None = None) -> None:
        self.variables = variables
        self.unset = set() if unset is None else unset
        """The names that had no value and no default, and so became empty."""

    def __call__(self, text: str, depth: int = 0) -> str:
        """Raises BadSetting, which quotes no value."""
        if depth > _MAX_DEPTH:
            raise BadSetting(f"${{...}} is nested more than {_MAX_DEPTH} deep")
        parts, at, size = [], 0, 0
        while found := _DOLLAR.search(text, at):
            dollar, bare, name, operator = found.groups()
            parts.append(text[at : found.start()])
            at = found.end()
            if dollar:
                parts.append(dollar)
            elif bare or operator == "}":
                parts.append(self._value(bare or name))
            elif name and (end := _closing_brace(text, at)) is not None:
                parts.append(self._choose(name, operator, text[at:end], depth))
                at = end + 1
            else:
                raise BadSetting("a ${ begins neither ${NAME} nor ${NAME:-default}; write $$ for $")
            if (size := size + len(parts[-1])) > _MAX_CHARACTERS:
                raise BadSetting("its variables make it longer than 1 MiB")
        return "".join(parts) + text[at:]

    def _value(self, name: str) -> str:
        if name not in self.variables:
            self.unset.add(name)
        return self.variables.get(name, "")

    def _choose(self, name: str, operator: str, argument: str, depth: int) -> str:
        value = self.variables.get(name)
        is_set = bool(value) if operator.startswith(":") else value is not None
        if operator.endswith("+"):
            return self(argument, depth + 1) if is_set else ""
        if is_set:
            return value or ""
        if operator.endswith("?"):
            raise BadSetting(
                f"the variable {name} must be set" + (f": {self(argument, depth + 1)}" if argument else "")
            )
        return self(argument, depth + 1)


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    return None

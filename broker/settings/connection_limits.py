"""Reading the settings that limit connections: the list of hosts, and the forms with a listener's prefix."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from odradek.broker.settings.setting import INT_MAX, MAX_QUOTED, BadSetting, Kind, Rule, Setting, at_least

if TYPE_CHECKING:
    from odradek.broker.settings.values import Settings

PER_IP = "max.connections.per.ip"
OVERRIDES = "max.connections.per.ip.overrides"
MAX_CONNECTIONS = "max.connections"
CREATION_RATE = "max.connection.creation.rate"

_PREFIXED = re.compile(r"listener\.name\.([^.]+)\.(max\.connections|max\.connection\.creation\.rate)")
_HOST = re.compile(r"[0-9a-zA-Z%._:-]*")
_COUNT = Setting(OVERRIDES, Kind.INT, 0, "")


def listener_limit(name: str) -> Setting | None:
    """The setting that a name such as `listener.name.public.max.connections` stands for, if it is one."""
    return _limit(name) if _PREFIXED.fullmatch(name) else None


def _limit(name: str) -> Setting:
    return Setting(name, Kind.INT, INT_MAX, "", at_least(0))


def _parse_limit(name: str, text: str) -> int:
    if name != name.lower():
        raise BadSetting(f"{name} limits nothing: write {name.lower()}", name)
    return int(_limit(name).parse(text))


def limit_of_listener(settings: Settings, listener: str, name: str) -> int:
    """A listener's connection limit. A listener without a value of its own has the broker's, as in Kafka."""
    own = next(settings.origins(f"listener.name.{listener.lower()}.{name}"), None)
    return int(own.text if own and own.text else settings[name])


def check_connection_limits(settings: Settings) -> None:
    """Raise BadSetting for a connection limit that cannot be used."""
    for name, text in settings.static.items():
        if listener_limit(name):
            _parse_limit(name, text)
    if settings[PER_IP] == 0 and not read_overrides(settings[OVERRIDES]):
        raise BadSetting(f"{PER_IP} can be set to zero only if {OVERRIDES} property is set.", PER_IP)


def check_changed_limits(changed: Mapping[str, str]) -> None:
    """Raise BadSetting for a change of a limit to 0, as Kafka does: nobody could connect to take it back."""
    for name, text in changed.items():
        is_a_limit = name in (MAX_CONNECTIONS, CREATION_RATE) or listener_limit(name)
        if is_a_limit and _parse_limit(name, text) == 0:
            raise BadSetting(f"Invalid {name} 0", name)


def read_overrides(text: str) -> dict[str, int]:
    """The most connections by host, from `host:count,host:count`. Raises ValueError."""
    overrides = {}
    for entry in filter(str.strip, text.split(",")):
        host, colon, count = (part.strip() for part in entry.rpartition(":"))
        if not colon or not _HOST.fullmatch(host):
            raise ValueError(f"{entry.strip()[:MAX_QUOTED]!r} is not host:count. An IPv6 address takes no brackets")
        overrides[host or "localhost"] = _COUNT.parse(count)
    return overrides


def _objection(text: str) -> str | None:
    try:
        read_overrides(text)
    except ValueError as error:
        return str(error).rpartition(f"{OVERRIDES}: ")[2]
    return None


HOSTS_WITH_COUNTS = Rule("host:count, separated by commas", _objection)

"""Reading `listeners`, `advertised.listeners` and the settings that give each listener its protocol."""

import re
from ipaddress import ip_address

import msgspec

from odradek.broker.settings.setting import BadSetting, refuse_stray_secret
from odradek.broker.settings.values import Settings

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
ALL_HOSTS = ("", "0.0.0.0", "::")
_ENTRY = re.compile(r"([\w-]+)://(?:\[([0-9A-Za-z:.%]+)\]|([0-9A-Za-z._-]*)):([0-9]{1,5})", re.ASCII)


class ListenerSpec(msgspec.Struct, frozen=True):
    """A listener as it was asked for. Port 0 stands for a free port, or when advertised, for the port bound."""

    name: str
    protocol: str
    host: str
    port: int
    advertised: tuple[str, int] | None


def address_text(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    """Whether a host is this machine's own, judged without a look-up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def controller_listener_names(settings: Settings) -> list[str]:
    return [name.strip().upper() for name in settings.static.get("controller.listener.names", "").split(",") if name]


def inter_broker_listener_name(settings: Settings) -> str | None:
    """The listener that brokers use for each other, or None if nothing says which it is."""
    by_protocol = (
        settings["security.inter.broker.protocol"] if settings.is_set("security.inter.broker.protocol") else ""
    )
    return (settings["inter.broker.listener.name"] or by_protocol).upper() or None


def read_listeners(settings: Settings) -> list[ListenerSpec]:
    """The listeners to bind, in the order given. A KRaft controller's listener is left out: nothing would use it."""
    unused = controller_listener_names(settings)
    bound = {name: address for name, address in _entries(settings, "listeners").items() if name not in unused}
    if not bound:
        raise BadSetting("listeners names no listener for clients, such as PLAINTEXT://localhost:9092", "listeners")
    advertised = _entries(settings, "advertised.listeners")
    for name, (host, _) in advertised.items():
        if name not in bound and name not in unused:
            raise BadSetting(f"advertised.listeners names {name}, which is not in listeners", "advertised.listeners")
        if host in ("0.0.0.0", "::") and name not in unused:
            raise BadSetting(
                f"advertised.listeners gives {host} for {name}, where no client can connect: "
                "use a name or address that clients reach, or leave the setting out",
                "advertised.listeners",
            )
    if inter_broker_listener_name(settings) not in (None, *bound):
        setting = "inter.broker.listener.name"
        setting = setting if settings[setting] else "security.inter.broker.protocol"
        raise BadSetting(f"{setting} is {settings[setting]!r}, but the listeners are {', '.join(bound)}", setting)
    if (name := settings["bootstrap.listener.name"]) and name.upper() not in bound:
        setting = "bootstrap.listener.name"
        raise BadSetting(f"{setting} is {name!r}, but the listeners are {', '.join(bound)}", setting)
    return [
        ListenerSpec(name, _protocol(settings, name), host, port, advertised.get(name))
        for name, (host, port) in bound.items()
    ]


def first_client_listener(settings: Settings, listeners: list[ListenerSpec]) -> ListenerSpec:
    """The listener that `--port` and `bootstrap_servers` mean: the first that is not set aside for brokers."""
    if name := settings["bootstrap.listener.name"]:
        return next(listener for listener in listeners if listener.name == name.upper())
    between_brokers = (settings["inter.broker.listener.name"] or "").upper()
    return next((listener for listener in listeners if listener.name != between_brokers), listeners[0])


def _entries(settings: Settings, setting: str) -> dict[str, tuple[str, int]]:
    return parse_listeners(setting, ",".join(settings[setting] or ()))


def parse_listeners(setting: str, value: str) -> dict[str, tuple[str, int]]:
    """Hosts and ports by listener name. Raises BadSetting."""
    refuse_stray_secret(setting, value)
    entries: dict[str, tuple[str, int]] = {}
    for text in dict.fromkeys(filter(None, map(str.strip, value.split(",")))):
        match = _ENTRY.fullmatch(text)
        if not match or int(match[4]) > 65535:
            raise BadSetting(
                f"{setting} holds {text!r}: expected NAME://host:port, such as PLAINTEXT://localhost:9092", setting
            )
        name = match[1].upper()
        if name in entries:
            raise BadSetting(f"{setting} names {name} twice: each listener needs a name of its own", setting)
        entries[name] = (match[2] or match[3], int(match[4]))
    return entries


def _protocol(settings: Settings, listener: str) -> str:
    setting = "listener.security.protocol.map"
    protocols = {name: name for name in PROTOCOLS}
    for pair in filter(str.strip, settings[setting].split(",")):
        name, _, protocol = (part.strip().upper() for part in pair.partition(":"))
        if protocol not in PROTOCOLS:
            raise BadSetting(f"{setting} holds {pair!r}: expected NAME: and one of {', '.join(PROTOCOLS)}", setting)
        protocols[name] = protocol
    if listener not in protocols:
        raise BadSetting(f"listener {listener} has no protocol: add {listener}:PLAINTEXT to {setting}", "listeners")
    return protocols[listener]

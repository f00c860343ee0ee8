"""Settings that follow from others: the address as Kafka 2 wrote it, and listeners that are only advertised."""

from collections.abc import Mapping

from odradek.broker.settings.listeners import ALL_HOSTS, PROTOCOLS, address_text, is_loopback, parse_listeners
from odradek.broker.settings.setting import INT_MAX, Kind, Setting, between
from odradek.broker.settings.values import Settings

GENERATED_ID = -1
OLD_ADDRESS = ("host.name", "port", "advertised.host.name", "advertised.port")
_MAP = "listener.security.protocol.map"


def with_implied(config: Mapping[str, str]) -> dict[str, str]:
    """Spell out what the settings imply. Listeners that are made up here are on loopback. Raises BadSetting."""
    full = dict(config)
    if full.get("broker.id") == str(GENERATED_ID) and "node.id" in full:
        del full["broker.id"]
    if "listeners" not in full:
        advertised = parse_listeners("advertised.listeners", full.get("advertised.listeners", ""))
        if advertised.keys() - {"PLAINTEXT"}:  # Kafka's one default listener would not do
            full |= listeners_from_advertised(full, "localhost")
        elif any(name in full for name in OLD_ADDRESS):
            full = with_old_address(full, "localhost")
    return full


def last_reserved_id(settings: Settings) -> int:
    """The highest id that is left for people to give. Generated ids lie above it."""
    row = Setting("reserved.broker.max.id", Kind.INT, 1000, "", between(0, INT_MAX // 2))
    highest: int = row.parse(settings.static[row.name]) if row.name in settings.static else row.default
    return highest


def listeners_from_advertised(config: Mapping[str, str], host: str) -> dict[str, str]:
    """Give `listeners` with the advertised names and ports on `host`, as Confluent's and Apache's images do."""
    advertised = parse_listeners("advertised.listeners", config["advertised.listeners"])
    # The first is the one that `--port` and `bootstrap_servers` mean, so on loopback it must be one for this machine.
    names = sorted(advertised, key=lambda name: host not in ALL_HOSTS and not is_loopback(advertised[name][0]))
    derived = {"listeners": ",".join(f"{name}://{address_text(host, advertised[name][1])}" for name in names)}
    hints = " ".join([*config, *advertised]).upper()
    if _MAP not in config and not any(word in hints for word in ("SSL", "TLS", "SASL", "SECUR", "AUTHORIZER")):
        derived[_MAP] = ",".join(f"{name}:{name if name in PROTOCOLS else 'PLAINTEXT'}" for name in names)
    return derived


def with_old_address(config: Mapping[str, str], host: str) -> dict[str, str]:
    """Turn `host.name`, `port` and their advertised twins into listeners, as Kafka 2.8 does. `host` is the default."""
    full = {name: text for name, text in config.items() if name not in OLD_ADDRESS}
    host_name, told_name = config.get("host.name"), config.get("advertised.host.name")
    port, told_port = (_port(config, name) for name in ("port", "advertised.port"))
    full.setdefault("listeners", f"PLAINTEXT://{address_text(host_name or host, 9092 if port is None else port)}")
    bound = parse_listeners("listeners", full["listeners"]).get("PLAINTEXT")
    if bound and (told_name or told_port):
        told = address_text(told_name or ("" if bound[0] in ALL_HOSTS else bound[0]), told_port or bound[1])
        full.setdefault("advertised.listeners", f"PLAINTEXT://{told}")
    return full


def _port(config: Mapping[str, str], name: str) -> int | None:
    port: int | None = (
        Setting(name, Kind.INT, None, "", between(0, 65535)).parse(config[name]) if name in config else None
    )
    return port

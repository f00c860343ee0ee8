"""What kafka-configs.sh prints."""

from collections.abc import Mapping, Sequence

from odradek.broker.requests.quotas.entities import CLIENT_ID, IP, USER, Entity
from odradek.cli.tools.like_kafka.java import double_text, hash_order, put
from odradek.client.configs import ResourceType
from odradek.wire.messages.describe_configs import DescribeConfigsResourceResult

_SOURCES = {
    1: "DYNAMIC_TOPIC_CONFIG",
    2: "DYNAMIC_BROKER_CONFIG",
    3: "DYNAMIC_DEFAULT_BROKER_CONFIG",
    4: "STATIC_BROKER_CONFIG",
    5: "DEFAULT_CONFIG",
    7: "DYNAMIC_CLIENT_METRICS_CONFIG",
    8: "DYNAMIC_GROUP_CONFIG",
}
_NOUNS = {USER: "user-principal", CLIENT_ID: "client-id", IP: "ip"}


def _text(value: str | None) -> str:
    return "null" if value is None else value


def in_print_order(kind: ResourceType, names: list[str]) -> list[str]:
    return names if kind == ResourceType.BROKER else hash_order(names)


def print_missing(plural: str, name: str) -> None:
    put(f"The {plural[:-1]} '{name}' doesn't exist and doesn't have dynamic config.\n")


def print_settings(plural: str, name: str, entries: Sequence[DescribeConfigsResourceResult], everything: bool) -> None:
    if name:
        put(f"{'All' if everything else 'Dynamic'} configs for {plural[:-1]} {name} are:\n")
    else:
        put(f"Default configs for {plural} in the cluster are:\n")
    for one in entries:
        synonyms = ", ".join(f"{_SOURCES.get(it.source, 'UNKNOWN')}:{it.name}={_text(it.value)}" for it in one.synonyms)
        put(f"  {one.name}={_text(one.value)} sensitive={str(one.is_sensitive).lower()} synonyms={{{synonyms}}}\n")


def print_quotas(found: Mapping[Entity, Mapping[str, float]]) -> None:
    for entity, rates in found.items():
        names = dict(entity)
        parts = [
            f"the default {noun}" if names[kind] is None else f"{noun} '{names[kind]}'"
            for kind, noun in _NOUNS.items()
            if kind in names
        ]
        values = ", ".join(f"{name}={double_text(rates[name])}" for name in hash_order(rates, capacity=len(rates)))
        put(f"Quota configs for {', '.join(parts)} are {values}\n")


def print_credentials(users: Mapping[str, Mapping[str, int]]) -> None:
    for user, own in users.items():
        listed = ", ".join(f"{mechanism}=iterations={iterations}" for mechanism, iterations in own.items())
        put(f"SCRAM credential configs for user-principal '{user}' are {listed}\n")


def print_altered(plural: str, name: str) -> None:
    if name:
        put(f"Completed updating config for {plural[:-1]} {name}.\n")
    else:
        put(f"Completed updating default config for {plural} in the cluster.\n")

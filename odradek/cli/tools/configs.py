"""`odradek configs`: describes and alters settings, as Kafka's ConfigCommand does.

That tool also takes quotas and SCRAM passwords for settings, of users, clients and addresses.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from odradek.broker.requests.quotas.entities import CLIENT_ID, IP, USER, Entity
from odradek.broker.security.sasl.scram import MIN_ITERATIONS
from odradek.broker.settings.properties import read_properties
from odradek.broker.settings.setting import BadSetting
from odradek.cli.tools.flags import json_option
from odradek.cli.tools.like_kafka import configs as like_kafka
from odradek.cli.tools.quotas import entity_options, read_rate, show_quotas
from odradek.cli.tools.running import Failures, connected
from odradek.cli.tools.spelling import ToolWithVerbs, given_flags, prints_like_kafka
from odradek.cli.tools.terminal import Row, say, say_json, show
from odradek.client.cluster_client import ClusterClient
from odradek.client.configs import ConfigResource, ResourceType, change_config, configured_names, describe_config
from odradek.client.errors import Failure
from odradek.client.groups import list_groups
from odradek.client.quotas import alter_quotas, entity_text, list_quotas
from odradek.client.users import MECHANISMS, delete_credential, list_users, set_password

_RESOURCES = {
    "brokers": ResourceType.BROKER,
    "topics": ResourceType.TOPIC,
    "groups": ResourceType.GROUP,
    "client-metrics": ResourceType.CLIENT_METRICS,
}
_QUOTA_KINDS = {"clients": CLIENT_ID, "users": USER, "ips": IP}
_DEFAULT = ""  # as the name of an entity
_SOURCES = {1: "topic", 2: "broker", 3: "all brokers", 4: "static", 5: "default", 7: "subscription", 8: "group"}

# By Kafka's plural for the type: a name, _DEFAULT, or None for all of that type.
Entities = dict[str, str | None]


def _entity_options(command: Callable[..., None]) -> Callable[..., None]:
    click.option("--entity-default", is_flag=True, help="The defaults of that type.")(json_option(command))
    click.option("--entity-name", multiple=True, metavar="NAME", help="One of that type.")(command)
    click.option("--entity-type", multiple=True, type=click.Choice([*_RESOURCES, *_QUOTA_KINDS]))(command)
    entity_options(command)
    click.option("--client-metrics", metavar="NAME", help="This subscription to clients' metrics.")(command)
    click.option("--group", metavar="GROUP", help="This group.")(command)
    click.option("--topic", metavar="TOPIC", help="This topic.")(command)
    click.option("--broker-defaults", is_flag=True, help="All brokers, unless one has a value of its own.")(command)
    return click.option("--broker", metavar="ID", help="This broker.")(command)


@click.group(cls=ToolWithVerbs, own_flags="--json")
def configs() -> None:
    """Describe and alter the settings of brokers, topics and groups.

    A verb may also be a flag, as for kafka-configs.sh: `odradek configs --describe --entity-type brokers`.
    """


def _entities(flags: dict[str, Any]) -> Entities:
    """Each --entity-type pairs with the --entity-name or --entity-default of the same rank."""
    given = iter(flags["entity_name"])
    names = [
        _DEFAULT if flag == "--entity-default" else next(given)
        for flag in given_flags()
        if flag in ("--entity-name", "--entity-default")
    ]
    pairs: list[tuple[str, str | None]] = [(kind, names.pop(0) if names else None) for kind in flags["entity_type"]]
    short = {kind: kind.replace("-", "_") if "-" in kind else kind[:-1] for kind in (*_RESOURCES, *_QUOTA_KINDS)}
    if "" in (*flags["entity_name"], *(flags[flag] for flag in short.values())):
        raise click.UsageError("A name is empty.")
    pairs += [(kind, flags[flag]) for kind, flag in short.items() if flags[flag]]
    pairs += [(kind, _DEFAULT) for kind, flag in short.items() if flags.get(f"{flag}_defaults")]
    entities = dict(pairs)
    if names or not (len(pairs) == 1 or (len(pairs) == 2 and entities.keys() == {"users", "clients"})):
        raise click.UsageError("Name one thing, as with --broker 1 or --broker-defaults, or a user and a client.")
    if _DEFAULT in (entities.get(kind) for kind in ("topics", "groups", "client-metrics")):
        raise click.UsageError("Only brokers, users, clients and ips have defaults.")
    if not re.fullmatch(r"[0-9]{0,10}", entities.get("brokers") or ""):
        raise click.UsageError("A broker is named by its id.")
    return entities


def _quota_entity(entities: Entities) -> Entity:
    """Of those parts that have a name or are the default."""
    return tuple(sorted((_QUOTA_KINDS[kind], name or None) for kind, name in entities.items() if name is not None))


async def _existing(cluster: ClusterClient, kind: ResourceType) -> list[str]:
    if kind == ResourceType.BROKER:
        return [*map(str, sorted(cluster.brokers)), _DEFAULT]
    if kind == ResourceType.TOPIC:
        return sorted(await cluster.existing(None))
    groups = [group.group_id for group in await list_groups(cluster)] if kind == ResourceType.GROUP else []
    return list(dict.fromkeys([*groups, *await configured_names(cluster, kind)]))


@configs.command()
@_entity_options
@click.option("--all", "everything", is_flag=True, help="Also those that were not set on it while the cluster ran.")
@connected()
async def describe(cluster: ClusterClient, **flags: Any) -> None:
    """Show settings, and where each value comes from. A secret's value is never shown."""
    entities = _entities(flags)
    await cluster.open()
    (plural, name), *_ = entities.items()
    if plural in _QUOTA_KINDS:
        await _describe_quotas(cluster, entities, flags["as_json"])
        return
    kind, failures = _RESOURCES[plural], Failures()
    existing = await _existing(cluster, kind) if name is None or prints_like_kafka() else []
    if prints_like_kafka() and name is not None and name not in existing and not flags["everything"]:
        like_kafka.print_missing(plural, name)
        return
    if prints_like_kafka():
        existing = like_kafka.in_print_order(kind, existing)
    rows: list[Row] = []
    for each in existing if name is None else [name]:
        with failures.alone():
            resource = ConfigResource(kind, each)
            entries = await describe_config(cluster, resource)
            entries = [one for one in entries if flags["everything"] or one.config_source == resource.own_source]
            if prints_like_kafka():
                like_kafka.print_settings(plural, each, entries, flags["everything"])
            rows += [
                {plural.removesuffix("s").replace("-", "_"): each or "default", "name": one.name, "value": one.value}
                | {"source": _SOURCES.get(one.config_source), "secret": one.is_sensitive, "read_only": one.read_only}
                for one in entries
            ]
    if not prints_like_kafka() and (rows or flags["as_json"] or not failures.latest):
        show(rows, flags["as_json"], "Nothing was set there while the cluster ran. --all shows every setting.")
    failures.exit()


async def _describe_quotas(cluster: ClusterClient, entities: Entities, as_json: bool) -> None:
    kinds, named = {_QUOTA_KINDS[kind] for kind in entities}, set(_quota_entity(entities))
    found = {
        entity: rates
        for entity, rates in (await list_quotas(cluster)).items()
        if dict(entity).keys() == kinds and named <= set(entity)
    }
    if not prints_like_kafka():
        show_quotas(found, as_json)
        return
    like_kafka.print_quotas(found)
    if entities.keys() == {"users"} and (name := entities["users"]) != _DEFAULT:
        like_kafka.print_credentials(await list_users(cluster, [name] if name else []))


@configs.command()
@_entity_options
@click.option("--add-config", multiple=True, metavar="KEY=VALUE,...", help="A value with commas goes in [brackets].")
@click.option("--add-config-file", metavar="FILE", help="A properties file with the settings.")
@click.option("--delete-config", multiple=True, metavar="KEY,...", help="Go back to the default.")
@connected()
async def alter(cluster: ClusterClient, **flags: Any) -> None:
    """Change settings while the cluster runs. They outlast a restart."""
    entities, changes = _entities(flags), _changes(flags)
    if None in entities.values():
        raise click.UsageError("Each --entity-type needs its --entity-name or --entity-default.")
    await cluster.open()
    (plural, name), *_ = entities.items()
    if plural in _RESOURCES:
        resource = ConfigResource(_RESOURCES[plural], name or _DEFAULT)
        await change_config(cluster, resource, changes)
        subject = str(resource)
    else:
        await _alter_client(cluster, entities, changes)
        subject = entity_text(_quota_entity(entities))
    if prints_like_kafka():
        like_kafka.print_altered(plural, name or _DEFAULT)
    elif flags["as_json"]:
        say_json([{"name": key, "result": "deleted" if value is None else "set"} for key, value in changes.items()])
    else:
        say(f"Altered {', '.join(changes)} of {subject}.")


def _changes(flags: dict[str, Any]) -> dict[str, str | None]:
    """No message quotes a value, which may be a password."""
    changes: dict[str, str | None] = {key.strip(): None for text in flags["delete_config"] for key in text.split(",")}
    if flags["add_config_file"] is not None:
        try:
            for entry in read_properties(Path(flags["add_config_file"])):
                entry.require_decodable()
                changes[entry.name] = entry.text
        except BadSetting as error:
            raise Failure(str(error)) from None
    for text in flags["add_config"]:
        for pair in re.findall(r"(?:\[[^\]]*\]|[^,])+", text):
            key, equals, value = (part.strip() for part in pair.partition("="))
            if not equals:
                raise click.UsageError("--add-config takes KEY=VALUE, and a value with commas as KEY=[A,B].")
            changes[key] = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    if not changes or "" in changes:
        raise click.UsageError("Say what to change, with --add-config, --add-config-file or --delete-config.")
    return changes


async def _alter_client(cluster: ClusterClient, entities: Entities, changes: dict[str, str | None]) -> None:
    rates = {
        key: None if text is None else read_rate(key, text) for key, text in changes.items() if key not in MECHANISMS
    }
    credentials = {
        key: None if text is None else _credential(key, text) for key, text in changes.items() if key in MECHANISMS
    }
    user = entities.get("users") or ""
    if credentials and (len(entities) > 1 or not user):
        raise click.UsageError("A SCRAM password belongs to one user, by name.")
    if rates:
        await alter_quotas(cluster, _quota_entity(entities), rates)
    for mechanism, credential in credentials.items():
        if credential is None:
            await delete_credential(cluster, user, mechanism)
        else:
            await set_password(cluster, user, credential[0], mechanism, credential[1])


def _credential(mechanism: str, text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(?s)(?:iterations=(-?[0-9]{1,9}),)?password=(.*)", text)):
        raise click.UsageError(f"Expected {mechanism}=[iterations=8192,password=...], or only the password.")
    return found[2], MIN_ITERATIONS if found[1] in (None, "-1") else int(found[1])

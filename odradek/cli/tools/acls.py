"""`odradek acls`: lists, adds and removes access rules, as Kafka's AclCommand does."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import click

from odradek.broker.security.access import OPERATIONS_ON, Operation, Resource, ResourceType
from odradek.broker.security.acls import WILDCARD, Acl, AclFilter, PatternType, Permission
from odradek.cli.tools.asking import confirm
from odradek.cli.tools.flags import json_option
from odradek.cli.tools.like_kafka import acls as like_kafka
from odradek.cli.tools.running import connected
from odradek.cli.tools.spelling import ToolWithVerbs, prints_like_kafka
from odradek.cli.tools.terminal import Row, counted, say, show
from odradek.client.acls import EVERY_ACL, create_acls, delete_acls, list_acls
from odradek.client.cluster_client import ClusterClient

_RESOURCE_FLAGS = {
    "topic": ResourceType.TOPIC,
    "group": ResourceType.GROUP,
    "transactional_id": ResourceType.TRANSACTIONAL_ID,
    "delegation_token": ResourceType.DELEGATION_TOKEN,
    "user_principal": ResourceType.USER,
}
_OPERATIONS_ON = {
    ResourceType.DELEGATION_TOKEN: (Operation.DESCRIBE,),
    ResourceType.USER: (Operation.CREATE_TOKENS, Operation.DESCRIBE_TOKENS),
    **OPERATIONS_ON,
}
_PRODUCER_NEEDS = {
    ResourceType.TOPIC: (Operation.WRITE, Operation.DESCRIBE, Operation.CREATE),
    ResourceType.TRANSACTIONAL_ID: (Operation.WRITE, Operation.DESCRIBE),
}
_CONSUMER_NEEDS = {ResourceType.TOPIC: (Operation.READ, Operation.DESCRIBE), ResourceType.GROUP: (Operation.READ,)}
_PATTERN_TYPES = ["literal", "prefixed", "match", "any"]


class _Pattern(NamedTuple):
    type: ResourceType
    name: str
    pattern_type: PatternType

    @property
    def all_rules(self) -> AclFilter:
        return EVERY_ACL._replace(resource_type=self.type, name=self.name, pattern_type=self.pattern_type)


def _label(operation: Operation) -> str:
    return operation.name.title().replace("_", "")


def _read_operations(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[Operation]:
    known = {_label(one).lower(): one for one in Operation if one >= Operation.ALL}
    names = [name.strip().lower().replace("_", "").replace("-", "") for text in texts for name in text.split(",")]
    if unknown := [name for name in names if name not in known]:
        raise click.BadParameter(f"{unknown[0]!r} is none of {', '.join(map(_label, known.values()))}")
    return [known[name] for name in names]


def _read_principals(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[str]:
    for text in texts:
        if not all(text.strip().partition(":")):
            raise click.BadParameter(f"expected a type and a name, as in User:alice, got {text!r}")
    return list(dict.fromkeys(text.strip() for text in texts))


def _resource_options(command: Callable[..., None]) -> Callable[..., None]:
    click.option(
        "--resource-pattern-type",
        type=click.Choice(_PATTERN_TYPES, case_sensitive=False),
        default="literal",
        help="How names are meant. To find rules, match gives all that apply to a name. Default: literal.",
    )(json_option(command))
    click.option("--cluster", "on_cluster", is_flag=True, help="The cluster itself.")(command)
    for name in reversed(_RESOURCE_FLAGS):
        click.option(f"--{name.replace('_', '-')}", multiple=True, metavar="NAME", help="Or * for all.")(command)
    return command


def _rule_options(command: Callable[..., None]) -> Callable[..., None]:
    click.option("--force", "--yes", "-y", is_flag=True, help="Do not ask first, as happens on a terminal.")(command)
    click.option("--idempotent", is_flag=True, help="With --producer: IdempotentWrite on the cluster too.")(command)
    click.option("--consumer", is_flag=True, help="The operations that a consumer needs.")(command)
    click.option("--producer", is_flag=True, help="The operations that a producer needs.")(command)
    click.option(
        "--operation", multiple=True, metavar="NAME", callback=_read_operations, help="Such as Read. Default: All."
    )(command)
    for side in ("deny", "allow"):
        click.option(f"--{side}-host", multiple=True, metavar="ADDRESS", help="Default: any.")(command)
        click.option(f"--{side}-principal", multiple=True, metavar="User:NAME", callback=_read_principals)(command)
    return _resource_options(command)


@click.group(cls=ToolWithVerbs, own_flags="--json --yes")
def acls() -> None:
    """List, add and remove access rules.

    A verb may also be a flag, as for kafka-acls.sh: `odradek acls --add --allow-principal User:ada --topic orders`.
    """


def _patterns(flags: dict[str, Any]) -> list[_Pattern]:
    how = PatternType[flags["resource_pattern_type"].upper()]
    patterns = [_Pattern(kind, name.strip(), how) for flag, kind in _RESOURCE_FLAGS.items() for name in flags[flag]]
    if not all(pattern.name for pattern in patterns):  # an unset shell variable, which as a prefix would mean "all"
        raise click.UsageError("A resource's name is empty.")
    if flags["on_cluster"] or flags.get("idempotent"):
        patterns.append(_Pattern(ResourceType.CLUSTER, Resource.cluster().name, PatternType.LITERAL))
    return list(dict.fromkeys(patterns))


def _operations(pattern: _Pattern, flags: dict[str, Any]) -> list[Operation]:
    if flags["producer"] or flags["consumer"]:
        needs = [_PRODUCER_NEEDS] * flags["producer"] + [_CONSUMER_NEEDS] * flags["consumer"]
        needs += [{ResourceType.CLUSTER: (Operation.IDEMPOTENT_WRITE,)}] * flags["idempotent"]
        return sorted({operation for need in needs for operation in need.get(pattern.type, ())})
    possible = _OPERATIONS_ON[pattern.type]
    if wrong := [one for one in flags["operation"] if one not in (*possible, Operation.ALL)]:
        names = ", ".join(map(_label, possible))
        raise click.UsageError(f"A {pattern.type.name.lower()} has no operation {_label(wrong[0])}, only {names}.")
    return sorted(set(flags["operation"])) or [Operation.ALL]


def _rules(flags: dict[str, Any]) -> list[Acl]:
    """The rules that the flags spell out. There are none without a principal."""
    if not (patterns := _patterns(flags)):
        raise click.UsageError("Name a resource, as with --topic, --group or --cluster.")
    if flags["producer"] or flags["consumer"]:
        if flags["operation"] or flags["deny_principal"] or not flags["allow_principal"]:
            raise click.UsageError("--producer and --consumer take --allow-principal, and choose the operations.")
        if not flags["topic"] or (flags["consumer"] and not flags["group"]):
            raise click.UsageError("--producer needs --topic, and --consumer needs --topic and --group.")
    if flags["idempotent"] and not flags["producer"]:
        raise click.UsageError("--idempotent goes with --producer.")
    for side in ("allow", "deny"):
        if flags[f"{side}_host"] and not flags[f"{side}_principal"]:
            raise click.UsageError(f"--{side}-host needs --{side}-principal.")
    return [
        Acl(*pattern, principal, host.strip(), operation, permission)
        for pattern in patterns
        for side, permission in (("allow", Permission.ALLOW), ("deny", Permission.DENY))
        for principal in flags[f"{side}_principal"]
        for host in dict.fromkeys(flags[f"{side}_host"]) or [WILDCARD]
        for operation in _operations(pattern, flags)
    ]


async def _matching(cluster: ClusterClient, filters: Iterable[AclFilter]) -> list[Acl]:
    return sorted({acl for wanted in dict.fromkeys(filters) for acl in await list_acls(cluster, wanted)})


def _row(acl: Acl) -> Row:
    kind, how, operation, permission = like_kafka.names_in(acl)
    resource = {"resource_type": kind, "name": acl.name, "pattern_type": how}
    return resource | {"principal": acl.principal, "host": acl.host, "operation": operation, "permission": permission}


def _report(verb: str, rules: Sequence[Acl], as_json: bool, when_empty: str) -> None:
    if rules and not as_json:
        say(f"{verb} {counted(len(rules), 'ACL')}:")
    show(list(map(_row, rules)), as_json, when_empty)


@acls.command("list")
@_resource_options
@click.option("--principal", multiple=True, metavar="User:NAME", callback=_read_principals, help="Only its rules.")
@connected()
async def list_(cluster: ClusterClient, **flags: Any) -> None:
    """List all rules, or those of some resources."""
    filters = [pattern.all_rules for pattern in _patterns(flags)]
    await cluster.open()
    found = await _matching(cluster, filters or [EVERY_ACL])
    if prints_like_kafka():
        like_kafka.print_list(found, flags["principal"])
    else:
        rows = [_row(acl) for acl in found if acl.principal in (flags["principal"] or [acl.principal])]
        show(rows, flags["as_json"], "There is no such ACL.")


@acls.command()
@_rule_options
@connected()
async def add(cluster: ClusterClient, **flags: Any) -> None:
    """Add a rule for each resource, principal, host and operation."""
    rules = _rules(flags)
    if not rules:
        raise click.UsageError("Give --allow-principal or --deny-principal.")
    if not all(rule.is_concrete for rule in rules):
        raise click.UsageError("A new rule's --resource-pattern-type is literal or prefixed.")
    await cluster.open()
    existing = set(await _matching(cluster, (pattern.all_rules for pattern in _patterns(flags))))
    if new := [rule for rule in rules if rule not in existing]:
        await create_acls(cluster, new)
    if prints_like_kafka():
        like_kafka.print_added(rules, existing)
    else:
        _report("Added", new, flags["as_json"], "These ACLs exist already.")


@acls.command()
@_rule_options
@connected()
async def remove(cluster: ClusterClient, **flags: Any) -> None:
    """Remove the rules that `add` would make, or with no principal all rules of the resources."""
    rules = _rules(flags)
    if not rules and flags["operation"]:  # Kafka's tool would overlook it, and remove every rule
        raise click.UsageError("--operation needs --allow-principal or --deny-principal.")
    await cluster.open()
    filters = [AclFilter(*rule) for rule in rules] or [pattern.all_rules for pattern in _patterns(flags)]
    if not flags["force"] and not (rules and all(rule.is_concrete for rule in rules)):
        found = await _matching(cluster, filters)
        if await confirm(f"Remove {counted(len(found), 'ACL')}?", [" ".join(_row(acl).values()) for acl in found]):
            filters = [AclFilter(*acl) for acl in found]  # and none that has been added since
    removed = await delete_acls(cluster, filters)
    if not prints_like_kafka():
        _report("Removed", removed, flags["as_json"], "No ACL matches, so none was removed.")

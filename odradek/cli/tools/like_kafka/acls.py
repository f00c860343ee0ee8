"""What kafka-acls.sh prints. It lists rules in an order that changes from run to run, and we sort them."""

from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from itertools import groupby

from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.acls import Acl, PatternType, Permission
from odradek.cli.logs import printable
from odradek.cli.tools.like_kafka.java import put


def names_in(acl: Acl) -> list[str]:
    """Kafka's names for a rule's resource type, pattern type, operation and permission."""
    kinds: list[type[IntEnum]] = [ResourceType, PatternType, Operation, Permission]
    numbers = [acl.resource_type, acl.pattern_type, acl.operation, acl.permission]
    return [kind(number if 0 <= number < len(kind) else 0).name for kind, number in zip(kinds, numbers, strict=True)]


def _pattern(acl: Acl) -> str:
    kind, how, _, _ = names_in(acl)
    return printable(f"ResourcePattern(resourceType={kind}, name={acl.name}, patternType={how})")


def _entry(acl: Acl) -> str:
    _, _, operation, permission = names_in(acl)
    return printable(
        f"(principal={acl.principal}, host={acl.host}, operation={operation}, permissionType={permission})"
    )


def _by_resource(acls: Collection[Acl]) -> Iterator[tuple[str, str]]:
    for pattern, own in groupby(sorted(acls), _pattern):
        yield pattern, "".join(f"\t{_entry(acl)}\n" for acl in own)


def print_list(acls: Sequence[Acl], principals: Sequence[str]) -> None:
    for principal in principals or [""]:
        if principal:
            put(f"ACLs for principal `{principal}`\n")
        for pattern, entries in _by_resource([acl for acl in acls if principal in ("", acl.principal)]):
            put(f"Current ACLs for resource `{pattern}`:\n{entries}\n")


def print_added(acls: Sequence[Acl], existing: Collection[Acl]) -> None:
    for acl in acls:
        if acl in existing:
            put(f"Acl (pattern={_pattern(acl)}, entry={_entry(acl)}) already exists.\n")
    for pattern, entries in _by_resource([acl for acl in acls if acl not in existing]):
        put(f"Adding ACLs for resource `{pattern}`: \n {entries}\n")

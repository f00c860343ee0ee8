"""Making and finding ACLs. A rule names only what its check has made."""

from functools import partial
from typing import Any

from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.acls import PatternType, Permission
from odradek.conformance.created_resources import Undo
from odradek.conformance.drivers.logins import User, become, new_user
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_acls import AclCreation, AclCreationResult, CreateAclsRequest
from odradek.wire.messages.delete_acls import DeleteAclsFilter, DeleteAclsRequest
from odradek.wire.messages.describe_acls import DescribeAclsRequest, DescribeAclsResponse
from odradek.wire.messages.describe_cluster import DescribeClusterRequest

A_USER = (
    "AlterUserScramCredentials, SaslHandshake 1, SaslAuthenticate 1+, CreateAcls 1+, DescribeAcls 1+, DeleteAcls 1+"
)
"""What a check needs to make a user with rights of its own."""
A_USER_WITHOUT_RIGHTS = f"{A_USER}, DescribeCluster"

Named = tuple[int, str]
"""A resource's type and name."""

_ANY = 1


def filter_on(name: str, pattern: int = PatternType.LITERAL, kind: int = _ANY) -> dict[str, Any]:
    numbers = {"resource_type_filter": kind, "pattern_type_filter": pattern, "operation": _ANY, "permission_type": _ANY}
    return {"resource_name_filter": name, "principal_filter": None, "host_filter": None, **numbers}


async def describe_rules(
    t: Probe, name: str, pattern: int = PatternType.LITERAL, broker: int | None = None
) -> DescribeAclsResponse:
    return await t.ask(DescribeAclsRequest(**filter_on(name, pattern)), broker)


async def patterns(
    t: Probe, name: str, pattern: int = PatternType.LITERAL, broker: int | None = None
) -> list[tuple[str, int]]:
    """The patterns that a filter finds and their numbers of rules, apart from the target's own on `*`."""
    resources = t.expect(await describe_rules(t, name, pattern, broker)).resources
    return sorted((each.resource_name, len(each.acls)) for each in resources if each.resource_name != "*")


async def needs_authorizer(t: Probe) -> None:
    if (await describe_rules(t, t.name("acl"))).error_code == ErrorCode.SECURITY_DISABLED:
        raise NotSupported("the target has no authorizer")


async def create_rule(
    t: Probe,
    name: str,
    principal: str = "User:nobody",
    operation: int = Operation.READ,
    permission: int = Permission.ALLOW,
    *,
    pattern: int = PatternType.LITERAL,
    kind: int = ResourceType.TOPIC,
) -> AclCreationResult:
    creation = AclCreation(
        resource_type=kind,
        resource_name=name,
        resource_pattern_type=pattern,
        principal=principal,
        host="*",
        operation=operation,
        permission_type=permission,
    )
    t.created.undo.append(Undo(DeleteAclsRequest(filters=[DeleteAclsFilter(**filter_on(name, pattern, kind))])))
    return t.only((await t.ask(CreateAclsRequest(creations=[creation]))).results)


async def possible_user(t: Probe) -> User:
    """Create a user. It comes first in a check, so that nothing is made on a target without users or ACLs."""
    await needs_authorizer(t)
    return await new_user(t)


async def become_restricted(
    t: Probe, user: User, *denied: Named, allowed: tuple[Named, ...] = (), operation: int = Operation.ALL
) -> None:
    """Go on as this user. It is first allowed everything on each resource, so that only the denial can stop it."""
    for kind, name in (*denied, *allowed):
        t.given(await create_rule(t, name, f"User:{user.name}", Operation.ALL, kind=kind), "create a rule")
    for kind, name in denied:
        t.given(await create_rule(t, name, f"User:{user.name}", operation, Permission.DENY, kind=kind), "create a rule")
    _, last = denied[-1]
    for broker in t.target.brokers:
        await t.becomes("the rules", partial(patterns, t, last, broker=broker), [(last, 2)])
    await become(t, user)


async def needs_no_cluster_rights(t: Probe) -> None:
    """End the check as not supported if its user has rights on the cluster.

    No check makes a rule on the cluster: where a resource without rules is open to all, one would shut all out.
    """
    if (await t.ask(DescribeClusterRequest(include_cluster_authorized_operations=True))).cluster_authorized_operations:
        raise NotSupported("the target gives a new user rights on the cluster")

"""ACLs. Each check makes rules only on names of its own. Those on enforcement also make a SCRAM user."""

from functools import partial
from typing import Any

from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.acls import PatternType, Permission
from odradek.conformance.belongings import Undo
from odradek.conformance.check import NotSupported, check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.logins import logged_in, new_user
from odradek.conformance.drivers.partitions import Partition, fetch_request, partitions_in
from odradek.conformance.drivers.topics import new_topic
from odradek.conformance.line import Line
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_acls import AclCreation, AclCreationResult, CreateAclsRequest
from odradek.wire.messages.delete_acls import DeleteAclsFilter, DeleteAclsRequest
from odradek.wire.messages.describe_acls import DescribeAclsRequest, DescribeAclsResponse
from odradek.wire.messages.heartbeat import HeartbeatRequest, HeartbeatResponse
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic, MetadataResponseTopic

_ANY = 1
_ALL_THREE = ("CreateAcls", "DescribeAcls", "DeleteAcls")
_A_USER = (
    "AlterUserScramCredentials, SaslHandshake 1, SaslAuthenticate 1+, CreateAcls 1+, DescribeAcls 1+, DeleteAcls 1+"
)


def _filter(name: str, pattern: int = PatternType.LITERAL, kind: int = _ANY) -> dict[str, Any]:
    numbers = {"resource_type_filter": kind, "pattern_type_filter": pattern, "operation": _ANY, "permission_type": _ANY}
    return {"resource_name_filter": name, "principal_filter": None, "host_filter": None, **numbers}


async def _describe(t: Probe, name: str, pattern: int = PatternType.LITERAL) -> DescribeAclsResponse:
    return await t.ask(DescribeAclsRequest(**_filter(name, pattern)))


async def _patterns(t: Probe, name: str, pattern: int = PatternType.LITERAL) -> list[tuple[str, int]]:
    """The patterns that a filter finds and their numbers of rules, apart from the target's own on `*`."""
    resources = t.expect(await _describe(t, name, pattern)).resources
    return sorted((each.resource_name, len(each.acls)) for each in resources if each.resource_name != "*")


async def _needs_authorizer(t: Probe) -> None:
    if (await _describe(t, t.name("acl"))).error_code == ErrorCode.SECURITY_DISABLED:
        raise NotSupported("the target has no authorizer")


async def _create(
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
    t.belongings.undo.append(Undo(DeleteAclsRequest(filters=[DeleteAclsFilter(**_filter(name, pattern, kind))])))
    return t.only((await t.ask(CreateAclsRequest(creations=[creation]))).results)


async def _see(t: Probe, line: Line, topic: str) -> MetadataResponseTopic:
    request = MetadataRequest(
        topics=[MetadataRequestTopic(name=topic)],
        allow_auto_topic_creation=False,
        include_topic_authorized_operations=t.version(MetadataRequest) >= 8,
    )
    return t.only((await line.ask(request)).topics)


@check(*_ALL_THREE)
async def without_an_authorizer(t: Probe) -> None:
    "Without an authorizer, all three APIs answer SECURITY_DISABLED."
    name = t.name("acl")
    described = await _describe(t, name)
    if described.error_code == ErrorCode.NONE:
        raise NotSupported("the target has an authorizer")
    t.expect(described, ErrorCode.SECURITY_DISABLED)
    t.expect(await _create(t, name), ErrorCode.SECURITY_DISABLED)
    deleted = await t.ask(DeleteAclsRequest(filters=[DeleteAclsFilter(**_filter(name))]))
    t.expect(t.only(deleted.filter_results), ErrorCode.SECURITY_DISABLED)


@check(*_ALL_THREE)
async def life_of_a_rule(t: Probe) -> None:
    "A rule that is created twice exists once, and its deletion reports it."
    await _needs_authorizer(t)
    name = t.name("acl")
    for _ in range(2):
        t.expect(await _create(t, name))
    await t.becomes("the rules", partial(_patterns, t, name), [(name, 1)])
    deleted = await t.ask(DeleteAclsRequest(filters=[DeleteAclsFilter(**_filter(name))]))
    rule = t.only(t.expect(t.only(deleted.filter_results)).matching_acls)
    t.expect(rule, resource_name=name, principal="User:nobody", host="*", operation=Operation.READ)
    await t.becomes("the rules after the deletion", partial(_patterns, t, name), [])


@check("DescribeAcls 1+", needs="CreateAcls 1+, DeleteAcls 1+")
async def match_filter(t: Probe) -> None:
    "The pattern type MATCH finds the prefixed rules that cover a name, and ANY only those with that very name."
    await _needs_authorizer(t)
    prefix = t.name("acl") + "-"
    t.given(await _create(t, prefix, pattern=PatternType.PREFIXED), "create a rule")
    t.given(await _create(t, f"{prefix}a"), "create a rule")
    await t.becomes("MATCH", partial(_patterns, t, f"{prefix}a", PatternType.MATCH), [(prefix, 1), (f"{prefix}a", 1)])
    t.equal("ANY", await _patterns(t, f"{prefix}a", PatternType.ANY), [(f"{prefix}a", 1)])


@check("CreateAcls", needs="DescribeAcls, DeleteAcls")
async def invalid_rules(t: Probe) -> None:
    "A principal without a type, or a cluster that is not called kafka-cluster, gets INVALID_REQUEST."
    await _needs_authorizer(t)
    t.expect(await _create(t, t.name("acl"), "nobody"), ErrorCode.INVALID_REQUEST)
    t.expect(await _create(t, t.name("acl"), kind=ResourceType.CLUSTER), ErrorCode.INVALID_REQUEST)


@check("DeleteAcls", needs="DescribeAcls")
async def unknown_operation(t: Probe) -> None:
    "A filter on an operation that does not exist gets INVALID_REQUEST."
    await _needs_authorizer(t)
    wanted = DeleteAclsFilter(**_filter(t.name("acl")))
    wanted.operation = 99
    t.expect(t.only((await t.ask(DeleteAclsRequest(filters=[wanted]))).filter_results), ErrorCode.INVALID_REQUEST)


@check("Produce 3+", "Fetch 4+", needs=f"{_A_USER}, Metadata 8+")
async def deny_beats_allow(t: Probe) -> None:
    "A user who is allowed everything on a topic and denied Write can fetch, cannot produce, and is told so."
    await _needs_authorizer(t)
    user, partition = await new_user(t), Partition(t, await new_topic(t), 0)
    t.given(await _create(t, partition.name, "User:*", Operation.ALL), "create a rule")
    t.given(await _create(t, partition.name, f"User:{user.name}", Operation.WRITE, Permission.DENY), "create a rule")
    async with logged_in(t, user, partition.broker) as line:

        async def may_read_and_write() -> list[bool]:
            allowed = (await _see(t, line, partition.name)).topic_authorized_operations
            return [bool(allowed >> operation & 1) for operation in (Operation.READ, Operation.WRITE)]

        await t.becomes("the rights to read and to write", may_read_and_write, [True, False])
        produced = t.only((await line.ask(partition.produce_request(batch(b"denied")))).responses)
        t.expect(t.only(produced.partition_responses), ErrorCode.TOPIC_AUTHORIZATION_FAILED, base_offset=-1)
        t.expect(t.only(partitions_in(await line.ask(fetch_request(partition.at(0))))), high_watermark=0)


@check("Metadata 4+", needs=_A_USER)
async def no_hint_of_a_forbidden_topic(t: Probe) -> None:
    "A forbidden topic gets TOPIC_AUTHORIZATION_FAILED whether or not it exists, and is not listed."
    await _needs_authorizer(t)
    user, name = await new_user(t), (await new_topic(t)).name
    absent = f"{name}-absent"
    t.given(await _create(t, name, "User:*", Operation.ALL), "create a rule")
    for each in (name, absent):
        t.given(await _create(t, each, f"User:{user.name}", Operation.ALL, Permission.DENY), "create a rule")
    await t.becomes("the rules", partial(_patterns, t, absent), [(absent, 1)])
    async with logged_in(t, user) as line:
        for each in (name, absent):
            t.expect(await _see(t, line, each), ErrorCode.TOPIC_AUTHORIZATION_FAILED, partitions=[], topic_id=bytes(16))
        listed = [topic.name for topic in (await line.ask(MetadataRequest(topics=None))).topics]
        t.equal("the topic is listed", name in listed, False)


@check("Heartbeat", needs=_A_USER)
async def prefixed_group_rule(t: Probe) -> None:
    "A prefixed rule covers every group whose id begins so, and is checked before the coordinator is."
    await _needs_authorizer(t)
    user, prefix = await new_user(t), t.name("acl") + "-"
    denial = (f"User:{user.name}", Operation.READ, Permission.DENY)
    t.given(await _create(t, prefix, *denial, pattern=PatternType.PREFIXED, kind=ResourceType.GROUP), "create a rule")
    async with logged_in(t, user) as line:

        async def beat() -> HeartbeatResponse:
            return await line.ask(HeartbeatRequest(group_id=f"{prefix}a", member_id="member"), once=True)

        await t.eventually(beat, ErrorCode.GROUP_AUTHORIZATION_FAILED)

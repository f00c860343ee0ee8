"""ACLs. Each check makes rules only on names of its own. Those on enforcement also make a SCRAM user."""

from functools import partial

from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.acls import PatternType, Permission
from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.logins import become
from odradek.conformance.drivers.partitions import Partition
from odradek.conformance.drivers.rules import (
    A_USER,
    become_restricted,
    create_rule,
    describe_rules,
    filter_on,
    needs_authorizer,
    patterns,
    possible_user,
)
from odradek.conformance.drivers.topics import look_up, new_topic, topic_name
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.delete_acls import DeleteAclsFilter, DeleteAclsRequest
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.metadata import MetadataRequest

_ALL_THREE = ("CreateAcls", "DescribeAcls", "DeleteAcls")


@check(*_ALL_THREE, broker_wide=True)
async def without_an_authorizer(t: Probe) -> None:
    "Without an authorizer, all three APIs answer SECURITY_DISABLED."
    name = t.name("acl")
    described = await describe_rules(t, name)
    if described.error_code == ErrorCode.NONE:
        raise NotSupported("the target has an authorizer")
    t.expect(described, ErrorCode.SECURITY_DISABLED)
    t.expect(await create_rule(t, name), ErrorCode.SECURITY_DISABLED)
    deleted = await t.ask(DeleteAclsRequest(filters=[DeleteAclsFilter(**filter_on(name))]))
    t.expect(t.only(deleted.filter_results), ErrorCode.SECURITY_DISABLED)


@check(*_ALL_THREE, broker_wide=True)
async def life_of_a_rule(t: Probe) -> None:
    "A rule that is created twice exists once, and its deletion reports it."
    await needs_authorizer(t)
    name = t.name("acl")
    for _ in range(2):
        t.expect(await create_rule(t, name))
    await t.becomes("the rules", partial(patterns, t, name), [(name, 1)])
    deleted = await t.ask(DeleteAclsRequest(filters=[DeleteAclsFilter(**filter_on(name))]))
    rule = t.only(t.expect(t.only(deleted.filter_results)).matching_acls)
    t.expect(rule, resource_name=name, principal="User:nobody", host="*", operation=Operation.READ)
    await t.becomes("the rules after the deletion", partial(patterns, t, name), [])


@check("DescribeAcls 1+", needs="CreateAcls 1+, DeleteAcls 1+", broker_wide=True)
async def match_filter(t: Probe) -> None:
    "The pattern type MATCH finds the prefixed rules that cover a name, and ANY only those with that very name."
    await needs_authorizer(t)
    prefix = t.name("acl") + "-"
    t.given(await create_rule(t, prefix, pattern=PatternType.PREFIXED), "create a rule")
    t.given(await create_rule(t, f"{prefix}a"), "create a rule")
    await t.becomes("MATCH", partial(patterns, t, f"{prefix}a", PatternType.MATCH), [(prefix, 1), (f"{prefix}a", 1)])
    t.equal("ANY", await patterns(t, f"{prefix}a", PatternType.ANY), [(f"{prefix}a", 1)])


@check("CreateAcls", needs="DescribeAcls, DeleteAcls", broker_wide=True)
async def invalid_rules(t: Probe) -> None:
    "A principal without a type, or a cluster that is not called kafka-cluster, gets INVALID_REQUEST."
    await needs_authorizer(t)
    t.expect(await create_rule(t, t.name("acl"), "nobody"), ErrorCode.INVALID_REQUEST)
    t.expect(await create_rule(t, t.name("acl"), kind=ResourceType.CLUSTER), ErrorCode.INVALID_REQUEST)


@check("DeleteAcls", needs="DescribeAcls", broker_wide=True)
async def unknown_operation(t: Probe) -> None:
    "A filter on an operation that does not exist gets INVALID_REQUEST."
    await needs_authorizer(t)
    wanted = DeleteAclsFilter(**filter_on(t.name("acl")))
    wanted.operation = 99
    t.expect(t.only((await t.ask(DeleteAclsRequest(filters=[wanted]))).filter_results), ErrorCode.INVALID_REQUEST)


@check("Produce 3+", "Fetch 4+", needs=f"{A_USER}, Metadata 8+", broker_wide=True)
async def deny_beats_allow(t: Probe) -> None:
    "A user who is allowed everything on a topic and denied Write can fetch, cannot produce, and is told so."
    user, partition = await possible_user(t), Partition(t, await new_topic(t), 0)
    await become_restricted(t, user, (ResourceType.TOPIC, partition.name), operation=Operation.WRITE)
    allowed = (await look_up(t, partition.name, include_topic_authorized_operations=True)).topic_authorized_operations
    may = [bool(allowed >> operation & 1) for operation in (Operation.READ, Operation.WRITE)]
    t.equal("the rights to read and to write", may, [True, False])
    t.expect(await partition.produce(batch(b"denied")), ErrorCode.TOPIC_AUTHORIZATION_FAILED, base_offset=-1)
    t.expect(await partition.fetch(), high_watermark=0)


@check("Metadata 4+", needs=A_USER, broker_wide=True)
async def no_hint_of_a_forbidden_topic(t: Probe) -> None:
    "A forbidden topic gets TOPIC_AUTHORIZATION_FAILED whether or not it exists, and is not listed."
    user, name, absent = await possible_user(t), (await new_topic(t)).name, topic_name(t)
    await become_restricted(t, user, (ResourceType.TOPIC, name), (ResourceType.TOPIC, absent))
    for each in (name, absent):
        t.expect(await look_up(t, each), ErrorCode.TOPIC_AUTHORIZATION_FAILED, partitions=[], topic_id=bytes(16))
    listed = [topic.name for topic in (await t.ask(MetadataRequest(topics=None))).topics]
    t.equal("the topic is listed", name in listed, False)


@check("Heartbeat", needs=A_USER, broker_wide=True)
async def prefixed_group_rule(t: Probe) -> None:
    "A prefixed rule covers every group whose id begins so, and is checked before the coordinator is."
    user, prefix = await possible_user(t), t.name("acl") + "-"
    denial = (f"User:{user.name}", Operation.READ, Permission.DENY)
    t.given(
        await create_rule(t, prefix, *denial, pattern=PatternType.PREFIXED, kind=ResourceType.GROUP), "create a rule"
    )
    await become(t, user)
    beat = HeartbeatRequest(group_id=f"{prefix}a", member_id="member")
    await t.eventually(partial(t.ask, beat, once=True), ErrorCode.GROUP_AUTHORIZATION_FAILED)

"""Administrative requests on which generated scripts showed brokers to differ."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.logins import deletion, made_up_user
from odradek.conformance.drivers.partitions import new_partition
from odradek.conformance.drivers.topics import new_topic
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_client_quotas import AlterClientQuotasRequest, EntityData, EntryData, OpData
from odradek.wire.messages.delete_records import DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic
from odradek.wire.messages.describe_configs import (
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
)
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)


def _quota_for(*client_ids: str) -> EntryData:
    entity = [EntityData(entity_type="client-id", entity_name=name) for name in client_ids]
    return EntryData(entity=entity, ops=[OpData(key="producer_byte_rate", value=5.0)])


@check("AlterClientQuotas")
async def entity_type_named_twice(t: Probe) -> None:
    """Of two names for one type in a quota's entity, the last counts."""
    entry = _quota_for(t.name("client"), t.name("client"))
    answer = await t.ask(AlterClientQuotasRequest(entries=[entry], validate_only=True))
    t.expect(t.only(answer.entries), entity=entry.entity[1:])


@check("AlterClientQuotas")
async def entity_named_twice(t: Probe) -> None:
    """An entity that has two entries is answered once, with INVALID_REQUEST."""
    answer = await t.ask(AlterClientQuotasRequest(entries=[_quota_for(t.name("client"))] * 2, validate_only=True))
    t.expect(t.only(answer.entries), ErrorCode.INVALID_REQUEST)


@check("AlterUserScramCredentials", broker_wide=True)
async def first_fault_of_a_user(t: Probe) -> None:
    """A user that is named twice gets the fault of the first change, if that has one, and not DUPLICATE_RESOURCE."""
    request = deletion(made_up_user(t))
    request.deletions *= 2
    t.expect(t.only((await t.ask(request)).results), ErrorCode.RESOURCE_NOT_FOUND)


@check("FindCoordinator 4+")
async def unknown_key_type_is_explained(t: Probe) -> None:
    """The refusal of an unknown key type comes with a message."""
    answer = await t.ask(FindCoordinatorRequest(key_type=9, coordinator_keys=[t.name("key")]))
    refusal = t.expect(t.only(answer.coordinators), ErrorCode.INVALID_REQUEST)
    t.equal("whether there is a message", bool(refusal.error_message), True)


@check("DeleteRecords", needs="Produce")
async def two_cuts_of_one_partition(t: Probe) -> None:
    """Of two offsets for one partition DeleteRecords takes the last, and it leaves out a topic with no partition."""
    partition = await (await new_partition(t)).fill(batch(b"a", b"b", b"c"))
    cuts = [DeleteRecordsPartition(partition_index=partition.index, offset=offset) for offset in (2, 1)]
    topics = [DeleteRecordsTopic(name=partition.name, partitions=[cut]) for cut in cuts]
    request = DeleteRecordsRequest(topics=[*topics, DeleteRecordsTopic(name=t.name("topic"))], timeout_ms=30_000)
    t.expect(t.only(t.only((await t.ask(request, partition.broker)).topics).partitions), low_watermark=1)


@check("IncrementalAlterConfigs")
async def operation_before_the_name(t: Probe) -> None:
    """Subtracting from a setting that is no list gets INVALID_CONFIG even if the topic's name is illegal too."""
    subtraction = AlterableConfig(name="segment.ms", config_operation=3, value="1")
    resource = AlterConfigsResource(resource_type=2, resource_name=t.name("topic") + "!", configs=[subtraction])
    answer = await t.ask(IncrementalAlterConfigsRequest(resources=[resource]))
    t.expect(t.only(answer.responses), ErrorCode.INVALID_CONFIG)


@check("IncrementalAlterConfigs")
async def first_bad_edit_decides(t: Probe) -> None:
    """Subtracting from a setting that is no list gets INVALID_CONFIG even if an unknown operation follows."""
    edits = [
        AlterableConfig(name="segment.ms", config_operation=3, value="1"),
        AlterableConfig(name="retention.ms", config_operation=-1, value="1"),
    ]
    resource = AlterConfigsResource(resource_type=2, resource_name=(await new_topic(t)).name, configs=edits)
    answer = await t.ask(IncrementalAlterConfigsRequest(resources=[resource]))
    t.expect(t.only(answer.responses), ErrorCode.INVALID_CONFIG)


@check("IncrementalAlterConfigs", needs="DescribeConfigs")
async def odd_items_of_a_list(t: Probe) -> None:
    """Appending an empty item gets INVALID_CONFIG, and an item with spaces around it subtracts nothing."""
    name = (await new_topic(t)).name
    for operation, item, error in ((2, "", ErrorCode.INVALID_CONFIG), (3, " delete ", ErrorCode.NONE)):
        change = AlterableConfig(name="cleanup.policy", config_operation=operation, value=item)
        resource = AlterConfigsResource(resource_type=2, resource_name=name, configs=[change])
        t.expect(t.only((await t.ask(IncrementalAlterConfigsRequest(resources=[resource]))).responses), error)
    wanted = DescribeConfigsResource(resource_type=2, resource_name=name, configuration_keys=["cleanup.policy"])

    async def policy() -> DescribeConfigsResourceResult:
        return t.only(t.only((await t.ask(DescribeConfigsRequest(resources=[wanted]))).results).configs)

    await t.eventually(policy, config_source=1, value="delete")


@check("IncrementalAlterConfigs", broker_wide=True)
async def repeated_item_for_brokers(t: Probe) -> None:
    """A broker's cleanup policy that repeats an item gets INVALID_REQUEST, though not from Kafka 3.9."""
    change = AlterableConfig(name="log.cleanup.policy", config_operation=0, value="delete,delete")
    resource = AlterConfigsResource(resource_type=4, resource_name="", configs=[change])
    answer = await t.ask(IncrementalAlterConfigsRequest(resources=[resource], validate_only=True))
    t.expect(t.only(answer.responses), t.by_release(kafka_3=ErrorCode.NONE, kafka_4=ErrorCode.INVALID_REQUEST))

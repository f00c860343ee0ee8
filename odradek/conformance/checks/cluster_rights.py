"""What each API answers to a user with no right on the cluster. None of these requests would do harm if obeyed."""

from odradek.conformance.check import check
from odradek.conformance.drivers import configs
from odradek.conformance.drivers.configs import Resource
from odradek.conformance.drivers.logins import become, deletion, made_up_user
from odradek.conformance.drivers.rules import (
    A_USER_WITHOUT_RIGHTS,
    create_rule,
    describe_rules,
    filter_on,
    needs_no_cluster_rights,
    possible_user,
)
from odradek.conformance.drivers.topics import topic_name
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import alter_client_quotas, describe_quorum
from odradek.wire.messages.add_partitions_to_txn import AddPartitionsToTxnRequest, AddPartitionsToTxnTransaction
from odradek.wire.messages.alter_client_quotas import AlterClientQuotasRequest
from odradek.wire.messages.alter_partition_reassignments import AlterPartitionReassignmentsRequest
from odradek.wire.messages.alter_replica_log_dirs import (
    AlterReplicaLogDir,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirTopic,
)
from odradek.wire.messages.delete_acls import DeleteAclsFilter, DeleteAclsRequest
from odradek.wire.messages.describe_client_quotas import DescribeClientQuotasRequest
from odradek.wire.messages.describe_log_dirs import DescribeLogDirsRequest
from odradek.wire.messages.describe_quorum import DescribeQuorumRequest
from odradek.wire.messages.describe_user_scram_credentials import DescribeUserScramCredentialsRequest, UserName
from odradek.wire.messages.elect_leaders import ElectLeadersRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.list_config_resources import ListConfigResourcesRequest
from odradek.wire.messages.list_partition_reassignments import ListPartitionReassignmentsRequest
from odradek.wire.messages.write_txn_markers import WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest

_REFUSED = ErrorCode.CLUSTER_AUTHORIZATION_FAILED


async def _become_user_without_rights(t: Probe) -> None:
    await become(t, await possible_user(t))
    await needs_no_cluster_rights(t)


@check("InitProducerId", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def producer_id(t: Probe) -> None:
    """A user who may write nowhere gets no producer id: CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    t.expect(await t.ask(InitProducerIdRequest(transactional_id=None)), _REFUSED, producer_id=-1)


@check("WriteTxnMarkers", "AddPartitionsToTxn 4+", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def acting_as_a_broker(t: Probe) -> None:
    """The requests of one broker to another about transactions get CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    marker = WritableTxnMarker(topics=[WritableTxnMarkerTopic(name=topic_name(t), partition_indexes=[0])])
    written = t.only((await t.ask(WriteTxnMarkersRequest(markers=[marker]))).markers)
    t.expect(t.only(t.only(written.topics).partitions), _REFUSED)
    verified = AddPartitionsToTxnTransaction(transactional_id=t.name("txn"), verify_only=True)
    t.expect(await t.ask(AddPartitionsToTxnRequest(transactions=[verified])), _REFUSED)


@check("DescribeConfigs", "AlterConfigs", "IncrementalAlterConfigs", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def broker_settings(t: Probe) -> None:
    """A broker's settings get CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    broker = Resource(t, configs.BROKER, str(t.target.controller))
    t.expect(await broker.describe(), _REFUSED, configs=[])
    t.expect(await broker.replace_all({}, validate_only=True), _REFUSED)
    t.expect(await broker.change(validate_only=True), _REFUSED)


@check("ListConfigResources", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def listing_resources(t: Probe) -> None:
    """The list of what has settings gets CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    t.expect(await t.ask(ListConfigResourcesRequest()), _REFUSED, config_resources=[])


@check("DescribeLogDirs", "AlterReplicaLogDirs", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def log_folders(t: Probe) -> None:
    """Log folders are neither shown nor changed: CLUSTER_AUTHORIZATION_FAILED, where the version has a field for it."""
    await _become_user_without_rights(t)
    t.expect(await t.ask(DescribeLogDirsRequest(topics=None)), _REFUSED, results=[])
    topics = [AlterReplicaLogDirTopic(name=topic_name(t), partitions=[0])]
    request = AlterReplicaLogDirsRequest(dirs=[AlterReplicaLogDir(path=f"/{t.name('folder')}", topics=topics)])
    t.expect(t.only(t.only((await t.ask(request)).results).partitions), _REFUSED)


@check(
    "ElectLeaders 1+",
    "AlterPartitionReassignments",
    "ListPartitionReassignments",
    needs=A_USER_WITHOUT_RIGHTS,
    broker_wide=True,
)
async def moving_partitions(t: Probe) -> None:
    """Elections and reassignments get CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    t.expect(await t.ask(ElectLeadersRequest(topic_partitions=[])), _REFUSED)
    t.expect(await t.ask(AlterPartitionReassignmentsRequest(topics=[])), _REFUSED)
    t.expect(await t.ask(ListPartitionReassignmentsRequest(topics=[])), _REFUSED)


@check("DescribeQuorum", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def quorum(t: Probe) -> None:
    """The metadata quorum gets CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    topic = describe_quorum.TopicData(topic_name="__cluster_metadata", partitions=[describe_quorum.PartitionData()])
    t.expect(await t.ask(DescribeQuorumRequest(topics=[topic])), _REFUSED)


@check("CreateAcls", "DescribeAcls", "DeleteAcls", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def rules(t: Probe) -> None:
    """ACLs cannot be read, made or removed: CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    name = t.name("acl")
    t.expect(await describe_rules(t, name), _REFUSED, resources=[])
    t.expect(await create_rule(t, name), _REFUSED)
    deleted = await t.ask(DeleteAclsRequest(filters=[DeleteAclsFilter(**filter_on(name))]))
    t.expect(t.only(deleted.filter_results), _REFUSED)


@check("DescribeClientQuotas", "AlterClientQuotas", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def quotas(t: Probe) -> None:
    """Quotas cannot be read or changed: CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    t.expect(await t.ask(DescribeClientQuotasRequest()), _REFUSED)
    entry = alter_client_quotas.EntryData(
        entity=[alter_client_quotas.EntityData(entity_type="client-id", entity_name=t.name("client"))],
        ops=[alter_client_quotas.OpData(key="producer_byte_rate", remove=True)],
    )
    t.expect(t.only((await t.ask(AlterClientQuotasRequest(entries=[entry]))).entries), _REFUSED)


@check("DescribeUserScramCredentials", "AlterUserScramCredentials", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def credentials(t: Probe) -> None:
    """SCRAM credentials cannot be read or changed: CLUSTER_AUTHORIZATION_FAILED."""
    await _become_user_without_rights(t)
    user = made_up_user(t)
    t.expect(await t.ask(DescribeUserScramCredentialsRequest(users=[UserName(name=user.name)])), _REFUSED)
    t.expect(t.only((await t.ask(deletion(user))).results), _REFUSED)

"""The API versions of older Kafka releases, for a cluster that is to look like one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache

from msgspec.structs import replace

from odradek.broker.requests.context import CloseConnection, RequestContext
from odradek.broker.requests.routes import routes
from odradek.coordinator.controller.features import (
    FEATURES,
    GROUP_VERSION,
    SHARE_VERSION,
    STREAMS_VERSION,
    TRANSACTION_VERSION,
)
from odradek.testkit.faults.selection import BadField, api_named
from odradek.wire.declaration import Api
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersion, ApiVersionsRequest, ApiVersionsResponse

# The highest version of each API, at the release that raised it. Before 0.11 there were only the old message formats.
_RAISED = """
0.11  Produce=3 Fetch=5 ListOffsets=2 Metadata=4 OffsetCommit=3 OffsetFetch=3 FindCoordinator=1 JoinGroup=2
      Heartbeat=1 LeaveGroup=1 SyncGroup=1 DescribeGroups=1 ListGroups=1 SaslHandshake=0 ApiVersions=1
      CreateTopics=2 DeleteTopics=1 DeleteRecords=0 InitProducerId=0 OffsetForLeaderEpoch=0 AddPartitionsToTxn=0
      AddOffsetsToTxn=0 EndTxn=0 WriteTxnMarkers=0 TxnOffsetCommit=0 DescribeAcls=0 CreateAcls=0 DeleteAcls=0
      DescribeConfigs=0 AlterConfigs=0
1.0   Produce=5 Fetch=6 Metadata=5 SaslHandshake=1 AlterReplicaLogDirs=0 DescribeLogDirs=0 SaslAuthenticate=0
      CreatePartitions=0
1.1   Fetch=7 DescribeConfigs=1 DeleteGroups=0 CreateDelegationToken=0 RenewDelegationToken=0
      ExpireDelegationToken=0 DescribeDelegationToken=0
2.0   Produce=6 Fetch=8 ListOffsets=3 Metadata=6 OffsetCommit=4 OffsetFetch=4 FindCoordinator=2 JoinGroup=3
      Heartbeat=2 LeaveGroup=2 SyncGroup=2 DescribeGroups=2 ListGroups=2 ApiVersions=2 CreateTopics=3 DeleteTopics=2
      DeleteRecords=1 InitProducerId=1 OffsetForLeaderEpoch=1 AddPartitionsToTxn=1 AddOffsetsToTxn=1 EndTxn=1
      TxnOffsetCommit=1 DescribeAcls=1 CreateAcls=1 DeleteAcls=1 DescribeConfigs=2 AlterConfigs=1
      AlterReplicaLogDirs=1 DescribeLogDirs=1 CreatePartitions=1 DeleteGroups=1 CreateDelegationToken=1
      RenewDelegationToken=1 ExpireDelegationToken=1 DescribeDelegationToken=1
2.1   Produce=7 Fetch=10 ListOffsets=4 Metadata=7 OffsetCommit=6 OffsetFetch=5 DeleteTopics=3 OffsetForLeaderEpoch=2
      TxnOffsetCommit=2
2.2   ListOffsets=5 JoinGroup=4 SaslAuthenticate=1 ElectLeaders=0
2.3   Fetch=11 Metadata=8 OffsetCommit=7 JoinGroup=5 Heartbeat=3 SyncGroup=3 DescribeGroups=3 OffsetForLeaderEpoch=3
      IncrementalAlterConfigs=0
2.4   Produce=8 Metadata=9 OffsetCommit=8 OffsetFetch=6 FindCoordinator=3 JoinGroup=6 Heartbeat=4 LeaveGroup=4
      SyncGroup=4 DescribeGroups=5 ListGroups=3 ApiVersions=3 CreateTopics=5 DeleteTopics=4 InitProducerId=2
      DeleteGroups=2 ElectLeaders=2 IncrementalAlterConfigs=1 AlterPartitionReassignments=0
      ListPartitionReassignments=0 OffsetDelete=0 CreateDelegationToken=2
2.5   OffsetFetch=7 JoinGroup=7 SyncGroup=5 InitProducerId=3 TxnOffsetCommit=3 DescribeAcls=2 CreateAcls=2
      DeleteAcls=2 SaslAuthenticate=2 CreatePartitions=2 RenewDelegationToken=2 ExpireDelegationToken=2
      DescribeDelegationToken=2
2.6   ListGroups=4 DeleteRecords=2 DescribeConfigs=3 DescribeLogDirs=2 DescribeClientQuotas=0 AlterClientQuotas=0
2.7   Fetch=12 CreateTopics=6 DeleteTopics=5 InitProducerId=4 AddPartitionsToTxn=2 AddOffsetsToTxn=2 EndTxn=2
      CreatePartitions=3 DescribeUserScramCredentials=0 AlterUserScramCredentials=0 UpdateFeatures=0
2.8   Produce=9 ListOffsets=6 Metadata=11 CreateTopics=7 DeleteTopics=6 OffsetForLeaderEpoch=4 AddPartitionsToTxn=3
      AddOffsetsToTxn=3 EndTxn=3 WriteTxnMarkers=1 DescribeConfigs=4 AlterConfigs=2 AlterReplicaLogDirs=2
      DescribeClientQuotas=1 AlterClientQuotas=1 DescribeCluster=0 DescribeProducers=0
3.0   ListOffsets=7 OffsetFetch=8 FindCoordinator=4 DescribeTransactions=0 ListTransactions=0 DescribeQuorum=0
      UnregisterBroker=0
3.1   Fetch=13 Metadata=12
3.2   JoinGroup=9 LeaveGroup=5 DescribeLogDirs=3
3.3   DescribeAcls=3 CreateAcls=3 DeleteAcls=3 DescribeLogDirs=4 DescribeQuorum=1 CreateDelegationToken=3
      DescribeDelegationToken=3 UpdateFeatures=1
3.4
3.5   Fetch=15 ListOffsets=8
3.6   AddPartitionsToTxn=4
3.7   Produce=10 Fetch=16 OffsetCommit=9 OffsetFetch=9 DescribeCluster=1 ConsumerGroupHeartbeat=0
      ListConfigResources=0 GetTelemetrySubscriptions=0 PushTelemetry=0
3.8   Produce=11 FindCoordinator=5 ListGroups=5 InitProducerId=5 AddPartitionsToTxn=5 AddOffsetsToTxn=4 EndTxn=4
      TxnOffsetCommit=4 ListTransactions=1 ConsumerGroupDescribe=0 DescribeTopicPartitions=0
3.9   Fetch=17 ListOffsets=9 FindCoordinator=6 ApiVersions=4 DescribeQuorum=2
4.0   Produce=12 ListOffsets=10 Metadata=13 DescribeGroups=6 EndTxn=5 TxnOffsetCommit=5 DescribeCluster=2
      ConsumerGroupHeartbeat=1 ConsumerGroupDescribe=1 UpdateFeatures=2
4.1   Produce=13 Fetch=18 AlterPartitionReassignments=1 ListTransactions=2 ListConfigResources=1
      ShareGroupHeartbeat=1 ShareGroupDescribe=1 ShareFetch=1 ShareAcknowledge=1 InitializeShareGroupState=0
      ReadShareGroupState=0 WriteShareGroupState=0 DeleteShareGroupState=0 ReadShareGroupStateSummary=0
      DescribeShareGroupOffsets=0 AlterShareGroupOffsets=0 DeleteShareGroupOffsets=0
4.2   ListOffsets=11 OffsetCommit=10 OffsetFetch=10 WriteTxnMarkers=2 StreamsGroupHeartbeat=0 StreamsGroupDescribe=0
      ShareFetch=2 ShareAcknowledge=2 WriteShareGroupState=1 ReadShareGroupStateSummary=1 DescribeShareGroupOffsets=1
4.3   DescribeLogDirs=5
"""
# The highest level of each feature, at the release that raised it. Features came with KRaft, which 3.3 made ready.
_FEATURES_RAISED = """
3.3   metadata.version=7
3.4   metadata.version=8
3.5   metadata.version=11
3.6   metadata.version=14
3.7   metadata.version=19
3.8   metadata.version=20
3.9   metadata.version=21 kraft.version=1
4.0   metadata.version=25 group.version=1 transaction.version=2
4.1   metadata.version=27 eligible.leader.replicas.version=1
4.2   metadata.version=29 share.version=1 streams.version=1
4.3   metadata.version=30
"""
# What a release supports, and leaves switched off in a new cluster.
_PREVIEWS = {"4.1": {SHARE_VERSION: 1}}
# Clients choose a protocol by its feature, and then send these versions.
_NEEDED_BY_FEATURES = {
    TRANSACTION_VERSION: {"Produce": 12, "EndTxn": 5},
    GROUP_VERSION: {"ConsumerGroupHeartbeat": 0},
    SHARE_VERSION: {"ShareGroupHeartbeat": 1},
    STREAMS_VERSION: {"StreamsGroupHeartbeat": 0},
}
_OURS = "4.4"
_NOT_SERVED = -1


def _by_release(raised: str) -> dict[str, dict[str, int]]:
    tables: dict[str, dict[str, int]] = {}
    table: dict[str, int] = {}
    for word in raised.split():
        name, equals, version = word.partition("=")
        if equals:
            table[name] = int(version)
        else:
            table = tables[name] = dict(table)
    return tables


@cache
def releases() -> dict[str, dict[str, int]]:
    """For each release, the highest version of each API by name."""
    return _by_release(_RAISED) | {_OURS: {route.api.name: route.api.max_version for route in routes().values()}}


def _feature_levels(release: str) -> dict[str, int]:
    """The highest level of each feature that a release has."""
    if release == _OURS:
        return {name: feature.highest for name, feature in FEATURES.items()}
    return _by_release(_FEATURES_RAISED).get(release, {})


class VersionCap:
    def __init__(self, release: str | None, apis: Mapping[str, int | None]) -> None:
        """Raises BadField."""
        minor = _OURS if release is None else re.sub(r"^(\d+\.\d+)(\.\d+)*$", r"\1", release.strip())
        if minor not in releases():
            raise BadField("release", f"{release!r} is not one of Kafka's releases from 0.11 to {_OURS}")
        self._highest = dict(releases()[minor])
        for name, version in apis.items():
            api = api_named(name, "apis")
            if version is None and api is ApiVersionsRequest.api:
                raise BadField("apis", "without ApiVersions no client would learn of the cap")
            if version is not None and version < api.min_version:
                raise BadField("apis", f"{api.name} is served from v{api.min_version}, so it cannot be capped lower")
            self._highest[api.name] = _NOT_SERVED if version is None else min(version, self._highest_of(api))
        self._levels = _feature_levels(minor)
        self._supported = self._levels | _PREVIEWS.get(minor, {})
        for feature, needed in _NEEDED_BY_FEATURES.items():
            if any(self._highest.get(name, _NOT_SERVED) < version for name, version in needed.items()):
                self._levels.pop(feature, None)
                self._supported.pop(feature, None)

    def _highest_of(self, api: Api) -> int:
        return min(api.max_version, self._highest.get(api.name, _NOT_SERVED))

    def refusal(self, api: Api, context: RequestContext) -> ApiVersionsResponse | None:
        """Refuse a version above the cap.

        A broker closes the connection on a version that it does not know, unless it is one of ApiVersions.
        """
        highest = self._highest_of(api)
        if context.version <= highest:
            return None
        if api is not ApiVersionsRequest.api:
            raise CloseConnection(f"it sent {api.name} v{context.version}, which is above the cap on versions")
        context.version = 0  # the layout that every client can read (KIP-511)
        ours = ApiVersion(api_key=api.key, min_version=0, max_version=highest)
        return ApiVersionsResponse(error_code=ErrorCode.UNSUPPORTED_VERSION, api_keys=[ours])

    def applied_to(self, response: ApiVersionsResponse) -> ApiVersionsResponse:
        listed = []
        for entry in response.api_keys:
            api = routes()[entry.api_key].api
            if self._highest_of(api) >= api.min_version:
                listed.append(replace(entry, max_version=self._highest_of(api)))
        levels = self._levels
        supported = [
            replace(each, max_version=min(each.max_version, self._supported[each.name]))
            for each in response.supported_features
            if each.name in self._supported
        ]
        finalized = [
            replace(each, min_version_level=level, max_version_level=level)
            for each in response.finalized_features
            if (level := min(each.max_version_level, levels.get(each.name, 0)))
        ]
        return replace(
            response,
            api_keys=listed,
            supported_features=supported,
            finalized_features=finalized,
            finalized_features_epoch=response.finalized_features_epoch if finalized else -1,
        )

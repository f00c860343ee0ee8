"""What is served, by API key. Each API has its handler in `broker/apis`, in a module that is named after it.

The table repeats what the messages declare, so that a broker can answer ApiVersions, which every client asks first,
before it has imported them all. That takes a tenth off the CPU time until the first reply: about 35 ms of 330. A
handler whose message disagrees with its row cannot be imported.
"""

import re
from importlib import import_module

import msgspec


class NotLoaded(Exception):
    """A handler could not be imported.

    The clients that come back after a restart may have taken every descriptor. That passes, so try again.
    """


class Served(msgspec.Struct, frozen=True):
    name: str
    min_version: int
    max_version: int
    between_brokers: bool = False
    """Such an API is not advertised."""

    def import_handler(self) -> None:
        """Import the module of the handler, which registers its route. Raises NotLoaded."""
        try:
            import_module("odradek.broker.apis." + re.sub("(?<=.)(?=[A-Z])", "_", self.name).lower())
        except (OSError, ImportError) as error:  # the second is for a compiled module that cannot be opened
            raise NotLoaded(f"the handler of {self.name} cannot be loaded: {error}") from error


TELEMETRY_APIS = ("GetTelemetrySubscriptions", "PushTelemetry")

SERVED = {
    0: Served("Produce", 3, 13),
    1: Served("Fetch", 4, 18),
    2: Served("ListOffsets", 1, 11),
    3: Served("Metadata", 0, 13),
    8: Served("OffsetCommit", 1, 10),
    9: Served("OffsetFetch", 1, 10),
    10: Served("FindCoordinator", 0, 6),
    11: Served("JoinGroup", 0, 9),
    12: Served("Heartbeat", 0, 4),
    13: Served("LeaveGroup", 0, 5),
    14: Served("SyncGroup", 0, 5),
    15: Served("DescribeGroups", 0, 6),
    16: Served("ListGroups", 0, 5),
    17: Served("SaslHandshake", 0, 1),
    18: Served("ApiVersions", 0, 5),
    19: Served("CreateTopics", 0, 7),
    20: Served("DeleteTopics", 0, 6),
    21: Served("DeleteRecords", 0, 2),
    22: Served("InitProducerId", 0, 5),
    23: Served("OffsetForLeaderEpoch", 2, 4),
    24: Served("AddPartitionsToTxn", 0, 5),
    25: Served("AddOffsetsToTxn", 0, 4),
    26: Served("EndTxn", 0, 5),
    27: Served("WriteTxnMarkers", 1, 2),
    28: Served("TxnOffsetCommit", 0, 6),
    29: Served("DescribeAcls", 0, 3),
    30: Served("CreateAcls", 0, 3),
    31: Served("DeleteAcls", 0, 3),
    32: Served("DescribeConfigs", 0, 4),
    33: Served("AlterConfigs", 0, 2),
    34: Served("AlterReplicaLogDirs", 1, 2),
    35: Served("DescribeLogDirs", 0, 5),
    36: Served("SaslAuthenticate", 0, 2),
    37: Served("CreatePartitions", 0, 3),
    38: Served("CreateDelegationToken", 1, 3),
    39: Served("RenewDelegationToken", 1, 2),
    40: Served("ExpireDelegationToken", 1, 2),
    41: Served("DescribeDelegationToken", 1, 3),
    42: Served("DeleteGroups", 0, 3),
    43: Served("ElectLeaders", 0, 2),
    44: Served("IncrementalAlterConfigs", 0, 1),
    45: Served("AlterPartitionReassignments", 0, 1),
    46: Served("ListPartitionReassignments", 0, 0),
    47: Served("OffsetDelete", 0, 0),
    48: Served("DescribeClientQuotas", 0, 1),
    49: Served("AlterClientQuotas", 0, 1),
    50: Served("DescribeUserScramCredentials", 0, 0),
    51: Served("AlterUserScramCredentials", 0, 0),
    55: Served("DescribeQuorum", 0, 2),
    56: Served("AlterPartition", 2, 3, between_brokers=True),
    57: Served("UpdateFeatures", 0, 2),
    58: Served("Envelope", 0, 0, between_brokers=True),
    60: Served("DescribeCluster", 0, 2),
    61: Served("DescribeProducers", 0, 0),
    62: Served("BrokerRegistration", 0, 4, between_brokers=True),
    63: Served("BrokerHeartbeat", 0, 2, between_brokers=True),
    64: Served("UnregisterBroker", 0, 0),
    65: Served("DescribeTransactions", 0, 0),
    66: Served("ListTransactions", 0, 2),
    67: Served("AllocateProducerIds", 0, 0, between_brokers=True),
    68: Served("ConsumerGroupHeartbeat", 0, 1),
    69: Served("ConsumerGroupDescribe", 0, 1),
    71: Served("GetTelemetrySubscriptions", 0, 0),
    72: Served("PushTelemetry", 0, 0),
    74: Served("ListConfigResources", 0, 1),
    75: Served("DescribeTopicPartitions", 0, 0),
    76: Served("ShareGroupHeartbeat", 1, 1),
    77: Served("ShareGroupDescribe", 1, 1),
    78: Served("ShareFetch", 1, 2),
    79: Served("ShareAcknowledge", 1, 2),
    83: Served("InitializeShareGroupState", 0, 0),
    84: Served("ReadShareGroupState", 0, 0),
    85: Served("WriteShareGroupState", 0, 1),
    86: Served("DeleteShareGroupState", 0, 0),
    87: Served("ReadShareGroupStateSummary", 0, 1),
    88: Served("StreamsGroupHeartbeat", 0, 1),
    89: Served("StreamsGroupDescribe", 0, 1),
    90: Served("DescribeShareGroupOffsets", 0, 1),
    91: Served("AlterShareGroupOffsets", 0, 0),
    92: Served("DeleteShareGroupOffsets", 0, 0),
    93: Served("StreamsGroupTopologyDescriptionUpdate", 0, 0),
    1000: Served("ReplicaLogEnds", 0, 0, between_brokers=True),
    1010: Served("CompactionProgress", 0, 0, between_brokers=True),
    1020: Served("InspectPartitions", 0, 0, between_brokers=True),
    1021: Served("InspectRecords", 0, 0, between_brokers=True),
    1022: Served("InspectGroups", 0, 0, between_brokers=True),
    1023: Served("InspectTransactions", 0, 0, between_brokers=True),
}

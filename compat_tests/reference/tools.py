"""Kafka's command-line tools, named like its scripts: `topics` is kafka-topics.sh."""

import subprocess

from compat_tests.reference.artifacts import NEWEST, java_command

TOOLS = {
    "acls": "AclCommand",
    "broker-api-versions": "BrokerApiVersionsCommand",
    "client-metrics": "ClientMetricsCommand",
    "cluster": "ClusterTool",
    "configs": "ConfigCommand",
    "console-consumer": "consumer.ConsoleConsumer",
    "console-producer": "ConsoleProducer",
    "console-share-consumer": "consumer.ConsoleShareConsumer",
    "consumer-groups": "consumer.group.ConsumerGroupCommand",
    "consumer-perf-test": "ConsumerPerformance",
    "delegation-tokens": "DelegationTokenCommand",
    "delete-records": "DeleteRecordsCommand",
    "dump-log": "DumpLogSegments",
    "e2e-latency": "EndToEndLatency",
    "features": "FeatureCommand",
    "get-offsets": "GetOffsetShell",
    "groups": "GroupsCommand",
    "leader-election": "LeaderElectionCommand",
    "log-dirs": "LogDirsCommand",
    "metadata-quorum": "MetadataQuorumCommand",
    "producer-perf-test": "ProducerPerformance",
    "reassign-partitions": "reassign.ReassignPartitionsCommand",
    "replica-verification": "ReplicaVerificationTool",
    "streams-groups": "streams.StreamsGroupCommand",
    "share-groups": "consumer.group.ShareGroupCommand",
    "topics": "TopicCommand",
    "transactions": "TransactionsCommand",
}


class ToolFailed(Exception):
    """A tool ended with a status other than 0. The message holds all that it printed."""


def tool_command(name: str, *arguments: object, quick_start: bool = True) -> list[str]:
    return java_command(f"org.apache.kafka.tools.{TOOLS[name]}", *arguments, release=NEWEST, quick_start=quick_start)


def run_tool(
    name: str,
    *arguments: object,
    stdin: str = "",
    timeout_s: float = 100,
    quick_start: bool = True,
    with_stderr: bool = False,
) -> str:
    """Run a tool to its end and return its standard output, followed by its standard error if asked."""
    command = tool_command(name, *arguments, quick_start=quick_start)
    done = subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", errors="replace", timeout=timeout_s
    )
    if done.returncode != 0:
        raise ToolFailed(f"{name} ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr if with_stderr else done.stdout

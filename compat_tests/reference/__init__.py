"""Apache Kafka, ZooKeeper and Kafka's tools, run from their Maven artifacts. Needs Java 17 and mvn."""

from compat_tests.reference.artifacts import NEWEST, OLDEST, classpath, jars, java_command
from compat_tests.reference.kafka import ReferenceKafka
from compat_tests.reference.tools import TOOLS, ToolFailed, run_tool, tool_command
from compat_tests.reference.zookeeper import ZooKeeper

__all__ = [
    "NEWEST",
    "OLDEST",
    "TOOLS",
    "ReferenceKafka",
    "ToolFailed",
    "ZooKeeper",
    "classpath",
    "jars",
    "java_command",
    "run_tool",
    "tool_command",
]

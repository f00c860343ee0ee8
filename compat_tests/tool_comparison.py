"""Runs one of Kafka's tools and our command with the same flags, and compares what they print."""

import difflib
import re
import shlex
from collections import defaultdict

from tests.support.command_line import CommandLine

TOOLS = {
    "topics": "TopicCommand",
    "topics reassign": "reassign.ReassignPartitionsCommand",
    "groups": "consumer.group.ConsumerGroupCommand",
    "groups --share": "consumer.group.ShareGroupCommand",
    "produce": "ConsoleProducer",
    "consume": "consumer.ConsoleConsumer",
    "consume --share": "consumer.ConsoleShareConsumer",
    "dump-log": "DumpLogSegments",
    "acls": "AclCommand",
    "configs": "ConfigCommand",
}
# Kafka 4.4 puts these among the records, where no script that was written before them expects them.
DEPRECATION_NOTICE = re.compile(rb"(?m)^(?:Warning: |Option )--\S+ is deprecated.*\n")


class Tools:
    def __init__(self, cluster, run_kafkas):
        self.cluster, self.run_kafkas = cluster, run_kafkas
        self.odradek = CommandLine(cluster.bootstrap_servers)
        self.flags_used = defaultdict(set)

    def words(self, tool, flags):
        address = [] if tool == "dump-log" else ["--bootstrap-server", self.cluster.bootstrap_servers]
        words = [*address, *shlex.split(flags)]
        self.flags_used[tool.split(" --")[0]].update(word for word in words if word.startswith("--"))
        return words

    def same(self, tool, flags, undo=None, seen_as=bytes, feed=b"", status=0):
        """`undo` takes back what Kafka's tool has changed. `status` is ours, which tells of every failure."""
        words = self.words(tool, flags)
        theirs = self.run_kafkas(TOOLS[tool], *words, feed=feed)
        assert theirs.status in (0, status), theirs
        if undo:
            self.odradek(undo) if isinstance(undo, str) else undo()
        ours = self.odradek(tool, *words, feed=feed, status=status)
        expected = DEPRECATION_NOTICE.sub(b"", theirs.data)
        lines = [list(map(repr, data.splitlines(keepends=True))) for data in (expected, ours.data)]
        difference = "\n".join([flags, *difflib.unified_diff(*lines, "Kafka's", "ours", lineterm="", n=0)])
        assert seen_as(ours.data) == seen_as(expected), difference
        return ours.data.decode(errors="replace")

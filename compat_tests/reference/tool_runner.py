"""Kafka's tools in one JVM, for tests that run many of them."""

import subprocess
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from compat_tests.clients.builds import java_classes
from compat_tests.reference.artifacts import java_command


class Printed(NamedTuple):
    status: int
    data: bytes
    errors: str


@contextmanager
def tool_runner() -> Iterator[Callable[..., Printed]]:
    """Gives a function that takes a tool's class in org.apache.kafka.tools, its arguments, and its input as `feed`."""
    command = java_command("ToolRunner", extra_classpath=[java_classes(Path(__file__).with_name("ToolRunner.java"))])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:

        def run(tool: str, *arguments: object, feed: bytes = b"") -> Printed:
            assert jvm.stdin and jvm.stdout
            order = [f"org.apache.kafka.tools.{tool}".encode(), feed, *(str(word).encode() for word in arguments)]
            jvm.stdin.write(b",".join(map(b64encode, order)) + b"\n")
            jvm.stdin.flush()
            status, data, errors = jvm.stdout.readline().split(b",")
            return Printed(int(status), b64decode(data), b64decode(errors).decode(errors="replace"))

        try:
            yield run
        finally:
            jvm.kill()

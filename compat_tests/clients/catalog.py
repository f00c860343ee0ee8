"""The clients that are tested, what each can do, and how to run them."""

import itertools
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from compat_tests.cache import executable
from compat_tests.clients.builds import HERE, go_program, java_classes, node_modules, python_packages
from compat_tests.observer import Record
from compat_tests.process import Process
from compat_tests.reference import NEWEST, OLDEST, java_command

EVERY_CODEC = ("none", "gzip", "snappy", "lz4", "zstd")


@dataclass(frozen=True)
class Client:
    name: str
    program: Callable[[], tuple[list, dict]]  # builds it if need be; gives its command and environment
    codecs: tuple[str, ...] = EVERY_CODEC
    needs_toolchain: bool = True


def python_program(module, *requirements):
    paths = [python_packages(*requirements)] if requirements else []
    return [sys.executable, "-m", module], {"PYTHONPATH": os.pathsep.join(map(str, [*paths, HERE.parent.parent]))}


def _python(module, *requirements):
    return lambda: python_program(f"compat_tests.clients.python.{module}", *requirements)


def _java(release):
    def program():
        classes = java_classes(*sorted((HERE / "java").glob("*.java")), release=release)
        return java_command("JavaClient", release=release, extra_classpath=[classes]), {}

    return program


def _java_share():
    classes = java_classes(HERE / "java" / "Job.java", HERE / "java_share" / "ShareWorker.java")
    return java_command("ShareWorker", extra_classpath=[classes]), {}


def _go(library):
    return lambda: ([go_program(), library], {})


def _kafkajs():
    return [executable("node"), HERE / "node" / "kafkajs.js"], {"NODE_PATH": str(node_modules())}


CONFLUENT = Client("confluent-kafka", _python("confluent"), needs_toolchain=False)
KAFKA_PYTHON = Client("kafka-python", _python("kafka_python"), needs_toolchain=False)
AIOKAFKA = Client("aiokafka", _python("aio_kafka"), needs_toolchain=False)
OLD_KAFKA_PYTHON = Client("kafka-python-2.0.2", _python("kafka_python", "kafka-python==2.0.2", "six==1.17.0"))
KCAT = Client("kcat", _python("kcat"))
JAVA = Client("java", _java(NEWEST))
OLD_JAVA = Client(f"java-{OLDEST}", _java(OLDEST))  # speaks the transaction protocol from before KIP-890
CONFLUENT_SHARE = Client("confluent-kafka", _python("confluent_share"), needs_toolchain=False)
JAVA_SHARE = Client("java", _java_share)
FRANZ_GO = Client("franz-go", _go("franz-go"))
SARAMA = Client("sarama", _go("sarama"))
KAFKA_GO = Client("kafka-go", _go("kafka-go"))
KAFKAJS = Client("kafkajs", _kafkajs, codecs=("none", "gzip"))


def case(*values, marks=()):
    """A pytest parameter named after its values, marked `toolchain` if a client among them needs one."""
    if any(isinstance(value, Client) and value.needs_toolchain for value in values):
        marks = [*marks, pytest.mark.toolchain]
    return pytest.param(*values, id="+".join(getattr(value, "name", value) for value in values), marks=marks)


class Launcher(ExitStack):
    """Runs client programs for one test, and kills those that are left at its end."""

    def __init__(self, bootstrap_servers, folder):
        super().__init__()
        self._bootstrap_servers = bootstrap_servers
        self._folder = folder
        self._numbers = itertools.count(1)

    def start(self, client, verb, **job):
        command, environment = client.program()
        stem = self._folder / f"{next(self._numbers)}-{client.name}-{verb}"
        job_file, log, output = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("json", "log", "out"))
        job_file.write_text(json.dumps({"bootstrap": self._bootstrap_servers, **job}))
        process = Process([*command, verb, job_file], log, output=output, environment=environment)
        return self.enter_context(process)

    def run(self, client, verb, timeout_s=100, **job):
        process = self.start(client, verb, **job)
        process.finish(timeout_s)
        return process


def printed(process):
    """What a program has printed so far, without a last line that is unfinished."""
    return [json.loads(line) for line in process.output.read_bytes().split(b"\n")[:-1]]


def records_of(process):
    return [Record(**line) for line in printed(process)]

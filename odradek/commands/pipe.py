"""What travels between `Cluster` and its child process: one line of JSON for each message."""

import msgspec

from odradek.broker.settings.security_preset import SecurityPreset
from odradek.commands.base import Command
from odradek.commands.cluster import ClusterDescription
from odradek.commands.state import Seed


class Started(msgspec.Struct):
    description: ClusterDescription
    warnings: list[str]


class StartCluster(Command[Started], kw_only=True):
    brokers: int | None
    config: dict[str, str]
    broker_config: dict[int, dict[str, str]]
    port: int | None
    data_dir: str | None
    log_level: int
    seeds: list[Seed] = []
    security: SecurityPreset | None = None


class UseKafka(Command[ClusterDescription], kw_only=True):
    """In place of `StartCluster`: perform the commands on a Kafka that runs already, if it has what the test needs."""

    bootstrap_servers: str
    command_config: str | None
    brokers: int
    config: dict[str, str]
    seeds: list[Seed]
    log_level: int


class LeaveKafka(Command[list[str]], kw_only=True):
    """As `StopCluster`. The result says what was left behind."""


class SuperviseServices(Command[None], kw_only=True):
    """In place of `StartCluster`: run only services, which get these variables."""

    env: dict[str, str]


class ServeHttp(Command[str], kw_only=True):
    """The result is the URL."""

    port: int
    token: str | None
    allow_test_controls: bool


class ServeRegistry(Command[str], kw_only=True):
    """The result is the URL, also if the port is open already."""

    port: int


class StopCluster(Command[None], kw_only=True):
    pass


class Order(msgspec.Struct, tag=True):
    """A command for one of the child's clusters. Orders run concurrently, and `id` pairs each with its reply."""

    id: int
    cluster: int
    command: str
    arguments: msgspec.Raw


class Cancel(msgspec.Struct, tag=True):
    """Nobody waits for that order any longer."""

    id: int


class Reply(msgspec.Struct, tag=True):
    id: int
    result: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None
    timed_out: bool = False
    needs_control: bool = False
    """The command works only on our own brokers, and `error` says what it needs."""


class LogLine(msgspec.Struct, tag=True):
    """The child's logging is handed to the parent's, where pytest shows it beside a failing test."""

    logger: str
    level: int
    text: str


def as_line(message: Order | Cancel | Reply | LogLine) -> bytes:
    return msgspec.json.encode(message) + b"\n"

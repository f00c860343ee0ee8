"""The flags that `serve` and `run` share, and how they combine with the settings file."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.review import Entry
from odradek.broker.settings.security_preset import PROTOCOLS
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import decode, require_decodable
from odradek.broker.settings.values import Settings
from odradek.cli.logs import FORMATS, LEVELS, Fatal, log, log_to_stderr
from odradek.cli.sources import Gathered, Sources, is_compose_file
from odradek.cli.stale_ready_file import remove_if_stale

if TYPE_CHECKING:
    from odradek.cli.serving import Serving
    from odradek.commands.state import Seed
    from odradek.http.options import HttpOptions

F = TypeVar("F", bound=Callable[..., Any])

_PORT = click.IntRange(0, 65535)
_MAX_TOKEN_FILE_BYTES = 4096


def _read_sets(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> list[Entry]:
    entries = []
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not name.strip():
            start = re.split(r"[^a-z.]", pair)[0]  # the rest may be a password
            is_known = start in BROKER_SETTINGS
            raise click.BadParameter("expected KEY=VALUE" + (f", and {start} has no =" if is_known else ""))
        entries.append(Entry(name.strip(), text, "--set"))
    return entries


def _read_topics(_: click.Context, __: click.Parameter, topics: tuple[str, ...]) -> dict[str, int]:
    partitions = {}
    for topic in topics:
        name, colon, count = topic.partition(":")
        if colon and not (count.isascii() and count.isdigit() and len(count) < 10):
            raise click.BadParameter(f"expected NAME or NAME:PARTITIONS, got {topic!r}")
        partitions[name] = int(count) if colon else -1
    return partitions


def _read_users(_: click.Context, __: click.Parameter, users: tuple[str, ...]) -> dict[str, str | None]:
    parts = (user.partition(":") for user in users)
    return {name: password if colon else None for name, colon, password in parts}


def cluster_flags(*, port: str, data_dir: str, log_level: str) -> Callable[[F], F]:
    """Gives a command the fields of `Flags`. The arguments are what it does by default."""
    flags = [
        click.argument("files", metavar="[server.properties | compose.yaml...]", nargs=-1),
        click.option(
            "--from-env",
            is_flag=True,
            help="Read KAFKA_* variables as the Docker images of Kafka do. They beat the file.",
        ),
        click.option(
            "--compose-service",
            "compose_services",
            multiple=True,
            metavar="NAME",
            help="Of a compose file, stand in only for the services named so.",
        ),
        click.option("--port", type=_PORT, metavar="N", help=f"The first broker's port: {port}."),
        click.option("--data-dir", metavar="DIR", help=f"Where data is kept: {data_dir}."),
        click.option("--ephemeral", is_flag=True, help="Keep data in a temporary folder, and remove it at the end."),
        click.option(
            "--brokers", type=int, metavar="N", help="How many brokers: 1, or as many as the data folder holds."
        ),
        click.option(
            "--set", "sets", multiple=True, metavar="KEY=VALUE", callback=_read_sets, help="A Kafka broker setting."
        ),
        click.option("--strict", is_flag=True, help="Make clients wait and retry wherever Kafka does."),
        click.option(
            "--topic",
            "topics",
            multiple=True,
            metavar="NAME[:PARTITIONS]",
            callback=_read_topics,
            help="Create this topic unless it exists.",
        ),
        click.option(
            "--security",
            type=click.Choice(PROTOCOLS, case_sensitive=False),
            metavar="PROTOCOL",
            help="Demand SASL_SSL, SASL_PLAINTEXT or SSL, with a throwaway CA, users and ready client settings.",
        ),
        click.option(
            "--user",
            "users",
            multiple=True,
            metavar="NAME[:PASSWORD]",
            callback=_read_users,
            help="A user for --security, beside admin, with a random password unless one is given. "
            "Default: alice and bob.",
        ),
        click.option(
            "--user-file",
            metavar="FILE",
            help="More users, as lines of NAME:PASSWORD. This keeps their passwords out of the process list.",
        ),
        click.option("--jaas-file", metavar="FILE", help="The SASL logins. Default: the file that KAFKA_OPTS names."),
        click.option(
            "--seed", metavar="FILE", help="Add the topics, records and offsets of a YAML, JSON or TOML file."
        ),
        click.option(
            "--ready-file", metavar="FILE", help="Write the address to this file, as JSON, once all brokers answer."
        ),
        click.option(
            "--http-port", type=_PORT, metavar="N", help="Serve commands and metrics on this port, 0 for any."
        ),
        click.option("--http-host", metavar="HOST", help="Default: 127.0.0.1. Any but loopback needs a token."),
        click.option("--http-token-file", metavar="FILE", help="HTTP requests must carry the token in this file."),
        click.option(
            "--allow-test-controls",
            is_flag=True,
            help="Let HTTP inject faults, move the clock, kill brokers and reset, although the data folder lasts.",
        ),
        click.option("--no-journal", is_flag=True, help="With HTTP: keep no journal of requests, and no findings."),
        click.option(
            "--registry-port", type=_PORT, metavar="N", help="Serve a schema registry on this port, 0 for any."
        ),
        click.option(
            "--log-level",
            type=click.Choice(LEVELS, case_sensitive=False),
            default=log_level,
            help=f"Default: {log_level}.",
        ),
        click.option(
            "--log-format", type=click.Choice(FORMATS, case_sensitive=False), default="text", help="Default: text."
        ),
    ]

    def decorate(command: F) -> F:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


class Flags(msgspec.Struct, kw_only=True):
    files: tuple[str, ...]
    from_env: bool
    compose_services: tuple[str, ...]
    port: int | None
    data_dir: str | None
    ephemeral: bool
    brokers: int | None
    sets: list[Entry]
    strict: bool
    topics: dict[str, int]
    security: str | None
    users: dict[str, str | None]
    user_file: str | None
    jaas_file: str | None
    seed: str | None
    ready_file: str | None
    http_port: int | None
    http_host: str | None
    http_token_file: str | None
    allow_test_controls: bool
    no_journal: bool
    registry_port: int | None
    log_level: str
    log_format: str

    def serving(self) -> Serving:
        """Check the flags, start logging, and read the files that they name."""
        remove_if_stale(self.ready_file)
        if self.ephemeral and self.data_dir is not None:
            raise click.UsageError("--ephemeral and --data-dir exclude each other")
        # An unset shell variable, which must not mean "here", "everywhere" or "no token".
        for name in ("data_dir", "seed", "http_host", "http_token_file", "user_file", "jaas_file"):
            if getattr(self, name) == "":
                raise click.UsageError(f"--{name.replace('_', '-')} is empty")
        if self.http_port is None and self.qualifies_http:
            raise click.UsageError("--http-host, --http-token-file and --allow-test-controls need --http-port")
        if (self.users or self.user_file) and self.security is None:
            raise click.UsageError(f"{'--user' if self.users else '--user-file'} needs --security")
        log_to_stderr(self.log_level, self.log_format)
        try:
            gathered = self._gather()
            from_file = _read_user_file(self.user_file)
        except BadSetting as error:
            raise Fatal(str(error)) from None
        users = from_file | {
            name: from_file.get(name) if given is None else given for name, given in self.users.items()
        }
        for warning in dict.fromkeys(gathered.warnings):
            log.warning("%s", warning)

        with _collector_paused():
            from odradek.broker.settings.security_preset import SecurityPreset
            from odradek.cli.serving import Serving

        registry = gathered.registry
        return Serving(
            config=gathered.config,
            broker_config=gathered.broker_config,
            data_dir=None if self.ephemeral else _data_dir(self.data_dir, gathered.config),
            brokers=self.brokers,
            port=None if gathered.broker_config else self.port,
            topics=self.topics,
            declared_topics={name: topic for name, topic in gathered.topics.items() if name not in self.topics},
            seed=_read_seed(self.seed) if self.seed else None,
            ready_file=Path(self.ready_file) if self.ready_file else None,
            http=self._http(),
            registry_port=registry.port if registry and self.registry_port is None else self.registry_port,
            declared_registry=registry,
            security=SecurityPreset(protocol=self.security, users=users) if self.security else None,
        )

    def _gather(self) -> Gathered:
        sets = [*self.sets, Entry("strict", "true", "--strict")] if self.strict else self.sets
        sources = Sources(sets=sets, security=self.security, jaas_file=self.jaas_file)
        if self.files and all(map(is_compose_file, self.files)):
            if self.from_env:
                raise click.UsageError("--from-env and a compose file exclude each other: the file has the variables")
            gathered = sources.from_compose(self.files, self.compose_services, self.port)
            if gathered.broker_config and self.brokers not in (None, len(gathered.broker_config)):
                raise click.UsageError(f"--brokers is {self.brokers}, and the file has {len(gathered.broker_config)}")
            return gathered
        if len(self.files) > 1:
            raise click.UsageError("give one properties file, or compose files whose names end in .yaml or .yml")
        if self.compose_services:
            raise click.UsageError("--compose-service needs a compose file")
        name = next(iter(self.files), None)
        return sources.from_environment(name) if self.from_env else sources.from_properties(name)

    @property
    def qualifies_http(self) -> bool:
        return bool(self.http_host or self.http_token_file or self.allow_test_controls)

    def _http(self) -> HttpOptions | None:
        if self.http_port is None:
            return None
        from odradek.http.options import HttpOptions

        return HttpOptions(
            port=self.http_port,
            host=(self.http_host or HttpOptions.host).removeprefix("[").removesuffix("]"),
            token=_read_token(self.http_token_file) if self.http_token_file else None,
            allow_test_controls=self.allow_test_controls,
            watches_clients=not self.no_journal,
        )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing the broker makes many objects and no garbage. Looking for some would add a tenth to its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _read_seed(name: str) -> Seed:
    from odradek.commands.seed_file import BadSeed, read_seed

    try:
        return read_seed(name)
    except BadSeed as error:
        raise Fatal(str(error)) from None


def _read_token(name: str) -> str:
    try:
        with Path(name).open("rb") as file:
            data = file.read(_MAX_TOKEN_FILE_BYTES + 1)
    except OSError as error:
        raise Fatal(f"cannot read the token file {name}: {error.strerror}") from None
    if len(data) > _MAX_TOKEN_FILE_BYTES:
        raise Fatal(f"the token file {name} is larger than {_MAX_TOKEN_FILE_BYTES} bytes")
    try:
        return require_decodable(decode(data)).strip()
    except UnicodeError as error:
        raise Fatal(f"the token file {name}: {error}") from None


def _read_user_file(name: str | None) -> dict[str, str | None]:
    if name is None:
        return {}
    from odradek.cli.user_file import read_users

    return read_users(Path(name))


def _data_dir(flag: str | None, config: dict[str, str]) -> Path:
    path = Path(flag or next(filter(None, Settings(config)["log.dirs"])))
    with suppress(RuntimeError):  # ~ of no known user is a name like any other
        path = path.expanduser()
    return path.absolute()

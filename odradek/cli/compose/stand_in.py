"""Works out the brokers and the registry that stand in for a compose project, and says what was taken and left."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from odradek.broker.settings.implied import GENERATED_ID, last_reserved_id
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.cli.compose.addresses import Moved, move_files, move_listeners, published_port, put_listeners
from odradek.cli.compose.project import Project
from odradek.cli.compose.roles import command_of, find_roles, image_of, repository_of
from odradek.cli.compose.service import Service
from odradek.cli.compose.start_command import read_start
from odradek.cli.declared import DeclaredRegistry
from odradek.cli.images import confluent
from odradek.cli.images.container import Container
from odradek.cli.images.reading import left_unused, read_container

_MAX_REPLICAS = 100
_SETTINGS_FILE = re.compile(r"/(server|kafka|broker)[^/]*\.properties$")
_LOGIN_VARIABLES = tuple(
    f"SCHEMA_REGISTRY_{name}" for name in ("AUTHENTICATION_METHOD", "SSL_CLIENT_AUTHENTICATION", "SSL_CLIENT_AUTH")
)
_LEVEL_VARIABLES = ("SCHEMA_REGISTRY_SCHEMA_COMPATIBILITY_LEVEL", "SCHEMA_REGISTRY_AVRO_COMPATIBILITY_LEVEL")


@dataclass
class StandIn:
    brokers: dict[int, Container] = field(default_factory=dict)
    registry: DeclaredRegistry | None = None
    report: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def stand_in_for(paths: Sequence[Path], chosen: Collection[str], port: int | None) -> StandIn:
    """`port` replaces the first broker's published port for clients. With 0, all ports are free ones.

    Raises BadSetting.
    """
    project = Project(paths, os.environ)
    roles = find_roles(project, chosen)
    read = [(service, replica, _read(service)) for service in roles.brokers for replica in range(_replicas(service))]
    controllers = [service for service, _, container in read if container.text_of("process.roles") == "controller"]
    brokers = [each for each in read if each[0] not in controllers]
    if not brokers:
        raise BadSetting(f"{project.name} has no broker to run: only KRaft controllers, or services with no replicas")
    _require_one_cluster([container for *_, container in brokers])
    result = StandIn(report=[f"From {project.name}:"])
    ids = _broker_ids([container for *_, container in brokers])
    for index, (broker_id, (service, replica, container)) in enumerate(zip(ids, brokers, strict=True)):
        moved = move_listeners(service, container, replica)
        if port is not None:
            moved[0] = moved[0]._replace(port=port and port + index)
            moved[1:] = [each._replace(port=port and each.port) for each in moved[1:]]
        result.report += _describe(service, container, broker_id, moved, is_listed=port is None and not replica)
        put_listeners(container, moved)
        move_files(service, container, moved)
        container.drop(["node.id"])
        container.put("broker.id", str(broker_id))
        result.brokers[broker_id] = container
    if roles.registries:
        result.registry = _registry(roles.registries[0], result.report, is_anywhere=port == 0)
    result.report += _listing("Not needed", [each.name for each in (*roles.zookeepers, *controllers)])
    result.report += _listing("Not started", [each.name for each in (*roles.registries[1:], *roles.others)])
    overrides = [path.with_suffix(f".override{path.suffix}") for path in paths]
    result.report += _listing(
        "Not read unless you name it too", [str(p) for p in overrides if p.is_file() and p not in paths]
    )
    if unset := sorted(project.interpolate.unset):
        result.warnings.append(
            f"{project.name} uses variables that are not set, and count as empty: {', '.join(unset)}"
        )
    return result


def _read(service: Service) -> Container:
    defaults = confluent.LOCAL_DEFAULTS if repository_of(service).endswith("confluent-local") else {}
    container = Container(defaults | service.variables, service, image_of(service), service.place)
    if "controller" not in (container.variables.get(f"KAFKA_{infix}PROCESS_ROLES") for infix in ("", "CFG_")):
        container.start = read_start(service)
        read_container(container)
    else:  # its settings would not do for a broker
        container.put("process.roles", "controller")
    return container


def _replicas(service: Service) -> int:
    text = service.text("deploy", "replicas") or service.text("scale") or "1"
    if not (text.isascii() and text.isdigit() and len(text) < 4 and int(text) <= _MAX_REPLICAS):
        raise BadSetting(f"{service.place}: expected 0 to {_MAX_REPLICAS} replicas, got {text!r}")
    return int(text)


def _require_one_cluster(containers: list[Container]) -> None:
    def marks(container: Container) -> Iterator[set[str]]:
        servers, _, chroot = container.text_of("zookeeper.connect").partition("/")
        yield {f"{server.strip().removesuffix(':2181')}/{chroot}" for server in servers.split(",") if server}
        yield {container.text_of("cluster.id")} - {""}
        yield {voter.strip() for voter in container.text_of("controller.quorum.voters").split(",")} - {""}

    for other in containers[1:]:
        if any(a and b and not a & b for a, b in zip(marks(containers[0]), marks(other), strict=True)):
            raise _two_clusters(containers[0], other, "belongs to another cluster than")
    for container in containers:  # one that leaves the id out takes the others'
        container.put_default("cluster.id", next(filter(None, (each.text_of("cluster.id") for each in containers)), ""))


def _broker_ids(containers: list[Container]) -> list[int]:
    given: list[int] = []
    for container in containers:
        name = "node.id" if "node.id" in container.entries else "broker.id"
        try:
            settings = Settings(
                {key: container.text_of(key) for key in (name, "reserved.broker.max.id") if key in container.entries}
            )
            generated = count(last_reserved_id(settings) + 1)
        except BadSetting as error:
            raise container.located(error) from None
        broker_id = settings["broker.id"]
        if broker_id != GENERATED_ID and broker_id in given:
            raise _two_clusters(containers[given.index(broker_id)], container, f"has the id {broker_id}, like")
        given.append(broker_id)
    free = (broker_id for broker_id in generated if broker_id not in given)
    return [next(free) if broker_id == GENERATED_ID else broker_id for broker_id in given]


def _two_clusters(first: Container, other: Container, relation: str) -> BadSetting:
    return BadSetting(
        f"{other.place} {relation} {first.place.rpartition(', ')[2]}. "
        "One process runs one cluster: name its services with --compose-service"
    )


def _describe(
    service: Service, container: Container, broker_id: int, moved: list[Moved], *, is_listed: bool
) -> Iterator[str]:
    places = ", ".join(f"{each.spec.name} on {f'port {each.port}' if each.port else 'a free port'}" for each in moved)
    yield f"  {service.name}: broker {broker_id}, with {places}"
    for each in moved:
        if each.is_published and each.is_renamed and each.spec.advertised and each.spec.advertised[0]:
            yield f"    Clients of {each.spec.name} are told {each.told_host}, not {each.spec.advertised[0]}"
    yield from _listing("  Topics", container.topics)
    served = {each.port for each in moved}
    idle = [
        each.ports[0] for own in service.ports.values() for each in own if each.ports and served.isdisjoint(each.ports)
    ]
    yield from _listing("  Ports with nothing behind them", list(map(str, idle[:20])) if is_listed else [])
    yield from _listing(
        "  Left unused", [*left_unused(container), *sorted(container.entries.keys() & {"log.dirs", "log.dir"})]
    )
    unread = [path for path in service.mount_points if path != service.absolute(container.settings_file)]
    yield from _listing("  Mounted and not read", list(filter(_SETTINGS_FILE.search, unread)))
    if command_of(service):
        gives_settings = container.start.overrides or container.settings_file == container.start.settings_file != ""
        yield "    Its command is not run" + (", but the settings that it gives are taken" if gives_settings else "")


def _registry(service: Service, report: list[str], *, is_anywhere: bool) -> DeclaredRegistry:
    variables = service.variables
    listener = variables.get("SCHEMA_REGISTRY_LISTENERS", "").partition(",")[0].strip().rstrip("/")
    digits = listener.rpartition(":")[2]
    port = int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 6 else 8081
    if service.text("network_mode") != "host":
        port = published_port(service.ports[port])[1] if port in service.ports else 0
    level = next(filter(None, (variables.get(variable, "").strip() for variable in _LEVEL_VARIABLES)), None)
    asks_for_login = any(
        variables.get(name, "").strip().upper() not in ("", "NONE", "FALSE", "REQUESTED") for name in _LOGIN_VARIABLES
    )
    registry = DeclaredRegistry(port=0 if is_anywhere else port, compatibility=level, is_open=not asks_for_login)
    report.append(
        f"  {service.name}: the schema registry, on {f'port {registry.port}' if registry.port else 'a free port'}"
    )
    if listener.startswith("https:"):
        report.append("    It speaks HTTP, not HTTPS")
    if asks_for_login:
        report.append("    Its own users are not read: it lets in the cluster's, or everybody if the cluster has none")
    taken = ("SCHEMA_REGISTRY_LISTENERS", *_LEVEL_VARIABLES)
    report += _listing(
        "  Left unused", [name for name in variables if name.startswith("SCHEMA_REGISTRY_") and name not in taken]
    )
    return registry


def _listing(title: str, names: Collection[str]) -> list[str]:
    return [f"  {title}: {', '.join(names)}"] if names else []

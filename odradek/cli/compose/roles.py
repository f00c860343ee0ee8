"""Telling which services of a project are brokers, ZooKeepers and registries."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple, TypeVar

from odradek.broker.settings.setting import BadSetting
from odradek.cli.compose.project import Project
from odradek.cli.compose.service import Service
from odradek.cli.images.container import Image

T = TypeVar("T")

_IMAGES: dict[Image, re.Pattern[str]] = {
    "confluent": re.compile(r"(^|/)(apache/kafka(-native)?|cp-(enterprise-)?kafka|cp-server|confluent-local)$"),
    "bitnami": re.compile(r"(^|/)bitnami\w*/kafka$"),
    "wurstmeister": re.compile(r"(^|/)wurstmeister/kafka$"),
}
_OTHER_BROKER = re.compile(r"(^|/)(kafka|odradek)$")
_REGISTRY = re.compile(r"(^|/)(cp-)?schema-registry$")
_DESCRIBES_A_BROKER = re.compile(r"KAFKA_(CFG_)?((ADVERTISED_)?LISTENERS|ADVERTISED_HOST_NAME|PROCESS_ROLES)")
_STARTS_A_BROKER = re.compile(r"docker/(run|launch)|(^|\s|/kafka)/run\.sh|kafka-server-start|start-kafka\.sh")
_RUNS_A_TOOL = re.compile(r"kafka-(topics|console|configs|acls|consumer)|connect-|mirror-maker|zookeeper-|\bcub\b")


class Roles(NamedTuple):
    brokers: list[Service]
    zookeepers: list[Service]
    registries: list[Service]
    others: list[Service]


def find_roles(project: Project, chosen: Collection[str]) -> Roles:
    """Sort the services. If some are `chosen`, only those are taken, whatever their profile. Raises BadSetting."""
    names = [service.name for service in project.services]
    if unknown := [name for name in chosen if name not in names]:
        raise BadSetting(f"{project.name} has no service {unknown[0]!r}: it has {', '.join(names)}")
    profiles = set(project.interpolate.variables.get("COMPOSE_PROFILES", "").replace(",", " ").split())
    active = [each for each in project.services if (each.name in chosen if chosen else _is_active(each, profiles))]
    registries = [service for service in active if _REGISTRY.search(repository_of(service))]
    zookeepers = list(filter(_is_zookeeper, active))
    rest = [service for service in active if service not in (*registries, *zookeepers)]
    brokers = [service for service in rest if _has_kafka_image(service) and _runs_broker(service)]
    if chosen or not brokers:  # an application may share the broker's env_file, so a known image counts first
        brokers += [service for service in rest if service not in brokers and _unless_faulty(_is_described, service)]
    if not brokers:
        raise BadSetting(_why_none(project, active))
    others = [service for service in project.services if service not in (*brokers, *zookeepers, *registries)]
    return Roles(brokers, zookeepers, registries, others)


def repository_of(service: Service) -> str:
    """The service's image without its tag or digest."""
    return re.sub(
        r":[^/]*$", "", (_unless_faulty(lambda each: each.text("image"), service) or "").partition("@")[0]
    ).strip()


def image_of(service: Service) -> Image | None:
    return next((image for image, pattern in _IMAGES.items() if pattern.search(repository_of(service))), None)


def command_of(service: Service) -> str:
    return f"{service.text('entrypoint')} {service.text('command')}".strip()


def _is_active(service: Service, profiles: set[str]) -> bool:
    own = _unless_faulty(lambda each: each.texts("profiles"), service)
    return not own or bool(profiles & {*own, "*"})


def _is_zookeeper(service: Service) -> bool:
    if _has_kafka_image(service):
        return "zookeeper-server-start" in (command := command_of(service)) and not _STARTS_A_BROKER.search(command)
    return "zookeeper" in repository_of(service).rpartition("/")[2]


def _has_kafka_image(service: Service) -> bool:
    return bool(image_of(service) or _OTHER_BROKER.search(repository_of(service)))


def _runs_broker(service: Service) -> bool:
    """Kafka's images also serve for one-off jobs, such as creating topics, under a command of their own."""
    command = command_of(service)
    if not command or _STARTS_A_BROKER.search(command):
        return True
    return not _RUNS_A_TOOL.search(command) and (_is_described(service) or repository_of(service).endswith("odradek"))


def _is_described(service: Service) -> bool:
    return any(_DESCRIBES_A_BROKER.fullmatch(name) and text != "ignored" for name, text in service.variables.items())


def _unless_faulty(read: Callable[[Service], T], service: Service) -> T | None:
    """A service that is not ours may lack a variable or a file that only it needs."""
    try:
        return read(service)
    except BadSetting:
        return None


def _why_none(project: Project, active: list[Service]) -> str:
    for service in project.services:
        if service not in active and _has_kafka_image(service):
            return f"{service.place} is not active: name its profile in COMPOSE_PROFILES, or it with --compose-service"
    for service in active:
        service.text("image")  # each raises the fault that may have hidden a broker
        _is_described(service)
    return f"{project.name} has no Kafka service: none runs a known Kafka image, or sets KAFKA_ADVERTISED_LISTENERS"

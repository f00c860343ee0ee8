"""Moves a broker from its container to this machine: its listeners to loopback, and its files to their host paths."""

import re
from typing import NamedTuple

from odradek.broker.settings.listeners import ListenerSpec, address_text, controller_listener_names, is_loopback
from odradek.broker.settings.values import Settings
from odradek.cli.compose.service import Published, Service
from odradek.cli.images.container import Container

_OF_THE_CONTAINERS = re.compile(
    r"process\.roles|controller\.(quorum\..*|listener\.names)|early\.start\.listeners|zookeeper\..*|(metadata\.)?log\.dirs?"
)


class Moved(NamedTuple):
    """One listener on this machine. Port 0 is a free one."""

    spec: ListenerSpec
    host: str
    port: int
    is_published: bool

    @property
    def told_host(self) -> str:
        """The advertised host is kept if it is loopback, since a certificate may name it."""
        own = self.spec.advertised[0] if self.spec.advertised else ""
        return own if own == "127.0.0.1" and self.host == "localhost" else self.host

    @property
    def is_renamed(self) -> bool:
        return not (self.spec.advertised and is_loopback(self.spec.advertised[0]))


def move_listeners(service: Service, container: Container, replica: int) -> list[Moved]:
    """Give each listener the port that the service publishes for it. The one for clients of the host comes first."""
    specs = container.listeners()
    between_brokers = container.text_of("inter.broker.listener.name").upper()
    moved = [_move(service, spec, specs, replica) for spec in specs]
    return sorted(moved, key=lambda each: (not each.is_published, each.is_renamed, each.spec.name == between_brokers))


def put_listeners(container: Container, moved: list[Moved]) -> None:
    """Set the listeners, and drop what only ZooKeeper, KRaft or the container's disk would need."""
    names = [spec.name for spec in container.listeners()]
    controllers = controller_listener_names(
        Settings({name: container.text_of(name) for name in ["controller.listener.names"]})
    )
    prefixes = tuple(f"listener.name.{name.lower()}." for name in controllers)
    container.drop(
        name for name in container.entries if _OF_THE_CONTAINERS.fullmatch(name) or name.startswith(prefixes)
    )
    in_order = sorted(moved, key=lambda each: names.index(each.spec.name))
    container.put(
        "listeners", ",".join(f"{each.spec.name}://{address_text(each.host, each.port)}" for each in in_order)
    )
    container.put(
        "advertised.listeners", ",".join(f"{each.spec.name}://{address_text(each.told_host, 0)}" for each in in_order)
    )
    if len(moved) > 1:
        container.put("bootstrap.listener.name", moved[0].spec.name)
    for each in moved:
        # Its certificate names a container. The only peers that a broker dials are in its own process.
        if each.spec.protocol.endswith("SSL") and each.is_renamed:
            container.put(f"listener.name.{each.spec.name.lower()}.ssl.endpoint.identification.algorithm", "")


def move_files(service: Service, container: Container, moved: list[Moved]) -> None:
    """Point key stores and key sets at the files that the service mounts. Raises BadSetting if one is not mounted."""
    has_tls = any(each.spec.protocol.endswith("SSL") for each in moved)
    for name, text in container.config.items():
        if name.endswith(("ssl.keystore.location", "ssl.truststore.location")):
            if has_tls:
                container.put(name, str(service.require(text)))
            else:
                container.drop([name])
        elif "sasl.oauthbearer." in name and name.endswith(".url") and text.startswith("file:"):
            container.put(name, service.require(re.sub("^file:(//)?", "", text)).as_uri())


def published_port(choices: list[Published], replica: int = 0, wanted: int = 0) -> tuple[str, int]:
    """The loopback address for one of the choices: the `wanted` port if that is among them."""
    chosen = next((each for each in choices if wanted in each.ports), choices[0])
    host = chosen.host if is_loopback(chosen.host) and chosen.host not in ("127.0.0.1", "::1") else "localhost"
    if wanted in chosen.ports and not replica:
        return host, wanted
    return host, chosen.ports[replica] if replica < len(chosen.ports) else 0


def _move(service: Service, spec: ListenerSpec, specs: list[ListenerSpec], replica: int) -> Moved:
    told_host, told_port = spec.advertised or ("", 0)
    if service.text("network_mode") == "host":
        return Moved(spec, "localhost", 0 if replica else spec.port, is_published=True)
    choices = service.ports.get(spec.port)
    if not choices and is_loopback(told_host):
        # It is published under the advertised port, but to a port of the container on which nothing listens.
        idle = (
            each for port, own in service.ports.items() if all(port != other.port for other in specs) for each in own
        )
        choices = [each for each in idle if told_port in each.ports]
    if not choices:
        return Moved(spec, "localhost", 0, is_published=False)
    return Moved(spec, *published_port(choices, replica, told_port), is_published=True)

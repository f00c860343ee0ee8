"""Taking the ports of one broker of a host, and deciding which addresses its clients are told."""

import errno
import socket
from typing import NamedTuple

from odradek.broker.hosting.broker import BoundListener
from odradek.broker.network.interfaces import ALL_INTERFACES, Listener, Network
from odradek.broker.settings.listeners import ListenerSpec, address_text, first_client_listener, read_listeners
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import Endpoint


class PortRefused(Exception):
    """A listener cannot be bound. The message is one line, meant for the user."""


class Binding(NamedTuple):
    spec: ListenerSpec
    bound: BoundListener
    is_bootstrap: bool

    @property
    def local_address(self) -> str:
        """Where a client on this machine connects."""
        host = "localhost" if self.spec.host in ALL_INTERFACES else self.spec.host
        return address_text(host, self.bound.listener.port)


def bind_listeners(network: Network, settings: Settings, *, offset: int, port: int | None) -> list[Binding]:
    """Bind the listeners of one broker, adding `offset` to every fixed port, since a host's brokers share the setting.

    `port` replaces that of the first client listener.
    """
    specs = read_listeners(settings)
    bootstrap = first_client_listener(settings, specs)
    bindings: list[Binding] = []
    try:
        for spec in specs:
            first_port = port if port is not None and spec is bootstrap else spec.port
            listener = bind_port(network, spec.host, first_port and first_port + offset)
            host, told_port = _advertised(settings, spec, listener.port, offset)
            if host in ALL_INTERFACES:
                # Among machines, the address that a client dialled says nothing about where the other brokers are.
                host = socket.gethostname() if settings["zookeeper.connect"] else ""
            endpoint = Endpoint(spec.name, host, told_port, spec.protocol)
            bindings.append(Binding(spec, BoundListener(endpoint, listener), spec is bootstrap))
    except BaseException:
        for binding in bindings:
            binding.bound.listener.close()
        raise
    return bindings


def _advertised(settings: Settings, spec: ListenerSpec, bound_port: int, offset: int) -> tuple[str, int]:
    host, port = spec.advertised or (spec.host, 0)
    # The same port written in both settings means that nothing maps it, so it follows `--port`.
    is_unmapped = port == 0 or (port == spec.port and settings.is_set("listeners"))
    return host, bound_port if is_unmapped else port + offset


def bind_port(network: Network, host: str, port: int) -> Listener:
    if not 0 <= port <= 65535:
        raise BadSetting(f"there is no port {port}: ports go from 1 to 65535, and 0 picks a free one")
    try:
        listener = network.bind(host, port)
        try:
            # Two sockets can be bound to one port for as long as neither listens.
            listener.listen()
        except OSError:
            listener.close()
            raise
    except (OSError, UnicodeError) as error:
        raise PortRefused(f"cannot listen on {address_text(host, port)}: {_reason(error)}") from None
    return listener


def _reason(error: Exception) -> str:
    if isinstance(error, socket.gaierror) or not isinstance(error, OSError):
        return "no such host is known"
    if error.errno == errno.EADDRINUSE:
        return "the port is in use. Stop what holds it, or choose another port"
    if error.errno == errno.EADDRNOTAVAIL:
        return "this machine has no such address. An outside address belongs in advertised.listeners"
    return error.strerror or str(error)

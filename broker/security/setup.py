"""`node.security`: the gates of a broker's listeners, and its own credentials for the other brokers."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING

from odradek.broker.network.interfaces import ALL_INTERFACES
from odradek.broker.settings.listeners import ListenerSpec
from odradek.broker.settings.secured_listeners import lets_strangers_in, mechanisms_of, texts_for
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node
    from odradek.broker.security.client_side import ClientSecurity
    from odradek.broker.server.authenticator import Authenticator


class Security:
    """A broker that has only PLAINTEXT listeners imports nothing of TLS or SASL."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.gates: dict[str, Authenticator] = {}

    async def prepare(self) -> None:
        """Read key stores and key sets, before any connection is accepted. Raises BadSetting."""
        for endpoint in self._node.endpoints:
            if endpoint.protocol != "PLAINTEXT":
                from odradek.broker.server.authenticator import Authenticator

                with _about(f"listener {endpoint.listener}"):
                    gate = self.gates[endpoint.listener] = Authenticator(self._node, endpoint)
                    for key_set in gate.key_sets:
                        await key_set.load()
                        self._node.tasks.start_soon(key_set.refresh)

    @cached_property
    def towards_brokers(self) -> ClientSecurity | None:
        """Made on first use, since a lone broker needs no credentials of its own. Raises BadSetting."""
        node = self._node
        listener = node.inter_broker_listener
        protocol = next((each.protocol for each in node.endpoints if each.listener == listener), "PLAINTEXT")
        if protocol == "PLAINTEXT":
            return None
        from odradek.broker.security.client_side import ClientSecurity

        with _about(f"brokers cannot log in to each other on listener {listener}"):
            properties = {"security.protocol": protocol}
            mechanism = None
            if protocol.startswith("SASL"):
                enabled, setting = mechanisms_of(node.settings, listener), "sasl.mechanism.inter.broker.protocol"
                mechanism = node.settings[setting].upper() if node.settings.is_set(setting) else enabled[0]
                if mechanism not in enabled:
                    raise BadSetting(f"{setting} is {mechanism}, and only {', '.join(enabled)} is enabled")
                properties["sasl.mechanism"] = mechanism
            return ClientSecurity(texts_for(node.settings, listener, mechanism) | properties)


def warn_if_open_to_all(settings: Settings, listener: ListenerSpec) -> None:
    if lets_strangers_in(settings, listener) and not _is_loopback(listener.host):
        logging.getLogger("odradek").warning(
            "Listener %s is on %s and asks for no password or certificate: whoever can reach it is let in",
            listener.name,
            "all interfaces" if listener.host in ALL_INTERFACES else listener.host,
        )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except BadSetting as error:
        raise BadSetting(f"{subject}: {error}", error.name) from None

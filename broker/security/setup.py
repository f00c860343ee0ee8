"""A broker's own credentials for the other brokers, and the warning about a listener that is open to all."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from odradek.broker.network.interfaces import ALL_INTERFACES
from odradek.broker.settings.listeners import ListenerSpec, is_loopback
from odradek.broker.settings.secured_listeners import allows_anonymous, mechanisms_of, texts_for
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

if TYPE_CHECKING:
    from odradek.broker.security.client_side import ClientSecurity


def security_between_brokers(settings: Settings, listener: str, protocol: str) -> ClientSecurity | None:
    """How a broker logs in to the others. With PLAINTEXT it imports nothing of TLS or SASL. Raises BadSetting."""
    if protocol == "PLAINTEXT":
        return None
    from odradek.broker.security.client_side import ClientSecurity

    with about(f"brokers cannot log in to each other on listener {listener}"):
        properties = {"security.protocol": protocol}
        mechanism = None
        if protocol.startswith("SASL"):
            enabled, setting = mechanisms_of(settings, listener), "sasl.mechanism.inter.broker.protocol"
            mechanism = settings[setting].upper() if settings.is_set(setting) else enabled[0]
            if mechanism not in enabled:
                raise BadSetting(f"{setting} is {mechanism}, and only {', '.join(enabled)} is enabled")
            properties["sasl.mechanism"] = mechanism
        return ClientSecurity(texts_for(settings, listener, mechanism) | properties)


def warn_if_open_to_all(settings: Settings, listener: ListenerSpec) -> None:
    if allows_anonymous(settings, listener) and not is_loopback(listener.host):
        logging.getLogger("odradek").warning(
            "Listener %s is on %s and asks for no password or certificate: whoever can reach it is let in",
            listener.name,
            "all interfaces" if listener.host in ALL_INTERFACES else listener.host,
        )


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put the subject before the message of a BadSetting."""
    try:
        yield
    except BadSetting as error:
        raise BadSetting(f"{subject}: {error}", error.name) from None

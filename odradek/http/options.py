"""What can be chosen about the HTTP port, and when it needs a token."""

import ipaddress
import re
import secrets
from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from odradek.broker.hosting.host import Host
from odradek.broker.settings.listeners import read_listeners

MIN_TOKEN_LENGTH = 16
INSTALL_ADVICE = "HTTP needs more packages: pip install '.[http]' in Odradek's checkout"

_TOKEN = re.compile(r"[!-~]+")


@dataclass(frozen=True, kw_only=True)
class HttpOptions:
    port: int = 0
    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    allow_test_controls: bool = False
    """A throwaway cluster has them anyway."""
    watches_clients: bool = True
    """Whether to keep the journal and look for findings, which costs more for each request than metrics do."""


def is_installed() -> bool:
    return all(find_spec(package) for package in ("hypercorn", "starlette", "prometheus_client"))


def is_loopback(host: str) -> bool:
    """Whether a host is loopback, by its text alone. What a name resolves to is for its owner to change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def fault_of_token(token: str) -> str | None:
    if len(token) < MIN_TOKEN_LENGTH:
        return f"has {len(token)} characters, and needs at least {MIN_TOKEN_LENGTH}"
    if not _TOKEN.fullmatch(token):
        return "must be one line of ASCII with no spaces"
    return None


def with_token_if_needed(options: HttpOptions, host: Host) -> HttpOptions:
    """The options with a random token, if the port needs one and none was given."""
    if options.token is None and restricts_clients(host):
        return replace(options, token=secrets.token_urlsafe())
    return options


def restricts_clients(host: Host) -> bool:
    """Whether a broker asks who its clients are. Commands act for nobody, so they would be a way around that."""
    for hosted in host.brokers.values():
        settings = hosted.broker.settings
        if settings.static.get("authorizer.class.name"):
            return True
        if any(spec.protocol.startswith("SASL") for spec in read_listeners(settings)):
            return True
        asks_for_certificate = (text for name, text in settings.static.items() if name.endswith("ssl.client.auth"))
        if any(text.strip().lower() != "none" for text in asks_for_certificate):
            return True
    return False

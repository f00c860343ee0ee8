"""Reads the `zookeeper.` settings: where ZooKeeper is, and how the connection to it is protected."""

import logging
import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.util import find_spec
from ipaddress import ip_address
from typing import Final, NamedTuple
from urllib.parse import urlsplit

from odradek.broker.metadata.store import WITHOUT_ZOOKEEPER
from odradek.broker.security.extra import require_library
from odradek.broker.settings.listeners import address_text
from odradek.broker.settings.setting import BadSetting, as_text
from odradek.broker.settings.values import Settings

INSTALL_HINT: Final = "pip install '.[cluster]' in a clone of Odradek"

_DEFAULT_PORT: Final = 2181
_HOST_AND_PORT: Final = re.compile(r"([\w.-]+|\[[\w:.%]+\])(:[0-9]{1,5})?")
# What ZooKeeper's PathUtils refuses. Java holds a character beyond U+FFFF as two from the refused range.
_NOT_IN_A_PATH: Final = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\uf8ff\ufff0-\U0010ffff]")
_STORES: Final = ("zookeeper.ssl.keystore.location", "zookeeper.ssl.truststore.location")
_TLS_SETTINGS: Final = (
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.enabled.protocols",
    "ssl.cipher.suites",
    "ssl.endpoint.identification.algorithm",
)

log = logging.getLogger("odradek.zookeeper")


class Server(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return address_text(self.host, self.port)

    @property
    def is_loopback(self) -> bool:
        """Judged by the text alone, since another name may resolve elsewhere tomorrow."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


@dataclass(frozen=True)
class ZooKeeperSecurity:
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None
    closes_nodes: bool = False


def parse_address(text: str) -> tuple[list[Server], str]:
    """The servers and the chroot of `zookeeper.connect`. Raises BadSetting."""
    hosts, _, chroot = "".join(text.split()).partition("/")
    servers = list(dict.fromkeys(_parse_server(item) for item in hosts.split(",") if item))
    if not servers:
        raise _bad_address("it names no host")
    names = [name for name in chroot.split("/") if name]
    if "." in names or ".." in names:
        raise _bad_address("a chroot cannot have . or .. in it")
    if found := _NOT_IN_A_PATH.search(chroot):
        raise _bad_address(f"ZooKeeper allows no {found[0]!a} in a chroot")
    return servers, "".join(f"/{name}" for name in names)


def read_security(settings: Settings, protocols: Iterable[str]) -> ZooKeeperSecurity:
    """Read how to log in to ZooKeeper.

    Raises BadSetting, also if a secured cluster would be open through ZooKeeper. `protocols` are the listeners'.
    """
    username, password = settings["zookeeper.sasl.username"], settings["zookeeper.sasl.password"]
    if bool(username) != bool(password):
        raise BadSetting("set both zookeeper.sasl.username and zookeeper.sasl.password, or neither")
    if username and find_spec("puresasl") is None:
        raise BadSetting(f"zookeeper.sasl.username needs pure-sasl: {INSTALL_HINT}")
    tls = _tls_context(settings)
    has_login = bool(username or (tls and settings["zookeeper.ssl.keystore.location"]))
    closes_nodes = has_login if settings["zookeeper.set.acl"] is None else settings["zookeeper.set.acl"]
    login = "zookeeper.sasl.username and zookeeper.sasl.password, or TLS with zookeeper.ssl.keystore.location"
    if closes_nodes and not has_login:
        raise BadSetting(f"zookeeper.set.acl needs a login to close the nodes with: set {login}")
    is_secured = settings["authorizer.class.name"] or any(protocol != "PLAINTEXT" for protocol in protocols)
    remote = [server for server in parse_address(settings["zookeeper.connect"])[0] if not server.is_loopback]
    if is_secured and remote and not closes_nodes:
        raise BadSetting(
            f"this cluster is secured, but whoever reaches ZooKeeper at {remote[0]} could read and change its "
            f"credentials and ACLs: {'remove zookeeper.set.acl=false' if has_login else f'set {login}'}. "
            f"{WITHOUT_ZOOKEEPER}"
        )
    if is_secured and remote and not tls:
        log.warning("Credentials and ACLs travel to ZooKeeper unencrypted: set zookeeper.ssl.client.enable")
    return ZooKeeperSecurity(username, password, tls, closes_nodes)


def _parse_server(text: str) -> Server:
    if "@" in text:  # not quoted, as it may hold a password
        raise _bad_address("a login belongs in zookeeper.sasl.username and zookeeper.sasl.password")
    try:
        parts = urlsplit(f"//{text}")
        if _HOST_AND_PORT.fullmatch(text) and parts.hostname and parts.port != 0:
            return Server(parts.hostname, parts.port or _DEFAULT_PORT)
    except ValueError:
        pass
    raise _bad_address(f"{text[:100]!r} is no host with a port from 1 to 65535")


def _bad_address(reason: str) -> BadSetting:
    return BadSetting(f"zookeeper.connect must be host:port,...[/chroot]: {reason}", "zookeeper.connect")


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    """Build a TLS context as for a listener. kazoo's own reads no PKCS#12, and trusts every public authority."""
    if not settings["zookeeper.ssl.client.enable"]:
        if not settings.is_set("zookeeper.ssl.client.enable") and (stores := [n for n in _STORES if settings[n]]):
            raise BadSetting(f"{stores[0]} has no effect without zookeeper.ssl.client.enable=true")
        return None
    require_library("cryptography", "TLS to ZooKeeper")
    from odradek.broker.security.tls_contexts import client_context

    texts = {name: text for name in _TLS_SETTINGS if (text := as_text(settings[f"zookeeper.{name}"])) is not None}
    texts["ssl.key.password"] = texts.get("ssl.keystore.password", "")
    if settings["zookeeper.ssl.protocol"] == "TLSv1.3":
        texts.setdefault("ssl.enabled.protocols", "TLSv1.3")
    try:
        return client_context(Settings(texts))
    except BadSetting as error:
        message = str(error).replace("ssl.key.password", "ssl.keystore.password")
        raise BadSetting(re.sub("|".join(map(re.escape, _TLS_SETTINGS)), r"zookeeper.\g<0>", message)) from None

"""The settings that `--security` and `Cluster(security=...)` stand for, apart from those that name keys and users."""

import re
from collections.abc import Mapping

import msgspec

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.security_table import AUTHORIZERS
from odradek.broker.settings.setting import BadSetting

PROTOCOLS = ("SASL_SSL", "SASL_PLAINTEXT", "SSL")
ADMIN, BROKER = "admin", "broker"

_DEFAULTS = {
    "listeners": BROKER_SETTINGS["listeners"].default[0],
    "sasl.enabled.mechanisms": "SCRAM-SHA-512,SCRAM-SHA-256,PLAIN",
    "ssl.client.auth": "required",
    "ssl.principal.mapping.rules": "RULE:^CN=([^,]+).*$/$1/,DEFAULT",
    "authorizer.class.name": AUTHORIZERS[0],
    "allow.everyone.if.no.acl.found": "true",
    "allow.everyone.to.administer.cluster": "false",
}
_NAME_LISTENERS = (
    "listeners",
    "advertised.listeners",
    "inter.broker.listener.name",
    "security.inter.broker.protocol",
    "bootstrap.listener.name",
)


class SecurityPreset(msgspec.Struct, frozen=True, kw_only=True):
    """Asks for a throwaway authority and users. A password of None is made up."""

    protocol: str
    users: dict[str, str | None] = {}


def with_security_preset(config: Mapping[str, str], protocol: str) -> dict[str, str]:
    """The listener named PLAINTEXT becomes one of this protocol. Whatever else `config` says is kept."""
    if protocol not in PROTOCOLS:
        raise BadSetting(f"security is {protocol!r}: expected one of {', '.join(PROTOCOLS)}")
    secured = {**_DEFAULTS, **config}
    for name in _NAME_LISTENERS:
        if name in secured:
            secured[name] = re.sub(r"(?i)(?<![^,\s])PLAINTEXT(?=://|$)", protocol, secured[name])
    secured["super.users"] = ";".join(filter(None, (f"User:{ADMIN}", f"User:{BROKER}", config.get("super.users"))))
    return secured

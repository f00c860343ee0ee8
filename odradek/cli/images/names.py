"""Which setting a variable stands for, and which variables stand for none."""

import re
from collections.abc import Iterable, Mapping

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.names import closest
from odradek.broker.settings.secured_listeners import PLUG_INS
from odradek.broker.settings.unused import UNUSED_NAMES, does_not_apply, is_retired

_KNOWN = {name.lower(): name for name in (*BROKER_SETTINGS, *UNUSED_NAMES)}
# For a Service named kafka or kafka-something, Kubernetes sets such variables in every pod, and so did Docker's links.
_OF_KUBERNETES = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_[0-9]+_(TCP|UDP|SCTP)")
_LINK_ADDRESS = re.compile(r"(tcp|udp|sctp)://")
_OF_JAVA = re.compile(r"KAFKA_(.*_)?(OPTS|JMX|LOG4J2?)(_|$)")
_MISSPELLING = 0.88  # sasl.username, which is a client's, must not pass for zookeeper.sasl.username


def is_for_kafka(variable: str, text: str) -> bool:
    """Whether somebody set this variable for a Kafka image or its clients."""
    is_link = _OF_KUBERNETES.search(variable) or (variable.endswith("_PORT") and _LINK_ADDRESS.match(text))
    return variable.startswith("KAFKA_") and not is_link


def setting_of(variable: str, listeners: Iterable[str] = ()) -> str:
    """KAFKA_A_B__C___D and KAFKA_CFG_A_B__C___D are a.b_c-d.

    The name of one of the `listeners` or of a mechanism may also have a single _, as Bitnami allows for SASL_SSL.
    """
    rest = variable.removeprefix("KAFKA_").removeprefix("CFG_").lower()
    name = re.sub("_{1,3}", lambda found: "._-"[len(found[0]) - 1], rest)
    if name.startswith(prefix := "listener.name."):
        for listener in sorted(map(str.lower, listeners), key=len, reverse=True):
            if name.startswith(spelled := f"{prefix}{re.sub('[_-]', '.', listener)}."):
                name = f"{prefix}{listener}.{name.removeprefix(spelled)}"
                break
        name = re.sub(r"\.scram[._]sha[._](256|512)\.", r".scram-sha-\1.", name)
    return _KNOWN.get(name, name)


def is_setting(variable: str, name: str) -> bool:
    """Whether the variable is meant for a broker. A near miss counts, so that its slip is reported."""
    if name in BROKER_SETTINGS or name in UNUSED_NAMES or is_retired(name) or name.endswith(PLUG_INS):
        return True
    if _OF_JAVA.match(variable):
        return False
    if name.startswith(("ssl.client.auth", "authorizer.")):
        return True
    if does_not_apply(name) and not name.startswith(("ssl.", "sasl.")):  # clients and images have their own of these
        return True
    return closest(name[:200], _KNOWN, _MISSPELLING) is not None


def unread_variables(variables: Mapping[str, str]) -> list[str]:
    """The variables that would have an effect with `--from-env`."""
    return sorted(
        variable
        for variable, text in variables.items()
        if is_for_kafka(variable, text) and _has_effect(setting_of(variable))
    )


def _has_effect(name: str) -> bool:
    return name in BROKER_SETTINGS or name.startswith("listener.name.") or name == "create.topics"

"""The steps that all four images take from variables to a broker's settings."""

import re
from collections.abc import Iterable

import javaproperties

from odradek.broker.security.jaas_file import LOGIN_CONFIG
from odradek.broker.settings.implied import GENERATED_ID, OLD_ADDRESS, listeners_from_advertised, with_old_address
from odradek.broker.settings.properties import INVISIBLE, parse_settings
from odradek.broker.settings.review import Entry
from odradek.broker.settings.setting import BadSetting
from odradek.cli.images import bitnami, confluent, wurstmeister
from odradek.cli.images.container import Container
from odradek.cli.images.names import is_for_kafka, is_setting, setting_of

# With any of these, the variables describe the whole broker, and so replace the listeners of a settings file.
_PLACE_A_BROKER = {"listeners", "advertised.listeners", "zookeeper.connect", "process.roles", *OLD_ADDRESS}
_FILES_IN_PLACE_OF_VARIABLES = ("/bitnami/kafka/config/server.properties",)
_FILES_UNDER_VARIABLES = (
    "/mnt/shared/config/server.properties",  # Apache
    "/opt/bitnami/kafka/config/server.properties",
    "/opt/kafka/config/server.properties",  # wurstmeister
)
_FILES_FOR_NO_VARIABLES = ("/etc/kafka/docker/server.properties",)  # Apache
_ID_VARIABLES = ("KAFKA_KRAFT_CLUSTER_ID", "CLUSTER_ID")


def read_container(container: Container, beneath: Iterable[Entry] = (), host: str = "") -> None:
    """Fill in the container's settings and topics. Raises BadSetting.

    The variables beat the entries `beneath`. Listeners that they only imply are put on `host`.
    """
    is_bitnami = container.image == "bitnami" or (container.image is None and bitnami.is_meant(container.variables))
    if is_bitnami:
        bitnami.read_variables_from_files(container)
    wurstmeister.replace_commands(container)
    container.topics = wurstmeister.declared_topics(container)
    is_whole = _read_first_file(container, container.start.settings_file, *_FILES_IN_PLACE_OF_VARIABLES)
    if not is_whole:
        _read_first_file(container, *_FILES_UNDER_VARIABLES)
        _read_settings(container, is_bitnami=is_bitnami)
    if not container.entries:
        _read_first_file(container, *_FILES_FOR_NO_VARIABLES)
    container.entries |= {entry.name: entry for entry in container.start.overrides}
    for variable in _ID_VARIABLES:
        container.put_default("cluster.id", container.take(variable), variable)
    _add_beneath(container, beneath, host, derives_listeners=not is_bitnami and not is_whole)
    if container.text_of("zookeeper.connect"):
        # Two of the images give the internal topics 1 replica and two give them 3. This serves the users of both.
        container.put_default("internal.topics.start.small", "true")
        if "node.id" not in container.entries:
            container.put_default("broker.id", str(GENERATED_ID))
    if not is_whole:
        confluent.read_secrets(container)
    if is_bitnami:
        bitnami.read_own_variables(container, makes_settings=not is_whole)
    if LOGIN_CONFIG in container.variables.get("KAFKA_OPTS", ""):
        container.take("KAFKA_OPTS")


def left_unused(container: Container) -> list[str]:
    """The variables for Kafka that have had no effect."""
    return sorted(
        variable
        for variable, text in container.variables.items()
        if is_for_kafka(variable, text) and variable not in container.taken
    )


def _read_first_file(container: Container, *paths: str) -> bool:
    """Read the first of these settings files that is mounted, and return whether there is one."""
    for path in filter(None, paths):
        if name := container.files.find(path):
            container.entries |= {entry.name: entry for entry in parse_settings(container.files.read(path), name)}
            container.settings_file = path
            return True
    return False


def _read_settings(container: Container, *, is_bitnami: bool) -> None:
    variables = [
        variable
        for variable, text in container.variables.items()
        if is_for_kafka(variable, text) and not (is_bitnami and bitnami.is_own(variable))
    ]
    ranks = {variable: _rank(container, variable) for variable in variables if variable not in container.taken}
    listed = (
        container.variables[each] for each in variables if setting_of(each).endswith(("listeners", "protocol.map"))
    )
    listeners = re.findall(r"(?:^|,)\s*([\w-]+):", ",".join(listed))
    for variable in sorted(filter(ranks.__getitem__, ranks), key=ranks.__getitem__):
        name = setting_of(variable, listeners)
        if container.image in ("bitnami", None):
            name = bitnami.RENAMED.get(variable, name)
        if is_setting(variable, name):
            text = _as_in_a_properties_file(container, variable)
            if text or name.endswith(("identification.algorithm", "zookeeper.connect")):
                container.put(name, text, variable)
                container.taken.add(variable)


def _rank(container: Container, variable: str) -> int:
    """Which of two variables for one setting wins: the higher. 0 is for one that the image passes over."""
    if variable.startswith("KAFKA_CFG_"):
        return 2 if container.image in ("bitnami", None) else 0
    if bitnami.is_alias(variable):
        return 3
    return 0 if container.image == "bitnami" else 1


def _as_in_a_properties_file(container: Container, variable: str) -> str:
    """The images write each value into server.properties, where Kafka joins lines and undoes escapes."""
    text = container.variables[variable].strip(INVISIBLE + "\r\n")
    joined = re.sub(r"(\\[^\r\n])|\\\r?\n[ \t]*|\\\Z", r"\1", text)
    try:
        return javaproperties.unescape(joined).strip()
    except javaproperties.InvalidUEscapeError:  # its text may be part of a password
        raise BadSetting(f"{container.where(variable)}: a \\u begins no Unicode escape; write \\\\ for \\") from None


def _add_beneath(container: Container, beneath: Iterable[Entry], host: str, *, derives_listeners: bool) -> None:
    """Add the entries beneath, and the listeners that the variables imply in place of theirs."""
    given = {name for name, text in container.config.items() if text}
    advertised = container.addresses("advertised.listeners")
    container.entries = {entry.name: entry for entry in beneath} | container.entries
    if "log.dir" in given and "log.dirs" not in given:
        container.drop(["log.dirs"])
    only_advertises = given & _PLACE_A_BROKER == {"advertised.listeners"}
    if not given & _PLACE_A_BROKER or (
        only_advertises and advertised.keys() <= container.addresses("listeners").keys()
    ):
        return
    container.drop({"listeners", "advertised.listeners", *OLD_ADDRESS} - given)
    try:
        config = container.config
        if "listeners" not in given and advertised and (derives_listeners or advertised.keys() != {"PLAINTEXT"}):
            config |= listeners_from_advertised(config, host)
        config = with_old_address(config, host)
    except BadSetting as error:
        raise container.located(error) from None
    container.drop(OLD_ADDRESS)
    for name, text in config.items():
        container.put_default(name, text)
    name = "inter.broker.listener.name"
    if name not in given and container.text_of(name).upper() not in container.addresses("listeners"):
        container.drop([name])

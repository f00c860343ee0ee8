"""What Bitnami's image adds: the prefix KAFKA_CFG_, users from variables, and key stores under fixed names."""

import hashlib
import posixpath
import re
from collections.abc import Mapping

from odradek.broker.security.jaas import write_options
from odradek.broker.security.jaas_file import LOGIN_CONFIG, system_properties
from odradek.broker.settings.listeners import ListenerSpec
from odradek.broker.settings.setting import BadSetting
from odradek.cli.images.container import Container

RENAMED = {
    "KAFKA_LOGS_DIRS": "log.dirs",
    "KAFKA_SEGMENT_BYTES": "log.segment.bytes",
    "KAFKA_MAX_MESSAGE_BYTES": "message.max.bytes",
    "KAFKA_ZOOKEEPER_CONNECT_TIMEOUT_MS": "zookeeper.connection.timeout.ms",
}

# The settings that the image also takes without CFG_. It passes over all others that lack it.
_ALIASES = re.compile(
    r"KAFKA_((ADVERTISED_)?LISTENERS|(BROKER|NODE)_ID|CONTROLLER_QUORUM_VOTERS|PROCESS_ROLES|MESSAGE_MAX_BYTES"
    r"|(DEFAULT|OFFSETS_TOPIC|TRANSACTION_STATE_LOG)_REPLICATION_FACTOR|TRANSACTION_STATE_LOG_MIN_ISR"
    r"|(DELETE_TOPIC|AUTO_CREATE_TOPICS)_ENABLE|INTER_BROKER_LISTENER_NAME|LISTENER_SECURITY_PROTOCOL_MAP"
    r"|LOG_(DIRS|FLUSH_INTERVAL_(MESSAGES|MS)|MESSAGE_FORMAT_VERSION|RETENTION_(BYTES|HOURS)|SEGMENT_BYTES)"
    r"|NUM_((IO|NETWORK)_THREADS|PARTITIONS|RECOVERY_THREADS_PER_DATA_DIR)|SSL_ENDPOINT_IDENTIFICATION_ALGORITHM"
    r"|SOCKET_((RECEIVE|SEND)_BUFFER|REQUEST_MAX)_BYTES|ZOOKEEPER_CONNECT(ION_TIMEOUT_MS)?)"
)
_MAY_BE_IN_A_FILE = re.compile(
    r"KAFKA_((INTER_BROKER|ZOOKEEPER)_(USER|PASSWORD)|CLIENT_(USERS|PASSWORDS)|CERTIFICATE_PASSWORD|OPTS"
    r"|KRAFT_CLUSTER_ID|ZOOKEEPER_TLS_(KEY|TRUST)STORE_PASSWORD)(?=_FILE$)"
)
# Variables of the image itself that look like a misspelt setting.
_OWN = re.compile(r"KAFKA_(ZOOKEEPER_(PROTOCOL|TLS_\w+)|TLS_\w+_CLIENT_AUTH)")
_SIGNS = (
    *(f"KAFKA_CFG_{name}" for name in ("LISTENERS", "ADVERTISED_LISTENERS", "ZOOKEEPER_CONNECT", "PROCESS_ROLES")),
    *("KAFKA_CLIENT_USERS", "KAFKA_CLIENT_PASSWORDS", "KAFKA_CERTIFICATE_PASSWORD", "KAFKA_ENABLE_KRAFT"),
)
_CONFIG_FOLDERS = ("/bitnami/kafka/config", "/opt/bitnami/kafka/config", "/opt/bitnami/kafka/conf")
_DEFAULT_USER, _DEFAULT_PASSWORD = "user", "bitnami"


def is_meant(variables: Mapping[str, str]) -> bool:
    """Whether variables were written for this image. One stray KAFKA_CFG_ does not show that."""
    return any(variable in variables for variable in _SIGNS)


def is_alias(variable: str) -> bool:
    return variable in RENAMED or bool(_ALIASES.fullmatch(variable))


def is_own(variable: str) -> bool:
    return bool(_OWN.fullmatch(variable))


def read_variables_from_files(container: Container) -> None:
    """Set each variable whose twin NAME_FILE names a file, as is done with Docker's secrets."""
    for variable in list(container.variables):
        if (found := _MAY_BE_IN_A_FILE.match(variable)) and (path := container.take(variable)):
            container.variables[found[0]] = container.files.read(path)


def read_own_variables(container: Container, *, makes_settings: bool) -> None:
    """Add the logins and key stores. KAFKA_CFG_ variables beat them."""
    jaas_file = _config_file(container, "kafka_jaas.conf")
    if jaas_file and LOGIN_CONFIG not in system_properties(container.variables):
        container.variables["KAFKA_OPTS"] = f"{container.take('KAFKA_OPTS')} -D{LOGIN_CONFIG}={jaas_file}"
    if not makes_settings:
        return
    if "CONTROLLER" in container.addresses("listeners") and not container.text_of("zookeeper.connect"):
        container.put_default("controller.listener.names", "CONTROLLER")  # from Kafka's sample file, up to 3.4
    listeners = container.listeners()
    if with_tls := [listener for listener in listeners if listener.protocol.endswith("SSL")]:
        _read_tls(container, with_tls)
    if with_sasl := [listener for listener in listeners if listener.protocol.startswith("SASL")]:
        container.put_default("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512")
        if not jaas_file and LOGIN_CONFIG not in system_properties(container.variables):
            _read_users(container, with_sasl)
    if container.text_of("zookeeper.connect"):
        _read_zookeeper_login(container)


def _config_file(container: Container, name: str) -> str:
    return next((path for folder in _CONFIG_FOLDERS if container.files.find(path := f"{folder}/{name}")), "")


def _read_tls(container: Container, listeners: list[ListenerSpec]) -> None:
    ending = "pem" if container.take("KAFKA_TLS_TYPE").upper() == "PEM" else "jks"
    authorities = container.take("KAFKA_TLS_TRUSTSTORE_FILE") or _config_file(
        container, f"certs/kafka.truststore.{ending}"
    )
    container.put_default("ssl.truststore.location", authorities, "KAFKA_TLS_TRUSTSTORE_FILE")
    store = _config_file(container, f"certs/kafka.keystore.{ending}")
    if store and ending == "pem" and "ssl.keystore.location" not in container.entries:
        container.put_default("ssl.keystore.certificate.chain", container.files.read(store))
        container.put_default("ssl.keystore.key", container.files.read(f"{posixpath.splitext(store)[0]}.key"))
    else:
        container.put_default("ssl.keystore.location", store)
    for part in ("key", "keystore", "truststore"):
        container.put_default(
            f"ssl.{part}.password", container.take(variable := "KAFKA_CERTIFICATE_PASSWORD"), variable
        )
    for listener in listeners:
        if listener.protocol == "SSL":
            container.put_default(
                "ssl.client.auth", container.take(variable := "KAFKA_TLS_CLIENT_AUTH", "required"), variable
            )
        own = container.take(variable := f"KAFKA_TLS_{listener.name}_CLIENT_AUTH")
        container.put_default(f"listener.name.{listener.name.lower()}.ssl.client.auth", own, variable)


def _read_users(container: Container, listeners: list[ListenerSpec]) -> None:
    names = container.take("KAFKA_BROKER_USER") or container.take("KAFKA_CLIENT_USERS", _DEFAULT_USER)
    passwords = container.take("KAFKA_BROKER_PASSWORD") or container.take("KAFKA_CLIENT_PASSWORDS", _DEFAULT_PASSWORD)
    try:
        users = dict(zip(*(re.findall(r"[^\s,;]+", listed) for listed in (names, passwords)), strict=True))
    except ValueError:
        raise BadSetting(
            f"{container.where('KAFKA_CLIENT_PASSWORDS')}: expected one for each of KAFKA_CLIENT_USERS"
        ) from None
    broker = container.take("KAFKA_INTER_BROKER_USER", _DEFAULT_USER)
    broker_password = container.take("KAFKA_INTER_BROKER_PASSWORD") or users.get(broker)
    if not broker_password:  # the image's default would let anybody in. All brokers arrive at this one
        broker_password = hashlib.sha256(f"{names} {passwords}".encode(errors="replace")).hexdigest()
    between_brokers = container.text_of("inter.broker.listener.name") or container.text_of(
        "security.inter.broker.protocol"
    )
    has_default = False
    for listener in listeners:
        prefix = f"listener.name.{listener.name.lower()}"
        enabled = container.text_of(f"{prefix}.sasl.enabled.mechanisms") or container.text_of("sasl.enabled.mechanisms")
        options = {f"user_{name}": password for name, password in users.items()}
        if listener.name == (between_brokers.upper() or "INTERNAL"):
            options = {"username": broker, "password": broker_password, **options, f"user_{broker}": broker_password}
        for mechanism in re.findall("PLAIN|SCRAM-SHA-256|SCRAM-SHA-512", enabled.upper()):
            if (name := f"{prefix}.{mechanism.lower()}.sasl.jaas.config") not in container.entries:
                container.put(name, write_options(mechanism, options), "KAFKA_CLIENT_USERS")
                has_default = has_default or _DEFAULT_PASSWORD in options.values()
    if has_default:
        container.warnings.append(
            "A user has the password that is the default of Bitnami's image, which everybody knows: "
            "set KAFKA_CLIENT_PASSWORDS"
        )


def _read_zookeeper_login(container: Container) -> None:
    protocol = container.take("KAFKA_ZOOKEEPER_PROTOCOL").upper()
    if "SASL" in protocol:
        for name, variable in (("username", "KAFKA_ZOOKEEPER_USER"), ("password", "KAFKA_ZOOKEEPER_PASSWORD")):
            container.put_default(f"zookeeper.sasl.{name}", container.take(variable), variable)
    if "SSL" not in protocol:
        return
    container.put_default("zookeeper.ssl.client.enable", "true", "KAFKA_ZOOKEEPER_PROTOCOL")
    ending = "pem" if container.take("KAFKA_ZOOKEEPER_TLS_TYPE").upper() == "PEM" else "jks"
    container.put_default("zookeeper.ssl.truststore.location", container.take("KAFKA_ZOOKEEPER_TLS_TRUSTSTORE_FILE"))
    for store in ("keystore", "truststore"):
        container.put_default(
            f"zookeeper.ssl.{store}.location", _config_file(container, f"certs/zookeeper.{store}.{ending}")
        )
        variable = f"KAFKA_ZOOKEEPER_TLS_{store.upper()}_PASSWORD"
        container.put_default(f"zookeeper.ssl.{store}.password", container.take(variable), variable)

"""The settings with which one user logs in, under the names of each client library."""

from dataclasses import dataclass

from odradek.broker.security.jaas import write_options

STYLES = ("librdkafka", "kafka-python", "java")


@dataclass
class Access:
    protocol: str
    authority: str | None = None
    identity: str | None = None
    """A PEM file with a key and its certificate."""
    mechanism: str | None = None
    user: str = ""
    password: str = ""


def client_settings(style: str, bootstrap_servers: str, access: Access) -> dict[str, str]:
    spell = {"librdkafka": _librdkafka, "kafka-python": _kafka_python, "java": _java}[style]
    return {name: value for name, value in spell(bootstrap_servers, access).items() if value}


def _librdkafka(bootstrap_servers: str, access: Access) -> dict[str, str | None]:
    return {
        "bootstrap.servers": bootstrap_servers,
        "security.protocol": access.protocol,
        "ssl.ca.location": access.authority,
        "ssl.key.location": access.identity,
        "ssl.certificate.location": access.identity,
        "sasl.mechanism": access.mechanism,
        "sasl.username": access.user,
        "sasl.password": access.password,
    }


def _kafka_python(bootstrap_servers: str, access: Access) -> dict[str, str | None]:
    return {
        "bootstrap_servers": bootstrap_servers,
        "security_protocol": access.protocol,
        "ssl_cafile": access.authority,
        "ssl_keyfile": access.identity,
        "ssl_certfile": access.identity,
        "sasl_mechanism": access.mechanism,
        "sasl_plain_username": access.user,
        "sasl_plain_password": access.password,
    }


def _java(bootstrap_servers: str, access: Access) -> dict[str, str | None]:
    login = {"username": access.user, "password": access.password}
    return {
        "bootstrap.servers": bootstrap_servers,
        "security.protocol": access.protocol,
        "ssl.truststore.type": access.authority and "PEM",
        "ssl.truststore.location": access.authority,
        "ssl.keystore.type": access.identity and "PEM",
        "ssl.keystore.location": access.identity,
        "sasl.mechanism": access.mechanism,
        "sasl.jaas.config": access.mechanism and write_options(access.mechanism, login),
    }

"""What the images of Confluent and Apache add: key stores and their passwords, as files in /etc/kafka/secrets."""

from odradek.broker.settings.properties import INVISIBLE
from odradek.cli.images.container import Container

# confluentinc/confluent-local starts without any variable.
LOCAL_DEFAULTS = {
    "KAFKA_LISTENERS": "PLAINTEXT://:29092,CONTROLLER://:29093,PLAINTEXT_HOST://:9092",
    "KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://localhost:29092,PLAINTEXT_HOST://localhost:9092",
    "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT",
    "KAFKA_INTER_BROKER_LISTENER_NAME": "PLAINTEXT",
    "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
}

_SECRETS = "/etc/kafka/secrets"


def read_secrets(container: Container) -> None:
    if not any(listener.protocol.endswith("SSL") for listener in container.listeners()):
        return
    for store in ("keystore", "truststore"):
        if name := container.take(variable := f"KAFKA_SSL_{store.upper()}_FILENAME"):
            container.put(f"ssl.{store}.location", f"{_SECRETS}/{name}", variable)
    for part in ("key", "keystore", "truststore"):
        if name := container.take(variable := f"KAFKA_SSL_{part.upper()}_CREDENTIALS"):
            password = container.files.read(f"{_SECRETS}/{name}").strip(INVISIBLE + "\n")
            container.put(f"ssl.{part}.password", password, variable)

"""Each mechanism and each TLS mode, with good and with bad credentials, from three clients."""

import logging
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import confluent_kafka
import javaproperties
import kafka
import pytest

from compat_tests.clients.builds import java_classes
from compat_tests.reference import java_command
from compat_tests.security.secured import LISTENERS, MECHANISMS, PASSWORD, STORE_PASSWORD
from odradek.broker.security.client_settings import Access, client_settings
from odradek.broker.security.jaas import write_options
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from tests.support.waiting import wait_until


class Way(NamedTuple):
    listener: str
    mechanism: str | None = None
    flaw: str | None = None

    def __str__(self):
        return "-".join(filter(None, self))

    def access(self, secured):
        access = Access(LISTENERS[self.listener], mechanism=self.mechanism)
        if self.mechanism and self.mechanism != "OAUTHBEARER":
            access = replace(access, user="alice", password="wrong" if self.flaw == "secret" else PASSWORD)
        if access.protocol.endswith("SSL"):
            access.authority = secured.path("other-ca.pem" if self.flaw == "authority" else "ca.pem")
        if self.listener == "MUTUAL" and self.flaw != "certificate":
            access.identity = secured.path("forged.pem" if self.flaw == "secret" else "alice.pem")
        return access

    def token(self, secured):
        flaws = {"SASL": {"iat": int(time.time()) + 600}, "SECURE": {"aud": "another"}}
        return secured.token(self.listener, **flaws[self.listener] if self.flaw == "secret" else {})

    def settings(self, style, secured):
        return client_settings(style, secured.address(self.listener), self.access(secured))


_LOGINS = [Way(listener, mechanism) for listener in ("SASL", "SECURE") for mechanism in MECHANISMS]
GOOD = [*_LOGINS, Way("TLS"), Way("MUTUAL")]
BAD = [
    *(way._replace(flaw="secret") for way in (*_LOGINS, Way("MUTUAL"))),
    Way("MUTUAL", flaw="certificate"),
    Way("TLS", flaw="authority"),
]


@pytest.fixture(autouse=True)
def topics(admin):
    names = ("logins", "java-logins")
    topics = [CreatableTopic(name=name, num_partitions=1, replication_factor=1) for name in names]
    admin.request(CreateTopicsRequest(topics=topics, timeout_ms=30_000))


def librdkafka_settings(way, secured):
    settings = way.settings("librdkafka", secured)
    if way.mechanism == "OAUTHBEARER":
        settings["oauth_cb"] = lambda _: (way.token(secured), time.time() + 3600)
    return settings | {"log_level": 0}


def kafka_python_settings(way, secured):
    from kafka.net.sasl.oauth import AbstractTokenProvider

    class Tokens(AbstractTokenProvider):
        def token(self):
            return way.token(secured)

    settings = way.settings("kafka-python", secured)
    return settings | ({"sasl_oauth_token_provider": Tokens()} if way.mechanism == "OAUTHBEARER" else {})


@pytest.mark.parametrize("way", GOOD, ids=str)
def test_confluent_kafka_gets_in(secured, way):
    settings, delivered = librdkafka_settings(way, secured), []
    producer = confluent_kafka.Producer(settings)
    producer.produce("logins", str(way), on_delivery=lambda error, message: delivered.append((error, message.offset())))
    producer.flush(30)
    ((error, offset),) = delivered
    assert error is None
    consumer = confluent_kafka.Consumer(settings | {"group.id": "unused", "enable.auto.commit": False})
    try:
        consumer.assign([confluent_kafka.TopicPartition("logins", 0, offset)])
        assert consumer.poll(30).value() == str(way).encode()
    finally:
        consumer.close()


@pytest.mark.parametrize("way", BAD, ids=str)
def test_confluent_kafka_is_refused(secured, way):
    codes = set()
    settings = librdkafka_settings(way, secured) | {"error_cb": lambda error: codes.add(error.name())}
    producer = confluent_kafka.Producer(settings)
    producer.produce("logins", "never", on_delivery=lambda error, _: codes.add(error or "delivered"))
    # With TLS 1.3 a client may find the connection closed before it reads the alert.
    expected = {"_AUTHENTICATION"} if way.mechanism else {"_SSL", "_TRANSPORT"}
    wait_until(lambda: producer.poll(0.01) is not None and codes & expected)
    assert "delivered" not in codes
    producer.purge()


@pytest.mark.parametrize("way", GOOD, ids=str)
def test_kafka_python_gets_in(secured, way):
    settings = kafka_python_settings(way, secured)
    producer = kafka.KafkaProducer(**settings)
    offset = producer.send("logins", str(way).encode()).get(30).offset
    producer.close()
    consumer = kafka.KafkaConsumer(**settings, consumer_timeout_ms=30_000, fetch_max_wait_ms=10)
    consumer.assign([kafka.TopicPartition("logins", 0)])
    consumer.seek(kafka.TopicPartition("logins", 0), offset)
    assert next(consumer).value == str(way).encode()
    consumer.close()


@pytest.mark.parametrize("way", BAD, ids=str)
def test_kafka_python_is_refused(secured, way, caplog):
    """It tries until its time is up, and only its log says why."""
    caplog.set_level(logging.INFO, "kafka")
    causes = ("saslauthenticationfailed", "invalid_token") if way.mechanism else ("ssl", "reset", "broken pipe")

    for patience_ms in (100, 500, 2000, 10_000):
        with pytest.raises(kafka.errors.KafkaError) as refusal:
            kafka.KafkaAdminClient(**kafka_python_settings(way, secured), bootstrap_timeout_ms=patience_ms)
        said = repr(refusal.value) + "".join(record.getMessage() for record in caplog.records)
        if any(cause in said.lower() for cause in causes):
            return
    pytest.fail(f"refused for another cause: {said[-2000:]}")


def java_settings(way, secured, folder):
    settings = way.settings("java", secured) | {"fetch.max.wait.ms": "10", "enable.idempotence": "false"}
    if identity := settings.get("ssl.keystore.location"):
        store = {"type": "PKCS12", "location": identity.replace(".pem", ".p12"), "password": STORE_PASSWORD}
        settings |= {f"ssl.keystore.{name}": value for name, value in store.items()}
    if way.mechanism == "OAUTHBEARER" and way.listener == "SASL":
        settings["sasl.jaas.config"] = write_options("OAUTHBEARER", {"unsecuredLoginStringClaim_sub": "alice"})
        if way.flaw:  # its own tokens are always sound, so a signed one stands in for a bad one
            way = Way("SECURE", "OAUTHBEARER")
    if way.mechanism == "OAUTHBEARER" and way.listener == "SECURE":
        token = folder / f"{way}.token"
        token.write_text(way.token(secured))
        settings["sasl.jaas.config"] = write_options("OAUTHBEARER", {})
        settings["sasl.oauthbearer.token.endpoint.url"] = token.as_uri()
        handler = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler"
        settings["sasl.login.callback.handler.class"] = handler
    return settings


@pytest.mark.toolchain
def test_java_gets_in_or_is_refused(secured, tmp_path):
    """One JVM tries them all."""
    ways = [*GOOD, *BAD]
    for way in ways:
        (tmp_path / str(way)).write_text(javaproperties.dumps(java_settings(way, secured, tmp_path)))
    urls = ",".join(token.as_uri() for token in tmp_path.glob("*.token"))
    command = java_command(
        "Connect",
        *(tmp_path / str(way) for way in ways),
        options=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={urls}"],
        extra_classpath=[java_classes(Path(__file__).with_name("Connect.java"))],
        quick_start=True,
    )
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    expected = {way: "SaslAuthenticationException" if way.mechanism else "SslAuthenticationException" for way in BAD}
    assert dict(zip(ways, done.stdout.split(), strict=True)) == dict.fromkeys(GOOD, "ok") | expected, done.stderr[
        -3000:
    ]

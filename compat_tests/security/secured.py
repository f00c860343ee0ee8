"""One set of keys, users and listeners, written as a production `server.properties` is. It suits either broker."""

import json
import time

import jwt
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from compat_tests.ports import free_ports
from odradek.broker.security.jaas import write_options

PASSWORD = "correct-horse"
STORE_PASSWORD = "battery-staple"
PLAIN_USERS = ("alice", "bob", "nobody", "viewer", "member", "trialist")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
LOGIN_LIFETIME_MS = 1500
LISTENERS = {
    "SASL": "SASL_PLAINTEXT",  # takes unsigned tokens
    "BRIEF": "SASL_PLAINTEXT",  # logins expire
    "SECURE": "SASL_SSL",  # a PKCS#12 key store, and signed tokens
    "TLS": "SSL",  # a PEM key store, and no client certificates
    "MUTUAL": "SSL",
}
_OAUTH = "org.apache.kafka.common.security.oauthbearer"


class Secured:
    def __init__(self, folder):
        self.folder = folder
        self.ports = dict(zip(["PLAINTEXT", *LISTENERS], free_ports(len(LISTENERS) + 1), strict=True))
        trusted, other = trustme.CA(), trustme.CA()
        trusted.cert_pem.write_to_path(folder / "ca.pem")
        other.cert_pem.write_to_path(folder / "other-ca.pem")
        self._store("broker", trusted.issue_cert("127.0.0.1", common_name="broker"))
        self._store("alice", trusted.issue_cert("alice@example.org", common_name="alice"))
        self._store("forged", other.issue_cert("alice@example.org", common_name="alice"))
        self._signing_key = rsa.generate_private_key(65537, 2048)
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self._signing_key.public_key(), as_dict=True)
        del public["key_ops"]
        (folder / "keys.json").write_text(json.dumps({"keys": [{**public, "kid": "first", "use": "sig"}]}))

    def address(self, listener):
        return f"127.0.0.1:{self.ports[listener]}"

    def path(self, name):
        return (self.folder / name).as_posix()

    def token(self, listener, lifetime_s=3600, key=None, **claims):
        now = int(time.time())
        claims = {"sub": "alice", "iat": now - 7200, "exp": now + lifetime_s, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        if listener != "SECURE":
            return jwt.encode(claims, None, "none")
        claims = {"aud": "kafka", "iss": "https://issuer.invalid", **claims}
        return jwt.encode(claims, key or self._signing_key, "RS256", {"kid": "first"})

    def settings(self):
        protocols = {"CONTROLLER": "PLAINTEXT", "PLAINTEXT": "PLAINTEXT", **LISTENERS}
        settings = {
            "listeners": ",".join(f"{name}://{self.address(name)}" for name in self.ports),
            "listener.security.protocol.map": ",".join(f"{name}:{protocol}" for name, protocol in protocols.items()),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:alice",
            "delegation.token.secret.key": "the-brokers-own-secret",
            "quota.window.num": 2,
            "connection.failed.authentication.delay.ms": 10,
            "sasl.enabled.mechanisms": ",".join(MECHANISMS),
            "listener.name.mutual.ssl.client.auth": "required",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.path("ca.pem"),
            "ssl.principal.mapping.rules": "RULE:^CN=([a-z]+),.*$/$1/,DEFAULT",
            "listener.name.brief.plain.connections.max.reauth.ms": LOGIN_LIFETIME_MS,
            "listener.name.secure.oauthbearer.sasl.server.callback.handler.class": (
                f"{_OAUTH}.OAuthBearerValidatorCallbackHandler"
            ),
            "listener.name.secure.sasl.oauthbearer.jwks.endpoint.url": (self.folder / "keys.json").as_uri(),
            "listener.name.secure.sasl.oauthbearer.expected.audience": "kafka",
            "listener.name.secure.sasl.oauthbearer.expected.issuer": "https://issuer.invalid",
        }
        in_pkcs12 = {"type": "PKCS12", "location": self.path("broker.p12"), "password": STORE_PASSWORD}
        in_pem = {"type": "PEM", "location": self.path("broker.pem")}
        for listener, store in (("secure", in_pkcs12), ("mutual", in_pkcs12), ("tls", in_pem)):
            settings |= {f"listener.name.{listener}.ssl.keystore.{name}": value for name, value in store.items()}
        options = {
            "PLAIN": {f"user_{user}": PASSWORD for user in PLAIN_USERS},
            "OAUTHBEARER": {"unsecuredLoginStringClaim_sub": "broker"},
        }
        for listener in ("sasl", "brief", "secure"):
            for mechanism in MECHANISMS:
                name = f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"
                settings[name] = write_options(mechanism, options.get(mechanism, {}))
        return settings

    def _store(self, name, issued):
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        pem = issued.cert_chain_pems[0].bytes()
        plain = serialization.NoEncryption()
        (self.folder / f"{name}.pem").write_bytes(
            key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain) + pem
        )
        locked = serialization.BestAvailableEncryption(STORE_PASSWORD.encode())
        (self.folder / f"{name}.p12").write_bytes(
            pkcs12.serialize_key_and_certificates(name.encode(), key, x509.load_pem_x509_certificate(pem), None, locked)
        )

"""From Kafka's `ssl.` settings to the contexts of Python's `ssl`."""

import re
import secrets
import ssl
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from odradek.broker.security.key_stores import Identity, read_authorities, read_identity
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

_VERSIONS = {"TLSv1.2": ssl.TLSVersion.TLSv1_2, "TLSv1.3": ssl.TLSVersion.TLSv1_3}
_CLIENT_AUTH = {"none": ssl.CERT_NONE, "requested": ssl.CERT_OPTIONAL, "required": ssl.CERT_REQUIRED}
_FIRST_CHOICE_IN_TLS_1_3 = "TLS_AES_256_GCM_SHA384"


def server_context(settings: Settings, client_auth: str) -> ssl.SSLContext:
    identity = read_identity(settings)
    if identity is None:
        raise BadSetting("TLS needs a key and a certificate: set ssl.keystore.location")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = _CLIENT_AUTH[client_auth.lower()]
    context.num_tickets = 0  # Kafka's connections are long, so resuming them saves nothing
    context.options |= getattr(ssl, "OP_NO_RENEGOTIATION", 0)
    _configure(context, settings, identity)
    newer = _suites_of_tls_1_3(settings)
    if newer and context.maximum_version == ssl.TLSVersion.TLSv1_3 and _FIRST_CHOICE_IN_TLS_1_3 not in newer:
        raise BadSetting(
            f"ssl.cipher.suites leaves out {_FIRST_CHOICE_IN_TLS_1_3}, which Python always prefers in TLS 1.3: "
            "add it, or name only suites of TLS 1.2"
        )
    return context


def client_context(settings: Settings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = bool(settings["ssl.endpoint.identification.algorithm"])
    _configure(context, settings, read_identity(settings))
    return context


def follow_librdkafka(context: ssl.SSLContext, properties: Mapping[str, str]) -> None:
    """Apply the two settings of librdkafka for which the Java client has none."""
    if properties.get("enable.ssl.certificate.verification", "").lower() in ("false", "f", "0"):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    try:
        if ciphers := properties.get("openssl.cipher.list"):
            context.set_ciphers(ciphers)
    except ssl.SSLError:
        raise BadSetting("ssl.cipher.suites names no suite that OpenSSL has") from None


def _configure(context: ssl.SSLContext, settings: Settings, identity: Identity | None) -> None:
    _choose_algorithms(context, settings)
    authorities = read_authorities(settings)
    try:
        if authorities is not None:
            context.load_verify_locations(cadata=b"".join(each.public_bytes(Encoding.DER) for each in authorities))
            # Java trusts whatever is in the store, be it an intermediate authority or the peer's own certificate.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        elif context.protocol == ssl.PROTOCOL_TLS_CLIENT:
            context.load_default_certs()
        elif context.verify_mode != ssl.CERT_NONE:
            raise BadSetting(
                "ssl.client.auth needs ssl.truststore.location or ssl.truststore.certificates, "
                "or any public authority could vouch for a client"
            )
        if identity is not None:
            _load_identity(context, identity)
    except ssl.SSLError as error:
        raise BadSetting(f"OpenSSL refuses the key or a certificate: {error.reason}") from None


def _choose_algorithms(context: ssl.SSLContext, settings: Settings) -> None:
    enabled = settings["ssl.enabled.protocols"] or _VERSIONS
    versions = [version for name, version in _VERSIONS.items() if name in enabled]
    if suites := settings["ssl.cipher.suites"]:
        newer = _suites_of_tls_1_3(settings)
        older = [_openssl_name(suite) for suite in suites if "_WITH_" in suite]
        context.sslobject_class = _held_to(newer)
        offered = {ssl.TLSVersion.TLSv1_2: bool(older), ssl.TLSVersion.TLSv1_3: bool(newer)}
        versions = [version for version in versions if offered[version]]
        try:
            if older:
                context.set_ciphers(":".join(older))
        except ssl.SSLError:
            raise BadSetting("ssl.cipher.suites names no suite of TLS 1.2 that OpenSSL has") from None
    if not versions:
        raise BadSetting("ssl.enabled.protocols and ssl.cipher.suites leave neither TLSv1.2 nor TLSv1.3")
    context.minimum_version, context.maximum_version = versions[0], versions[-1]


def _suites_of_tls_1_3(settings: Settings) -> list[str]:
    """Unlike those of TLS 1.2, they name no key exchange."""
    return [suite for suite in settings["ssl.cipher.suites"] if suite.startswith(("TLS_AES_", "TLS_CHACHA20_"))]


def _held_to(suites: list[str]) -> type[ssl.SSLObject]:
    """Fails a handshake of TLS 1.3 that ends on another suite. Python cannot limit those beforehand."""

    class Checked(ssl.SSLObject):
        def do_handshake(self) -> None:
            super().do_handshake()
            chosen = self.cipher()
            if chosen and self.version() == "TLSv1.3" and chosen[0] not in suites:
                error = ssl.SSLError()
                error.reason = "NO_SHARED_CIPHER"
                raise error

    return Checked


def _openssl_name(suite: str) -> str:
    """TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 is ECDHE-RSA-AES256-GCM-SHA384 there."""
    name = re.sub(r"^TLS_(RSA_WITH_)?|WITH_|CBC_|(?<=POLY1305)_SHA256", "", suite)
    return name.replace("AES_", "AES").replace("_", "-")


def _load_identity(context: ssl.SSLContext, identity: Identity) -> None:
    """`ssl` reads keys only from files, so the key passes through one, under a password that is never stored."""
    password = secrets.token_hex(32).encode()
    pem = identity.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "identity.pem")
        path.write_bytes(pem + b"".join(certificate.public_bytes(Encoding.PEM) for certificate in identity.chain))
        context.load_cert_chain(path, password=password)

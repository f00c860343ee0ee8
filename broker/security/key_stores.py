"""Keys and certificates, from the PEM and PKCS#12 stores that Kafka's settings name."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_pem_private_key, pkcs12

from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import decode, require_decodable
from odradek.broker.settings.values import Settings

_MAX_STORE_BYTES = 16 * 1024 * 1024
_JAVA_ONLY_MAGIC = (b"\xfe\xed\xfe\xed", b"\xce\xce\xce\xce")
_PEM_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END \1-----", re.DOTALL)


class Identity(NamedTuple):
    key: PrivateKeyTypes
    chain: list[x509.Certificate]
    """The key's own certificate comes first."""


def read_identity(settings: Settings) -> Identity | None:
    """Read the key store, or give None if none is set. Raises BadSetting."""
    if settings["ssl.keystore.key"]:
        both = f"{settings['ssl.keystore.key']}\n{settings['ssl.keystore.certificate.chain'] or ''}"
        return _pem_identity("ssl.keystore.key with ssl.keystore.certificate.chain", both, settings)
    path = settings["ssl.keystore.location"]
    if path is None:
        return None
    data = _read_store("ssl.keystore.location", path)
    if text := _as_pem(f"the key store {path}", data):
        return _pem_identity(f"the key store {path}", text, settings)
    key, certificates = _open_pkcs12(f"the key store {path}", data, settings, "ssl.keystore.password")
    return _identity(f"the key store {path}", key, certificates)


def read_authorities(settings: Settings) -> list[x509.Certificate] | None:
    """Read the trust store, or give None if none is set. Raises BadSetting."""
    path = settings["ssl.truststore.location"]
    if settings["ssl.truststore.certificates"]:
        what = "ssl.truststore.certificates"
        certificates = _pem_certificates(what, settings[what])
    elif path is None:
        return None
    else:
        what, data = f"the trust store {path}", _read_store("ssl.truststore.location", path)
        if text := _as_pem(what, data):
            certificates = _pem_certificates(what, text)
        else:
            _, certificates = _open_pkcs12(what, data, settings, "ssl.truststore.password")
    if not certificates:
        raise BadSetting(f"{what} holds no certificate")
    return certificates


def _read_store(setting: str, path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MAX_STORE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise BadSetting(f"cannot read {setting} {path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > _MAX_STORE_BYTES:
        raise BadSetting(f"{setting} {path} is larger than 16 MiB, and so no key store")
    if data.startswith(_JAVA_ONLY_MAGIC):
        raise BadSetting(
            f"{setting} {path} is in Java's old JKS format. Convert it: "
            f"keytool -importkeystore -srckeystore {path} -destkeystore store.p12 -deststoretype pkcs12"
        )
    return data


def _as_pem(what: str, data: bytes) -> str | None:
    text = decode(data)
    try:
        for block in _PEM_BLOCK.finditer(text):
            require_decodable(block[0])
    except UnicodeError as error:
        raise BadSetting(f"{what}: {error}") from None
    return text if "-----BEGIN " in text else None


def _pem_identity(what: str, text: str, settings: Settings) -> Identity:
    key = None
    for block in _PEM_BLOCK.finditer(text):
        if block[1].endswith("PRIVATE KEY"):
            key = _pem_key(what, block[1], block[2], settings["ssl.key.password"])
            break
    return _identity(what, key, _pem_certificates(what, text))


def _pem_key(what: str, label: str, body: str, password: str | None) -> PrivateKeyTypes:
    if "Proc-Type:" in body:  # OpenSSL's older encryption, whose headers need their lines
        lines = [line.strip() for line in body.strip().splitlines()]
    else:  # a properties file joins the lines of a value
        lines = re.findall(".{1,64}", "".join(body.split()))
    pem = "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"])
    is_encrypted = "ENCRYPTED" in pem
    if is_encrypted and not password:
        raise BadSetting(f"the key in {what} is encrypted: set ssl.key.password")
    with _reading(f"the key in {what} is damaged" + (", or ssl.key.password is wrong" if is_encrypted else "")):
        return load_pem_private_key(pem.encode(), password.encode() if is_encrypted and password else None)


def _pem_certificates(what: str, text: str) -> list[x509.Certificate]:
    bodies = [block[2] for block in _PEM_BLOCK.finditer(text) if block[1] == "CERTIFICATE"]
    with _reading(f"a certificate in {what} is damaged"):
        return [x509.load_der_x509_certificate(base64.b64decode(body)) for body in bodies]


def _open_pkcs12(
    what: str, data: bytes, settings: Settings, password_setting: str
) -> tuple[PrivateKeyTypes | None, list[x509.Certificate]]:
    password = settings[password_setting]
    with _reading(f"{what} is neither PEM nor PKCS#12, or {password_setting} is {'wrong' if password else 'missing'}"):
        key, own, others = pkcs12.load_key_and_certificates(data, password.encode() if password else None)
    return key, [own, *others] if own else others


def _identity(what: str, key: PrivateKeyTypes | None, certificates: list[x509.Certificate]) -> Identity:
    if key is None:
        raise BadSetting(f"{what} holds no private key")
    own = [certificate for certificate in certificates if certificate.public_key() == key.public_key()]
    if not own:
        raise BadSetting(f"{what} holds no certificate for its private key")
    return Identity(key, [own[0], *(other for other in certificates if other not in own)])


@contextmanager
def _reading(complaint: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise BadSetting(complaint) from None

"""Keys and certificates, from the PEM, PKCS#12 and JKS stores that Kafka's settings name."""

import base64
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_der_private_key, load_pem_private_key, pkcs12

from odradek.broker.security.extra import require_library
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import decode, require_decodable
from odradek.broker.settings.values import Settings

_MAX_STORE_BYTES = 16 * 1024 * 1024
_JKS_MAGIC = (b"\xfe\xed\xfe\xed", b"\xce\xce\xce\xce")  # JKS and JCEKS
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
    if data.startswith(_JKS_MAGIC):
        return _jks_identity(f"the key store {path}", data, settings)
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
        if data.startswith(_JKS_MAGIC):
            certificates = _jks_certificates(what, data, settings)
        elif text := _as_pem(what, data):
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
    with _reading(f"{what} is not PEM, PKCS#12 or JKS, or {password_setting} is {'wrong' if password else 'missing'}"):
        key, own, others = pkcs12.load_key_and_certificates(data, password.encode() if password else None)
    return key, [own, *others] if own else others


def _open_jks(what: str, data: bytes, settings: Settings, password_setting: str) -> Any:
    """As in Java, the password only proves that the store is whole, and that check is left out without one."""
    require_library("jks", "A JKS store")
    import jks

    try:
        return jks.KeyStore.loads(data, settings[password_setting], try_decrypt_keys=False)
    except jks.KeystoreSignatureException:
        raise BadSetting(f"{what} is damaged, or {password_setting} is wrong") from None
    except Exception:  # the library passes on whatever its parsers raise
        raise BadSetting(f"{what} is a damaged JKS store") from None


def _jks_identity(what: str, data: bytes, settings: Settings) -> Identity:
    entry = next(iter(_open_jks(what, data, settings, "ssl.keystore.password").private_keys.values()), None)
    if entry is None:
        raise BadSetting(f"{what} holds no private key")
    password = settings["ssl.key.password"] or settings["ssl.keystore.password"]
    try:
        entry.decrypt(password or "")
    except Exception:
        fault = "wrong" if settings["ssl.key.password"] else "missing"
        raise BadSetting(f"the key in {what} is damaged, or ssl.key.password is {fault}") from None
    with _reading(f"the key in {what} is damaged"):
        key = load_der_private_key(entry.pkey_pkcs8, None)
        chain = [x509.load_der_x509_certificate(der) for _, der in entry.cert_chain]
    return _identity(what, key, chain)


def _jks_certificates(what: str, data: bytes, settings: Settings) -> list[x509.Certificate]:
    """Java also trusts the first certificate of each key, so one store can serve as both."""
    store = _open_jks(what, data, settings, "ssl.truststore.password")
    trusted = [entry.cert for entry in store.certs.values()]
    trusted += [der for entry in store.private_keys.values() for _, der in entry.cert_chain[:1]]
    with _reading(f"a certificate in {what} is damaged"):
        return [x509.load_der_x509_certificate(der) for der in trusted]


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

"""Reading a client's settings file, Java's or librdkafka's, into the properties of the Java client."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from odradek.broker.security.jaas import write_options
from odradek.broker.security.jaas_file import JaasFile, system_properties
from odradek.broker.settings.properties import INVISIBLE, read_lines, read_settings, read_text
from odradek.broker.settings.review import Entry
from odradek.broker.settings.security_table import MECHANISMS, PER_LISTENER
from odradek.broker.settings.setting import BadSetting

_JAVA_NAMES = {
    "metadata.broker.list": "bootstrap.servers",
    "request.required.acks": "acks",
    "compression.codec": "compression.type",
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.oauthbearer.client.id": "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.secret": "sasl.oauthbearer.client.credentials.client.secret",
    "ssl.ca.pem": "ssl.truststore.certificates",
    "ssl.key.pem": "ssl.keystore.key",
    "ssl.certificate.pem": "ssl.keystore.certificate.chain",
}
_PEM_FILES = {"ssl.key.location": "ssl.keystore.key", "ssl.certificate.location": "ssl.keystore.certificate.chain"}
_ONLY_LIBRDKAFKA = {
    *_JAVA_NAMES,
    *_PEM_FILES,
    *("sasl.username", "sasl.password", "sasl.oauthbearer.config", "sasl.oauthbearer.extensions"),
    *("sasl.oauthbearer.method", "ssl.ca.location", "ssl.crl.location", "enable.ssl.certificate.verification"),
}
_ONLY_JAVA = {"sasl.jaas.config", "ssl.truststore.location", "ssl.truststore.certificates", "ssl.keystore.key"}
_RESETS = dict.fromkeys(("smallest", "beginning"), "earliest") | dict.fromkeys(("largest", "end"), "latest")


def read_client_file(path: Path, also_used: Collection[str]) -> dict[str, str]:
    """Raises BadSetting. The values of TLS, of SASL and of `also_used` must be text."""
    plain = list(_plain_entries(path))
    names = {entry.name for entry in plain}
    is_librdkafka = bool(names & _ONLY_LIBRDKAFKA and not names & _ONLY_JAVA)
    given = {entry.name: entry for entry in (plain if is_librdkafka else read_settings(path))}
    for name, entry in given.items():
        if name in PER_LISTENER or name in also_used or name in _ONLY_LIBRDKAFKA:
            entry.require_decodable()
    properties = {name: entry.text for name, entry in given.items()}
    if is_librdkafka and "ssl.cipher.suites" in properties:
        properties["openssl.cipher.list"] = properties.pop("ssl.cipher.suites")  # it has OpenSSL's spelling
    try:
        return as_java_properties(properties)
    except BadSetting as error:
        raise BadSetting(f"{path}: {error}") from None


def as_java_properties(given: dict[str, str]) -> dict[str, str]:
    """Raises BadSetting."""
    return _with_login(_with_java_names(given))


def _plain_entries(path: Path) -> Iterator[Entry]:
    """The file as `kcat -F` reads it: one NAME=VALUE on each line, and no escapes."""
    for number, line in enumerate(read_lines(path, "a properties file"), start=1):
        name, equals, text = line.partition("=")
        if equals and not line.startswith("#"):
            yield Entry(name.strip(INVISIBLE), text.strip(INVISIBLE), f"{path} line {number}")


def _with_java_names(given: dict[str, str]) -> dict[str, str]:
    """Add the Java client's names for librdkafka's. Where a file has both, Java's win."""
    added = {java: given[name] for name, java in _JAVA_NAMES.items() if name in given}
    if given.get("security.protocol", "").upper().endswith("SSL"):
        if given.get("ssl.crl.location"):
            raise BadSetting("ssl.crl.location asks for a check of revoked certificates, which Odradek lacks")
        if "ssl.keystore.location" not in given:
            added |= {java: read_text(Path(given[name]), "PEM") for name, java in _PEM_FILES.items() if given.get(name)}
        if (authorities := given.get("ssl.ca.location", "")) not in ("", "probe"):
            if Path(authorities).is_dir():  # OpenSSL looks only at the files that are named by a hash
                files = sorted(Path(authorities).glob("[0-9a-f]" * 8 + ".[0-9]*"))
                if not files:
                    raise BadSetting(f"ssl.ca.location {authorities} holds no certificate: run `openssl rehash` on it")
                added["ssl.truststore.certificates"] = "\n".join(read_text(file, "PEM") for file in files)
            else:
                added["ssl.truststore.location"] = authorities
    properties = added | given
    if properties.get("ssl.endpoint.identification.algorithm", "").lower() == "none":
        properties["ssl.endpoint.identification.algorithm"] = ""
    if (reset := properties.get("auto.offset.reset", "").lower()) in _RESETS:
        properties["auto.offset.reset"] = _RESETS[reset]
    return properties


def _with_login(properties: dict[str, str]) -> dict[str, str]:
    """Add `sasl.jaas.config`, from librdkafka's settings or else from the JAAS file that KAFKA_OPTS names."""
    mechanism = properties.get("sasl.mechanism", "").upper()
    has_sasl = properties.get("security.protocol", "").upper().startswith("SASL")
    if not has_sasl or mechanism not in MECHANISMS or "sasl.jaas.config" in properties:
        return properties
    if mechanism == "OAUTHBEARER":
        options = _token_options(properties)
    else:
        options = {
            name: properties[f"sasl.{name}"] for name in ("username", "password") if f"sasl.{name}" in properties
        }
        if (options or "sasl.mechanisms" in properties) and not (options.get("username") and options.get("password")):
            raise BadSetting(f"{mechanism} needs sasl.username and sasl.password")
    login = (
        write_options(mechanism, options)
        if options
        else JaasFile(system_properties(os.environ)).client_login(mechanism)
    )
    return properties | ({"sasl.jaas.config": login} if login else {})


def _token_options(properties: dict[str, str]) -> dict[str, str]:
    def pairs(name: str, separator: str | None) -> dict[str, str]:
        parts = (part.strip().partition("=") for part in properties.get(name, "").split(separator))
        return {key: value for key, equals, value in parts if equals}

    unsigned = pairs("sasl.oauthbearer.config", None)
    options = {f"extension_{name}": value for name, value in pairs("sasl.oauthbearer.extensions", ",").items()}
    options |= {name: value for name, value in unsigned.items() if name.startswith("extension_")}
    if "principal" in unsigned:
        options[f"unsecuredLoginStringClaim_{unsigned.get('principalClaimName', 'sub')}"] = unsigned["principal"]
    if "scope" in unsigned:
        options[f"unsecuredLoginListClaim_{unsigned.get('scopeClaimName', 'scope')}"] = f",{unsigned['scope']}"
    if "lifeSeconds" in unsigned:
        options["unsecuredLoginLifetimeSeconds"] = unsigned["lifeSeconds"]
    return options

"""A throwaway certificate authority and users, in a folder, with the settings that clients need for them.

ca.pem                          the authority, which clients trust
NAME.pem                        a user's key and certificate
NAME.properties                 settings for Java, Kafka's tools and Odradek's commands
NAME.librdkafka.properties      for confluent-kafka and `kcat -F`
NAME.kafka-python.json
.gitignore                      keeps all of it out of version control
"""

import json
import logging
import os
import re
import secrets
import socket
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import javaproperties
import msgspec

from odradek.broker.network.interfaces import ALL_INTERFACES
from odradek.broker.security.client_settings import STYLES, Access, client_settings
from odradek.broker.security.extra import require_library
from odradek.broker.security.jaas import write_options
from odradek.broker.settings.listeners import ListenerSpec
from odradek.broker.settings.secured_listeners import client_auth_of, mechanisms_of
from odradek.broker.settings.security_preset import ADMIN, BROKER, SecurityPreset
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.storage.disk import Disk, names_a_device

if TYPE_CHECKING:
    import trustme

_DEFAULT_USERS = ("alice", "bob")
_USER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_@-]{0,63}")  # it becomes a file's name and a certificate's CN
_FILE_SUFFIXES = {"java": "properties", "librdkafka": "librdkafka.properties", "kafka-python": "kafka-python.json"}


def check_preset(preset: SecurityPreset) -> None:
    """Raise BadSetting if credentials cannot be made for it. Writes nothing."""
    require_library("trustme", "A throwaway certificate authority")
    _check_users(preset.users)


class TestCredentials:
    """Writes a certificate authority, users and their clients' settings into a folder.

    In a folder that lasts, the authority and the passwords last too, so clients go on working after a restart.
    """

    __test__ = False  # for pytest, which goes by the name

    def __init__(
        self, folder: Path, wanted: SecurityPreset, listeners: Iterable[ListenerSpec], disk: Disk | None = None
    ) -> None:
        """`disk` syncs the files that last. Raises BadSetting."""
        self._disk = disk
        check_preset(wanted)
        self.folder = folder.absolute()
        self.command_config = self.folder / f"{ADMIN}.properties"
        try:
            self.folder.mkdir(mode=0o700, exist_ok=True)
            if self.folder.stat().st_mode & 0o77:
                self.folder.chmod(0o700)
            self._write(".gitignore", b"*\n")
            self.passwords = self._choose_passwords(wanted.users)
            self._issue_certificates(_host_names(listeners))
        except BadSetting:
            raise
        except (OSError, ValueError, TypeError) as error:
            where = getattr(error, "filename", None) or self.folder
            raise BadSetting(f"cannot make keys in {where}: {getattr(error, 'strerror', error)}") from None

    def broker_settings(self) -> dict[str, str]:
        options = {"username": BROKER, "password": self.passwords[BROKER]}
        options |= {f"user_{user}": password for user, password in self.passwords.items()}
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self.folder / f"{BROKER}.pem"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self.folder / "ca.pem"),
            "sasl.jaas.config": write_options("PLAIN", options),
        }

    def access(self, settings: Settings, listener: ListenerSpec, user: str, mechanism: str | None = None) -> Access:
        """What this user needs on this listener. Raises BadSetting."""
        if user not in self.passwords:
            raise BadSetting(f"there is no user {user!r}: the users are {', '.join(self.passwords)}")
        access = Access(listener.protocol)
        if listener.protocol.endswith("SSL"):
            access.authority = str(self.folder / "ca.pem")
            if client_auth_of(settings, listener.name, listener.protocol) != "none":
                access.identity = str(self.folder / f"{user}.pem")
        is_sasl = listener.protocol.startswith("SASL")
        usable = [name for name in mechanisms_of(settings, listener.name) if is_sasl and name != "OAUTHBEARER"]
        if mechanism is not None and mechanism.upper() not in usable:
            raise BadSetting(f"listener {listener.name} takes no password by {mechanism!r}, but by {usable}")
        if usable:
            access.mechanism = (mechanism or usable[0]).upper()
            access.user, access.password = user, self.passwords[user]
        return access

    def write_client_files(self, settings: Settings, listener: ListenerSpec, bootstrap_servers: str) -> None:
        for user in (user for user in self.passwords if user != BROKER):
            for style in STYLES:
                values = client_settings(style, bootstrap_servers, self.access(settings, listener, user))
                if style == "java":
                    text = "".join(f"{name}={_escape(value)}\n" for name, value in values.items())
                elif style == "librdkafka":  # kcat knows no escapes
                    text = "".join(f"{name}={value}\n" for name, value in values.items())
                else:
                    text = json.dumps(values, indent=2) + "\n"
                self._write(f"{user}.{_FILE_SUFFIXES[style]}", text.encode())

    def _choose_passwords(self, wanted: Mapping[str, str | None]) -> dict[str, str]:
        path = self.folder / "passwords.json"
        earlier: dict[str, str] = {}
        if path.exists():
            try:
                earlier = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
            except (msgspec.DecodeError, UnicodeDecodeError):
                raise BadSetting(f"{path} is damaged: restore it, or remove it to get new passwords") from None
        else:
            self._report_loss(path, "new passwords")
        users = (ADMIN, *(wanted or _DEFAULT_USERS), BROKER)
        passwords = {user: wanted.get(user) or earlier.get(user) or secrets.token_hex(16) for user in users}
        if passwords != earlier:
            self._write(path.name, json.dumps(passwords, indent=2).encode(), lasts=True)
        return passwords

    def _issue_certificates(self, host_names: list[str]) -> None:
        import trustme
        from cryptography.hazmat.primitives import serialization

        certificate, key = self.folder / "ca.pem", self.folder / "ca.key"
        if certificate.exists():
            authority = _read_authority(certificate, key)
        else:
            self._report_loss(certificate, "a new authority")
            authority = trustme.CA(organization_name="Odradek", organization_unit_name="Throwaway authority")
            self._write(key.name, authority.private_key_pem.bytes(), lasts=True)
            self._write(certificate.name, authority.cert_pem.bytes(), lasts=True)
        for user in self.passwords:
            # Only the broker's names a host, so no user can pose as a broker.
            names = host_names if user == BROKER else [f"{secrets.token_hex(4)}@users.invalid"]
            issued = authority.issue_cert(
                *names, common_name=user, organization_name="Odradek", organization_unit_name="Throwaway"
            )
            own_key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,  # the only form that Java reads
                serialization.NoEncryption(),
            )
            self._write(f"{user}.pem", own_key + issued.cert_chain_pems[0].bytes())

    def _report_loss(self, path: Path, replacement: str) -> None:
        if self.command_config.exists():
            logging.getLogger("odradek").warning("%s is missing, so clients need %s", path, replacement)

    def _write(self, name: str, data: bytes, *, lasts: bool = False) -> None:
        """Whole or not at all, and for the owner's eyes only."""
        draft = self.folder / f"{name}.tmp"
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(data)
        if lasts and self._disk:
            self._disk.sync([draft])
        draft.replace(self.folder / name)
        if lasts and self._disk:
            self._disk.sync([self.folder])


def _read_authority(certificate: Path, key: Path) -> "trustme.CA":
    import trustme
    from cryptography import x509
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

    try:
        authority = trustme.CA.from_pem(certificate.read_bytes(), key.read_bytes())
        own = x509.load_pem_x509_certificate(certificate.read_bytes())
        trial = x509.load_pem_x509_certificate(authority.issue_cert("localhost").cert_chain_pems[0].bytes())
        for issued in (own, trial):
            issued.verify_directly_issued_by(own)
    except (
        FileNotFoundError,
        ValueError,
        TypeError,
        InvalidSignature,
        UnsupportedAlgorithm,
        x509.InvalidVersion,
        x509.ExtensionNotFound,
    ):
        raise BadSetting(
            f"{certificate} or {key.name} is damaged or missing: restore them, or remove both to get a new authority"
        ) from None
    return authority


def _escape(value: str) -> str:
    """Within a value, only backslashes, line ends and what is beyond ASCII need it."""
    return re.sub(r"[^ -\[\]-~]", lambda character: javaproperties.escape(character[0]), value)


def _check_users(users: Mapping[str, str | None]) -> None:
    taken = {"ca", BROKER}
    for user, password in users.items():
        if not _USER_NAME.fullmatch(user):
            start = re.split(r"(?<=[^A-Za-z0-9_@-])", user[:64])[0]  # a password may follow a wrong separator
            raise BadSetting(
                f"a throwaway user's name cannot begin with {start!r}: use up to 64 letters, digits, _, - and @"
            )
        if user.lower() in taken or (user.lower() == ADMIN and user != ADMIN):
            raise BadSetting(f"the user name {user!r} is taken")
        if sys.platform == "win32" and names_a_device(user):
            raise BadSetting(f"the user name {user!r} cannot name a file on Windows")
        if password is not None and not (password and password.isprintable()):
            raise BadSetting(f"the password of {user!r} is empty or holds a control character")
        taken.add(user.lower())


def _host_names(listeners: Iterable[ListenerSpec]) -> list[str]:
    names = ["localhost", "127.0.0.1", "::1", socket.gethostname()]
    for listener in listeners:
        names += [listener.host, listener.advertised[0] if listener.advertised else ""]
    # A certificate cannot hold a name with an underscore, although Docker hands them out.
    return [name for name in dict.fromkeys(names) if name not in ALL_INTERFACES and "_" not in name]

"""Keeps a data folder that has run with security from starting without it, as when a flag or a file is forgotten.

Each protection leaves an empty file in `security/`. The metadata tells of them too, in the listeners that the brokers
registered and in the ACLs, which covers a folder that lacks those files.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from odradek.broker.metadata.store import Store, decoding_entries
from odradek.broker.security.acls import SECTION
from odradek.broker.settings.listeners import read_listeners
from odradek.broker.settings.secured_listeners import allows_anonymous
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import BrokerInfo
from odradek.coordinator.controller.records import broker_key, extra_key
from odradek.storage.disk import Disk

_OVERRIDE = "allow.security.downgrade"
_SECURED_LISTENER, _LOGIN, _AUTHORIZER = "needs-secured-listener", "needs-login", "needs-authorizer"
_LOGIN_EVERYWHERE = "needs-login-everywhere"


class _Protection(NamedTuple):
    file_name: str
    in_words: str
    holds: bool


class DowngradeCheck:
    """Raises BadSetting if a broker lacks a protection that the folder has had, unless its settings allow that."""

    def __init__(self, disk: Disk, data_dir: Path, brokers: Mapping[int, Settings]) -> None:
        self._disk = disk
        self._folder = data_dir / "security"
        self._brokers = brokers
        self._lacking = [
            (broker_id, each)
            for broker_id, settings in brokers.items()
            for each in _protections(settings)
            if not each.holds
        ]
        self._had: set[str] = set()

    def check_folder(self) -> None:
        """Judge by the files in `security/`, which needs no metadata."""
        disk, folder = self._disk, self._folder
        if not disk.exists(folder):
            return
        _create(disk, folder, {".gitignore": b"*\n"})  # also for a start that is refused: keys lie there
        self._had.update(each.file_name for _, each in self._lacking if disk.exists(folder / each.file_name))
        if disk.exists(folder / "passwords.json") or disk.exists(folder / "ca.key"):
            self._had.add(_SECURED_LISTENER)
        self._refuse()

    async def check_metadata(self, store: Store) -> None:
        """Judge by the registered listeners and the ACLs. A new folder may be joining a secured cluster."""
        if self._lacking:
            revision, metadata = await store.load()
            with decoding_entries(revision):
                self._had.update(_shown_by(metadata, self._brokers))
            self._refuse()

    def accept(self) -> None:
        """Warn of a downgrade that is allowed, and note what the folder had before the brokers register anew."""
        for broker_id, lost in self._lost().items():
            logging.getLogger("odradek").warning("Broker %d runs without %s, as %s asks", broker_id, lost, _OVERRIDE)
        if self._lacking:
            _create(self._disk, self._folder, dict.fromkeys(self._had, b""))

    def _lost(self) -> dict[int, str]:
        """By broker id, the first protection that it has lost."""
        lost: dict[int, str] = {}
        for broker_id, each in self._lacking:
            if each.file_name in self._had:
                lost.setdefault(broker_id, each.in_words)
        return lost

    def _refuse(self) -> None:
        for broker_id, lost in self._lost().items():
            if not self._brokers[broker_id][_OVERRIDE]:
                raise BadSetting(
                    f"the cluster of the data folder {self._folder.parent} has run with {lost}, and this start lacks "
                    f"that: give it the same --security or security settings, or set {_OVERRIDE}=true to run it without"
                )


def record_protections(disk: Disk, data_dir: Path, brokers: Iterable[Settings]) -> None:
    """Note what all brokers have. Call it once they run, so that a start that failed binds no later one."""
    held = [{each.file_name for each in _protections(settings) if each.holds} for settings in brokers]
    _create(disk, data_dir / "security", dict.fromkeys(set.intersection(*held), b""))


def _protections(settings: Settings) -> list[_Protection]:
    """List the protections and whether each holds. A login counts for each listener, as one without opens all."""
    listeners = read_listeners(settings)
    logins = {listener.name: not allows_anonymous(settings, listener) for listener in listeners}
    return [
        _Protection(_LOGIN, "a login", any(logins.values())),
        *(_Protection(_login_on(name), f"a login on listener {name}", holds) for name, holds in logins.items()),
        _Protection(_LOGIN_EVERYWHERE, "a login on every listener", all(logins.values())),
        _Protection(_SECURED_LISTENER, "TLS or SASL", any(each.protocol != "PLAINTEXT" for each in listeners)),
        _Protection(_AUTHORIZER, "an authorizer", bool(settings["authorizer.class.name"])),
    ]


def _login_on(listener: str) -> str:
    return f"needs-login-on-{quote(listener, safe='')}"


def _shown_by(metadata: Mapping[str, bytes], broker_ids: Iterable[int]) -> Iterator[str]:
    acls = extra_key(SECTION, "")
    if any(key.startswith(acls) for key in metadata):
        yield _AUTHORIZER
    keys = [key for key in map(broker_key, broker_ids) if key in metadata]
    registered = [msgspec.msgpack.decode(metadata[key], type=BrokerInfo).endpoints for key in keys]
    if not registered:
        return
    if all(any(endpoint.protocol != "PLAINTEXT" for endpoint in own) for own in registered):
        yield _SECURED_LISTENER
    with_sasl = [{each.listener for each in own if each.protocol.startswith("SASL")} for own in registered]
    if all(with_sasl):
        yield _LOGIN
        yield from map(_login_on, set.intersection(*with_sasl))
        if all(endpoint.protocol.startswith("SASL") for own in registered for endpoint in own):
            yield _LOGIN_EVERYWHERE


def _create(disk: Disk, folder: Path, files: Mapping[str, bytes]) -> None:
    missing = {folder / name: data for name, data in files.items() if not disk.exists(folder / name)}
    if not missing:
        return
    try:
        disk.make_folder(folder)
        for path, data in missing.items():
            disk.write(path, data)
        disk.sync([*missing, folder, folder.parent])
    except OSError as error:
        raise BadSetting(f"cannot write to {folder}: {error.strerror}") from None

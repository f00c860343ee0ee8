"""Keeps a data folder that has run with security from starting without it, as when a flag or a file is forgotten.

Each protection leaves an empty file in `security/`. The metadata tells of them too, in the listeners that the brokers
registered and in the ACLs, which covers a folder that lacks those files.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from odradek.broker.metadata.store import Store, decoding_entries
from odradek.broker.security.acls import SECTION
from odradek.broker.settings.listeners import read_listeners
from odradek.broker.settings.secured_listeners import lets_strangers_in
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import BrokerInfo
from odradek.coordinator.controller.records import broker_key, extra_key
from odradek.storage.disk import Disk

_OVERRIDE = "allow.security.downgrade"
_SECURED_LISTENER, _LOGIN, _AUTHORIZER = "needs-secured-listener", "needs-login", "needs-authorizer"
_IN_WORDS = {_LOGIN: "a login", _SECURED_LISTENER: "TLS or SASL", _AUTHORIZER: "an authorizer"}


async def refuse_downgrade(disk: Disk, data_dir: Path, store: Store, brokers: Mapping[int, Settings]) -> None:
    """Raises BadSetting if a broker lacks a protection that the folder has had, unless its settings allow that."""
    folder = data_dir / "security"
    if disk.exists(folder):
        _create(disk, folder, {".gitignore": b"*\n"})
    lacking = {
        broker_id: lacked for broker_id, settings in brokers.items() if (lacked := _IN_WORDS.keys() - _of(settings))
    }
    if not lacking:
        return
    had = {name for name in _IN_WORDS if disk.exists(folder / name)}
    if disk.exists(folder / "passwords.json") or disk.exists(folder / "ca.key"):
        had.add(_SECURED_LISTENER)
    revision, metadata = await store.load()
    with decoding_entries(revision):
        had.update(_shown_by(metadata, brokers))
    for broker_id, lacked in lacking.items():
        if lost := [words for name, words in _IN_WORDS.items() if name in had & lacked]:
            if not brokers[broker_id][_OVERRIDE]:
                raise BadSetting(
                    f"the data folder {data_dir} has run with {lost[0]}, and this start has none: give it the same "
                    f"--security or security settings again, or set {_OVERRIDE}=true to run it without"
                )
            logging.getLogger("odradek").warning("Broker %d runs without %s, as %s asks", broker_id, lost[0], _OVERRIDE)
    _create(disk, folder, dict.fromkeys(had, b""))  # the brokers are about to register other listeners


def record_protections(disk: Disk, data_dir: Path, brokers: Iterable[Settings]) -> None:
    """Note what all brokers have. Call it once they run, so that a start that failed binds no later one."""
    _create(disk, data_dir / "security", dict.fromkeys(set.intersection(*map(_of, brokers)), b""))


def _of(settings: Settings) -> set[str]:
    listeners = read_listeners(settings)
    has = {
        _SECURED_LISTENER: any(listener.protocol != "PLAINTEXT" for listener in listeners),
        _LOGIN: not all(lets_strangers_in(settings, listener) for listener in listeners),
        _AUTHORIZER: bool(settings["authorizer.class.name"]),
    }
    return {name for name in has if has[name]}


def _shown_by(metadata: Mapping[str, bytes], broker_ids: Iterable[int]) -> Iterator[str]:
    acls = extra_key(SECTION, "")
    if any(key.startswith(acls) for key in metadata):
        yield _AUTHORIZER
    keys = [key for key in map(broker_key, broker_ids) if key in metadata]
    registered = [msgspec.msgpack.decode(metadata[key], type=BrokerInfo).endpoints for key in keys]
    protocols = [{endpoint.protocol for endpoint in endpoints} for endpoints in registered]
    if protocols and all(own - {"PLAINTEXT"} for own in protocols):
        yield _SECURED_LISTENER
    if protocols and all(own & {"SASL_PLAINTEXT", "SASL_SSL"} for own in protocols):
        yield _LOGIN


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

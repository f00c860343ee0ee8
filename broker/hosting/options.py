"""What a host is asked to run, and the broker ids and settings that follow from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from odradek.broker.hosting.data_folder import DataFolder, FolderRefused
from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.ports import Binding
from odradek.broker.settings.listeners import address_text
from odradek.broker.settings.security_preset import SecurityPreset
from odradek.broker.settings.values import Settings

MAX_BROKERS = 100


class HostOptions(msgspec.Struct, frozen=True, kw_only=True):
    path: Path
    config: Mapping[str, str] = {}
    broker_config: Mapping[int, Mapping[str, str]] = {}
    brokers: int | None = None  # None: as many as the folder holds, or one
    port: int | None = None
    throwaway: bool = False  # the metadata stays in memory, and nobody will read the folder again
    security: SecurityPreset | None = None
    recovers_metadata: bool = False  # rebuild metadata that is damaged or older than the logs, instead of refusing


def choose_broker_ids(options: HostOptions, folder: DataFolder) -> list[int]:
    """Return the ids of the brokers to run: those that the folder holds, and after them any new ones."""
    settings, known = Settings(options.config), folder.broker_ids()
    first = known[0] if known else settings["broker.id"]
    if settings.is_set("broker.id") and settings["broker.id"] != first:
        raise FolderRefused(
            f"the data folder {folder.path} belongs to broker {first}, and broker.id is {settings['broker.id']}"
        )
    count = max(len(known), 1) if options.brokers is None else options.brokers
    check_broker_count(count)
    if count < len(known):
        raise FolderRefused(f"the data folder {folder.path} holds {len(known)} brokers, and cannot run with {count}")
    broker_ids = list(range(first, first + count))
    if unknown := [broker_id for broker_id in options.broker_config if broker_id not in broker_ids]:
        raise HostError(f"there are settings for broker {unknown[0]}, but the ids are {broker_ids}")
    return broker_ids


def check_broker_count(count: int) -> None:
    if not 1 <= count <= MAX_BROKERS:
        raise HostError(f"one process runs 1 to {MAX_BROKERS} brokers, not {count}")


def effective_settings(given: Mapping[str, str], broker_id: int, path: Path, bindings: Sequence[Binding]) -> Settings:
    """Return a broker's settings with its real id, folder and ports in them, since DescribeConfigs reports those."""
    config = {**given, "broker.id": str(broker_id), "node.id": str(broker_id), "log.dirs": str(path)}
    config["listeners"] = ",".join(
        f"{spec.name}://{address_text(spec.host, bound.listener.port)}" for spec, bound, _ in bindings
    )
    if "advertised.listeners" in config:
        told = [binding.bound.endpoint for binding in bindings]
        config["advertised.listeners"] = ",".join(f"{e.listener}://{address_text(e.host, e.port)}" for e in told)
    if "inter.broker.listener.name" in config:
        config["inter.broker.listener.name"] = config["inter.broker.listener.name"].upper()
    return Settings(config)

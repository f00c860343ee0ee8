"""What a host is asked to run, and the broker ids and settings that follow from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from odradek.broker.hosting.data_folder import DataFolder, FolderRefused
from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.ports import Binding
from odradek.broker.settings.implied import GENERATED_ID, last_reserved_id
from odradek.broker.settings.listeners import address_text
from odradek.broker.settings.security_preset import SecurityPreset
from odradek.broker.settings.values import Settings

MAX_BROKERS = 100


class HostOptions(msgspec.Struct, frozen=True, kw_only=True):
    path: Path
    config: Mapping[str, str] = {}
    broker_config: Mapping[int, Mapping[str, str]] = {}
    brokers: int | None = None  # None: as many as the folder holds, or one
    broker_ids: Sequence[int] = ()  # in place of `brokers`, for ids that need not follow one another
    port: int | None = None
    throwaway: bool = False  # the metadata stays in memory, and nobody will read the folder again
    security: SecurityPreset | None = None
    recovers_metadata: bool = False  # rebuild metadata that is damaged or older than the logs, instead of refusing


async def choose_broker_ids(options: HostOptions, folder: DataFolder) -> list[int]:
    """Return the ids of the brokers to run: those that the folder holds, and after them any new ones."""
    settings, known = Settings(options.config), folder.broker_ids()
    if options.broker_ids:
        check_broker_count(len(options.broker_ids))
        if missing := [broker_id for broker_id in known if broker_id not in options.broker_ids]:
            raise FolderRefused(f"the data folder {folder.path} holds broker {missing[0]}, which this start lacks")
        return list(options.broker_ids)
    is_generated = settings["broker.id"] == GENERATED_ID
    first = known[0] if known else last_reserved_id(settings) + 1 if is_generated else settings["broker.id"]
    if settings.is_set("broker.id") and not is_generated and settings["broker.id"] != first:
        raise FolderRefused(
            f"the data folder {folder.path} belongs to broker {first}, and broker.id is {settings['broker.id']}"
        )
    count = max(len(known), 1) if options.brokers is None else options.brokers
    check_broker_count(count)
    if count < len(known):
        raise FolderRefused(f"the data folder {folder.path} holds {len(known)} brokers, and cannot run with {count}")
    after = max(known) + 1 if known else first
    new_ids = list(range(after, after + count - len(known)))
    if new_ids and is_generated and settings["zookeeper.connect"]:
        from odradek.broker.metadata.zookeeper_ids import draw_numbers

        new_ids = [last_reserved_id(settings) + number for number in await draw_numbers(settings, len(new_ids))]
    broker_ids = [*known, *new_ids]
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

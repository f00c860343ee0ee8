"""The topics and the registry's settings that a container's variables declare, made once the brokers run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from odradek.cli.logs import log

if TYPE_CHECKING:
    import trio

    from odradek.commands.state import SeedTopic
    from odradek.testkit.harness import Harness

_LOOK_FOR_BROKERS_S = 0.5


class DeclaredRegistry(msgspec.Struct, frozen=True, kw_only=True):
    port: int
    compatibility: str | None
    is_open: bool  # it asks for no login, even if the cluster does


async def create_topics(harness: Harness, topics: Mapping[str, SeedTopic], tasks: trio.Nursery) -> None:
    """Create the topics. As in wurstmeister's image, one that fails does not stop the broker."""
    for name, topic in topics.items():
        if harness.host.options.config.get("zookeeper.connect") and _brokers(harness) < topic.replication_factor:
            log.info("Topic %s will be created once %d brokers run", name, topic.replication_factor)
            tasks.start_soon(_create_when_brokers_have_come, harness, name, topic)
        else:
            await _create(harness, name, topic)


async def set_compatibility(harness: Harness, level: str) -> None:
    """Set the registry's level, unless somebody has set one through its API. Raises HostError."""
    from odradek.broker.hosting.errors import HostError
    from odradek.registry.errors import RegistryError
    from odradek.registry.operations.settings import update_config
    from odradek.testkit.schemas.hosted import registry_of

    store = registry_of(harness).store
    try:
        if not await store.read(lambda catalog: None in catalog.configs):
            await store.change(lambda catalog: update_config(catalog, None, {"compatibilityLevel": level}))
    except RegistryError as error:
        raise HostError(f"the registry's compatibility level {level!r}: {error}") from None


def _brokers(harness: Harness) -> int:
    images = (node.metadata.image for node in harness.host.nodes())
    return max((sum(not broker.fenced for broker in image.brokers.values()) for image in images), default=0)


async def _create_when_brokers_have_come(harness: Harness, name: str, topic: SeedTopic) -> None:
    import trio

    while _brokers(harness) < topic.replication_factor:
        await trio.sleep(_LOOK_FOR_BROKERS_S)
    await _create(harness, name, topic)


async def _create(harness: Harness, name: str, topic: SeedTopic) -> None:
    from odradek.commands.state import Seed
    from odradek.testkit.control.registry import CommandFailed, perform

    try:
        await perform(topic.creation(name), harness)
    except CommandFailed as error:
        log.warning("KAFKA_CREATE_TOPICS: cannot create %r: %s", name, error)
    else:
        harness.saved.seeds.append(Seed(topics={name: topic}))

"""Applying a seed. It only adds what is missing, so that `serve --seed` can be run again on the same folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from odradek.broker.control.commands import CreateTopic
from odradek.broker.control.group_commands import Positions
from odradek.broker.control.groups import commit, committed_offsets, resolve
from odradek.broker.control.locating import indexes_of, leading_replica, topic_named
from odradek.broker.control.record_commands import DeleteTopic
from odradek.broker.control.registry import CommandFailed, performs
from odradek.broker.control.state_commands import ApplySeed, Seed, SeedTopic
from odradek.broker.control.topics import create_topic, delete_topic
from odradek.broker.control.waiting import patiently
from odradek.broker.control.writing import place, write
from odradek.broker.host import Host
from odradek.wire.errors import Refusal


@performs(ApplySeed)
async def apply_seed(command: ApplySeed, host: Host) -> None:
    await plant(command.seed, host)
    if command.on_reset:
        host.saved.seeds.append(command.seed)


async def plant(seed: Seed, host: Host) -> None:
    """If it fails, the topics that it made go again. Half filled, they would pass for seeded at the next start."""
    created: list[str] = []
    try:
        for name, topic in seed.topics.items():
            with _at(f"topics.{name}"):
                if name not in host.best_informed().view.image.topics:
                    await _create(name, topic, host)
                    created.append(name)
                if len(topic.records) > 0 and await patiently(host, partial(_was_never_written_to, host, name)):
                    count = len(topic_named(host, name).partitions)
                    await write(host, name, await place(topic.records, count, host, "records"))
        for group, positions in seed.offsets.items():
            with _at(f"offsets.{group}"):
                await patiently(host, partial(_commit_missing, host, group, positions))
    except CommandFailed:
        for name in created:
            with suppress(CommandFailed, Refusal):
                await delete_topic(DeleteTopic(name=name), host)
        raise


async def _create(name: str, topic: SeedTopic, host: Host) -> None:
    command = CreateTopic(
        name=name, partitions=topic.partitions, replication_factor=topic.replication_factor, config=topic.config
    )
    await create_topic(command, host)


async def _was_never_written_to(host: Host, name: str) -> bool:
    topic = topic_named(host, name)
    return not any(leading_replica(host, topic, index).log.end_offset for index in indexes_of(topic, None))


async def _commit_missing(host: Host, group: str, positions: Positions) -> None:
    known = await committed_offsets(host, group)
    wanted = resolve(host, positions)
    await commit(host, group, {key: wanted[key] for key in wanted if key[1] not in known.get(key[0], ())})


@contextmanager
def _at(field: str) -> Iterator[None]:
    try:
        yield
    except (CommandFailed, Refusal) as error:
        raise CommandFailed(f"the seed's {field[:300]!r}: {error}") from None

"""Applying a seed. It only adds what is missing, so that `serve --seed` can be run again on the same folder.

What is missing is decided once, and saved in `pending-seeds` before anything changes. The seed's batches carry a
producer id of their own. So after a crash the logs tell how far it came, even among the records of clients.
"""

import logging
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.host import Host
from odradek.broker.replication.partition import Partition
from odradek.broker.replication.record_reader import data_batches
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.topic import validate_topic_overrides
from odradek.commands.groups import Positions
from odradek.commands.records import DeleteTopic
from odradek.commands.state import ApplySeed, Seed, SeedTopic
from odradek.coordinator.controller.commands import SetConfigs
from odradek.coordinator.controller.image import TOPIC_RESOURCE
from odradek.coordinator.controller.topics import USE_DEFAULT
from odradek.coordinator.coordinators import OFFSETS_TOPIC, SHARE_STATE_TOPIC
from odradek.storage.flushing import flush_together
from odradek.testkit.control.completion import run_to_completion
from odradek.testkit.control.groups import commit, committed_offsets, resolve
from odradek.testkit.control.locating import indexes_of, leading_replica, topic_named
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.topics import create_topic, delete_topic
from odradek.testkit.control.waiting import after_failover
from odradek.testkit.control.writing import ByPartition, check, partition_records, write
from odradek.testkit.harness import Harness
from odradek.testkit.pending import BegunSeed, PendingSeeds
from odradek.wire.errors import Refusal
from odradek.wire.records.batch import NO_PRODUCER_ID

log = logging.getLogger("odradek.host")

_REPLICATION_TIMEOUT_S = 20
_RETENTION = ("retention.ms", "retention.bytes")
_FAILURES = (CommandFailed, Refusal, HostError, BadSetting)


class _Progress(NamedTuple):
    written: dict[int, int]  # by partition, how many of the seed's records
    has_other_records: bool


@performs(ApplySeed)
async def apply_seed(command: ApplySeed, harness: Harness) -> None:
    async def apply() -> None:
        await _finish_earlier_seeds(harness)
        await _apply(harness, await _find_missing(harness, command.seed), [])
        if command.on_reset:
            harness.saved.seeds.append(command.seed)

    await run_to_completion(harness, apply)


async def resume_seeds(harness: Harness) -> None:
    """At a start: finish the seeds that the last process died in. Raises HostError."""
    try:
        await run_to_completion(harness, partial(_finish_earlier_seeds, harness))
    except CommandFailed as error:
        raise HostError(str(error)) from None


async def _finish_earlier_seeds(harness: Harness) -> None:
    file = harness.saved.pending_seeds
    while pending := file.value:
        log.warning("Finishing a seed that was interrupted")
        try:
            await apply_pending_seeds(harness)
        except CommandFailed as error:
            if file.value and file.value.begun:
                remedy = (
                    f". To keep it half written, remove {file.path} and start again" * harness.host.env.disk.durable
                )
                raise CommandFailed(f"cannot finish an earlier seed: {error}{remedy}") from None
            log.warning("The seed that was interrupted has failed, and is given up: %s", error)
            if file.value is pending:
                await _move_on(harness, pending.waiting[1:])


async def apply_pending_seeds(harness: Harness) -> None:
    while pending := harness.saved.pending_seeds.value:
        if pending.begun:
            await _apply(harness, pending.begun, pending.waiting, is_resumed=True)
        else:
            await _apply(harness, await _find_missing(harness, pending.waiting[0]), pending.waiting[1:])


async def _find_missing(harness: Harness, seed: Seed) -> BegunSeed:
    host = harness.host
    if seed.schemas or any(topic.key_schema or topic.value_schema for topic in seed.topics.values()):
        from odradek.testkit.schemas.encoding import with_schemas_applied

        seed = await with_schemas_applied(harness, seed)
    topics: dict[str, SeedTopic] = {}
    new_topics = []
    producer_id = NO_PRODUCER_ID
    for name, topic in seed.topics.items():
        with _at(f"topics.{name}"):
            node = host.best_informed()
            if name not in node.metadata.image.topics:
                count = node.settings["num.partitions"] if topic.partitions == USE_DEFAULT else topic.partitions
                new_topics.append(name)
            elif len(topic.records) > 0 and await after_failover(partial(_was_never_written_to, host, name)):
                count = len(topic_named(host, name).partitions)
            else:
                continue
            topics[name] = replace(topic, partitions=count)
            if topic.records and producer_id == NO_PRODUCER_ID:
                producer_id = await node.transactions.producer_ids.take()
    return BegunSeed(seed=replace(seed, topics=topics), new_topics=new_topics, producer_id=producer_id)


async def _apply(harness: Harness, begun: BegunSeed, waiting: list[Seed], is_resumed: bool = False) -> None:
    """Apply a seed. One that fails stays pending if it may leave a topic half filled, which would pass for seeded."""
    if not is_resumed and (begun.seed.topics or begun.seed.offsets or begun.seed.share_offsets):
        await harness.saved.pending_seeds.save(PendingSeeds(begun=begun, waiting=waiting))
    may_have_written = is_resumed
    try:
        by_topic = await _prepare(harness, begun)
        may_have_written = True
        await _fill(harness.host, begun, by_topic)
    except CommandFailed:
        with harness.injector.paused():  # so that no client writes to a topic between the check of it and its deletion
            undone = [await _undo(harness, begun, name) for name in begun.seed.topics]
        if all(undone) or not may_have_written:
            await _move_on(harness, waiting)
        raise
    await _move_on(harness, waiting)


async def _move_on(harness: Harness, waiting: list[Seed]) -> None:
    file = harness.saved.pending_seeds
    await (file.save(PendingSeeds(waiting=waiting)) if waiting else file.clear())


async def _prepare(harness: Harness, begun: BegunSeed) -> dict[str, ByPartition]:
    """Make the missing topics, and check all that can be checked before a record is written."""
    host = harness.host
    by_topic: dict[str, ByPartition] = {}
    for name, topic in begun.seed.topics.items():
        with _at(f"topics.{name}"):
            if name not in host.best_informed().metadata.image.topics:
                await create_topic(topic.creation(name), harness)
            if topic.records:
                count = min(topic.partitions, len(await after_failover(partial(_leaders, host, name))))
                by_topic[name] = await partition_records(topic.records, count, host, "records", topic.partitioner)
                await check(host, name, by_topic[name])
    for section, group, positions in _group_positions(begun.seed):
        with _at(f"{section}.{group}"):
            await after_failover(partial(_check_positions, host, positions))
    return by_topic


async def _fill(host: Host, begun: BegunSeed, by_topic: dict[str, ByPartition]) -> None:
    """Write the records and offsets that are not there yet."""
    for name, records in by_topic.items():
        with _at(f"topics.{name}"):
            await _set_retention(host, name, begun.seed.topics[name])
            progress = await after_failover(partial(_progress, host, name, begun.producer_id))
            await write(host, name, records, begun.producer_id, progress.written)
            await after_failover(partial(_until_replicated, host, name, list(progress.written)))
    for section, group, positions in _group_positions(begun.seed):
        with _at(f"{section}.{group}"):
            await after_failover(partial(_commit_missing, host, group, positions, section == "share_offsets"))
    if host.env.disk.durable:
        with _at("topics"):
            await _flush(host, {*by_topic, OFFSETS_TOPIC, SHARE_STATE_TOPIC})


async def _flush(host: Host, topics: set[str]) -> None:
    """Sync these topics, or with `log.flush.acks.all=false` a power cut could lose a seed that counts as done."""
    for node in host.nodes():
        await flush_together([partition.log for partition in node.replicas.all() if partition.topic in topics])


async def _undo(harness: Harness, begun: BegunSeed, name: str) -> bool:
    """Delete the topic if the seed made it and no client wrote to it. False if it may be left half filled."""
    count = len(begun.seed.topics[name].records)
    try:
        if name not in harness.host.best_informed().metadata.image.topics:
            return True
        progress = await after_failover(partial(_progress, harness.host, name, begun.producer_id))
        if name in begun.new_topics and not progress.has_other_records:
            await delete_topic(DeleteTopic(name=name), harness)
            return True
    except _FAILURES:
        return count == 0
    return sum(progress.written.values()) in (0, count)


async def _set_retention(host: Host, name: str, topic: SeedTopic) -> None:
    """Replace the broker's default retention with the seed's, or with none. A topic's own setting stands."""
    node = host.best_informed()
    settings, own = node.context.topic_settings(name), node.metadata.image.topic_overrides(name)
    wanted = {
        setting: topic.config.get(setting, "-1")
        for setting in _RETENTION
        if setting not in own and (setting in topic.config or settings[setting] >= 0)
    }
    if wanted and "delete" in settings["cleanup.policy"]:
        validate_topic_overrides(wanted)
        await node.controller.submit(SetConfigs(TOPIC_RESOURCE, name, dict(wanted)))
        await host.settle()


async def _leaders(host: Host, name: str) -> list[Partition]:
    topic = topic_named(host, name)
    return [leading_replica(host, topic, index) for index in indexes_of(topic, None)]


async def _was_never_written_to(host: Host, name: str) -> bool:
    return not any(partition.log.end_offset for partition in await _leaders(host, name))


async def _progress(host: Host, name: str, producer_id: int) -> _Progress:
    """Count the seed's records in the batches, since a partition soon forgets a producer with old timestamps."""
    written: dict[int, int] = {}
    has_other_records = False
    for partition in await _leaders(host, name):
        start, end = partition.log.start_offset, partition.log.end_offset
        async with aclosing(data_batches(partition.log, start, end, committed=False)) as batches:
            async for header, _ in batches:
                if header.producer_id == producer_id != NO_PRODUCER_ID:
                    written[partition.index] = header.last_sequence + 1
                else:
                    has_other_records = True
    return _Progress(written, has_other_records)


async def _until_replicated(host: Host, name: str, indexes: list[int]) -> None:
    """Wait for the followers, since the last batch before a crash may be on its leader alone."""
    for index in indexes:
        partition = leading_replica(host, topic_named(host, name), index)
        await partition.replicated(partition.log.end_offset, partition.leader_epoch, _REPLICATION_TIMEOUT_S)


def _group_positions(seed: Seed) -> Iterator[tuple[str, str, Positions]]:
    for section, groups in (("offsets", seed.offsets), ("share_offsets", seed.share_offsets)):
        yield from ((section, group, positions) for group, positions in groups.items())


async def _check_positions(host: Host, positions: Positions) -> None:
    resolve(host, positions)


async def _commit_missing(host: Host, group: str, positions: Positions, share: bool) -> None:
    known = await committed_offsets(host, group)
    wanted = resolve(host, positions)
    await commit(host, group, {key: wanted[key] for key in wanted if key[1] not in known.get(key[0], ())}, share=share)


@contextmanager
def _at(field: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise CommandFailed(f"the seed's {field[:300]!r}: {error}") from None

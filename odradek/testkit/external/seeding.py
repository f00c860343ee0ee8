"""Seeds, and going back to them."""

from odradek.commands.cluster import CreateTopic
from odradek.commands.state import ApplySeed, Reset
from odradek.testkit.control.registry import CommandFailed, NeedsControl
from odradek.testkit.external.groups import commit, commits_of, resolve
from odradek.testkit.external.kafka import ExternalKafka, performs_outside
from odradek.testkit.external.records import bounds_of, write
from odradek.testkit.external.topics import create_topic


@performs_outside(ApplySeed)
async def apply_seed(command: ApplySeed, kafka: ExternalKafka) -> None:
    seed, ownership = command.seed, kafka.ownership
    if seed.schemas or any(topic.key_schema or topic.value_schema for topic in seed.topics.values()):
        raise NeedsControl("the schema registry")
    # Whatever is somebody else's is refused before anything is made.
    missing = [name for name in seed.topics if not await ownership.has_topic(name)]
    for group, positions in (seed.offsets | seed.share_offsets).items():
        await ownership.check_group(group, positions)
    for name, topic in seed.topics.items():
        if name in missing:
            config = ({"retention.ms": "-1"} if topic.records else {}) | topic.config
            counts = {"partitions": topic.partitions, "replication_factor": topic.replication_factor}
            await create_topic(CreateTopic(name=name, config=config, exist_ok=False, **counts), kafka)
        if topic.records and not any((await bounds_of(kafka, name, None)).ends.values()):
            await write(kafka, name, topic.records, topic.partitioner)
    for group, positions in (seed.offsets | seed.share_offsets).items():
        known, wanted = await commits_of(kafka, group), await resolve(kafka, positions)
        await commit(kafka, group, {tp: wanted[tp] for tp in wanted.keys() - known}, share=group in seed.share_offsets)
    if command.on_reset:
        kafka.seeds.append(seed)


@performs_outside(Reset)
async def reset(command: Reset, kafka: ExternalKafka) -> None:
    if left := await kafka.ownership.delete_all():
        raise CommandFailed(f"cannot go back to a new cluster. {'. '.join(left)}")
    for seed in kafka.seeds:
        await apply_seed(ApplySeed(seed=seed), kafka)

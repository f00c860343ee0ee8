"""Open transactions, those that hang, and aborting either.

A transaction hangs when a partition holds it open and no coordinator knows of it, so that no timeout ends it (KIP-664).
"""

from collections.abc import Iterable

from odradek.broker.coordination.partitioning import partition_of
from odradek.client.errors import check
from odradek.coordinator.controller.image import Topic
from odradek.coordinator.coordinators import TRANSACTIONS_TOPIC
from odradek.http.console.paging import PAGE_SIZE, Control, Json, Listing, Natural, key_of, page_of
from odradek.http.console.survey import Survey, Unavailable, by_cause, partitions_of
from odradek.http.site import Site
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_transactions import TransactionState
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.inspect_partitions import OpenTransaction
from odradek.wire.messages.inspect_transactions import InspectTransactionsRequest
from odradek.wire.messages.write_txn_markers import WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest

_INIT_PRODUCER_VERSION = 4

Place = tuple[str, int, int]
"""A topic, a partition, and the offset at which a transaction began there."""


class AbortOpen(Control, kw_only=True):
    transactional_id: str
    started: int
    """Tells it from the id's next transaction."""


class AbortHanging(Control, kw_only=True):
    topic: str
    partition: Natural
    first_offset: Natural


async def transactions(query: Listing, site: Site) -> Json:
    survey = Survey(site.host)
    before, unread = await _held_open(survey, partitions_of(survey.image.topics.values()))
    known, missing = await _coordinated(survey)
    hanging = {} if missing else await _hanging(survey, before, known.values())
    names, paging = page_of(
        query.matching(known), query.page, lambda name: key_of(known[name].transaction_start_time_ms, name)
    )
    return paging | {
        "rows": [known[name] for name in names],
        "missing": by_cause(missing),
        "unread_partitions": unread,
        "hanging_count": len(hanging),
        "hanging": [
            {"topic": name, "partition": index, "transaction": hanging[name, index, offset]}
            for name, index, offset in sorted(hanging)[:PAGE_SIZE]
        ],
    }


async def abort_open(change: AbortOpen, site: Site) -> None:
    """Abort as a new producer with the same id does, which also fences the old one."""
    survey, name = Survey(site.host), change.transactional_id
    topic = survey.topic(TRANSACTIONS_TOPIC)
    shard = partition_of(name, len(topic.partitions))
    known, missing = await _coordinated(survey, [shard])
    if missing:
        raise Unavailable(f"Its coordinator is not available: {missing[shard]}.")
    if name not in known or known[name].transaction_start_time_ms != change.started:
        raise Unavailable("That transaction has ended already.")
    request = InitProducerIdRequest(transactional_id=name, transaction_timeout_ms=known[name].transaction_timeout_ms)
    ending = [ErrorCode.CONCURRENT_TRANSACTIONS]  # the abort is decided, and its markers are on their way
    await survey.ask(topic.partitions[shard].leader, request, _INIT_PRODUCER_VERSION, ending)


async def abort_hanging(change: AbortHanging, site: Site) -> None:
    """Write the abort marker that no coordinator will. That would break a transaction that a coordinator knows."""
    survey = Survey(site.host)
    topic, place = survey.topic(change.topic), (change.topic, change.partition, change.first_offset)
    before, unread = await _held_open(survey, [one for one in partitions_of([topic]) if one[1] == change.partition])
    known, missing = await _coordinated(survey)
    if missing or unread:
        raise Unavailable("Nothing was aborted: without its leader and every coordinator, it is not known to hang.")
    if (held := (await _hanging(survey, before, known.values())).get(place)) is None:
        raise Unavailable("That transaction does not hang.")
    marker = WritableTxnMarker(
        producer_id=held.producer_id,
        producer_epoch=held.producer_epoch,
        transaction_result=False,
        coordinator_epoch=max(held.coordinator_epoch, 0),
        topics=[WritableTxnMarkerTopic(name=topic.name, partition_indexes=[change.partition])],
    )
    response = await survey.ask(topic.partitions[change.partition].leader, WriteTxnMarkersRequest(markers=[marker]), 1)
    check(response.markers[0].topics[0].partitions[0].error_code, f"{topic.name}-{change.partition}")


async def _coordinated(
    survey: Survey, shards: list[int] | None = None
) -> tuple[dict[str, TransactionState], dict[int, Unavailable]]:
    responses, missing = await survey.ask_coordinators(TRANSACTIONS_TOPIC, InspectTransactionsRequest(), shards)
    return {one.transactional_id: one for response in responses for one in response.transactions}, missing


async def _held_open(survey: Survey, partitions: list[tuple[Topic, int]]) -> tuple[dict[Place, OpenTransaction], int]:
    """The transactions that these partitions hold open, and the number of partitions that could not be asked."""
    logs = await survey.logs(partitions)
    read = {at: log for at, log in logs.items() if not isinstance(log, Unavailable)}
    held = {(*at, one.first_offset): one for at, log in read.items() for one in log.open_transactions}
    return held, len(logs) - len(read)


async def _hanging(
    survey: Survey, before: dict[Place, OpenTransaction], known: Iterable[TransactionState]
) -> dict[Place, OpenTransaction]:
    """Those that were open before the coordinators were asked, that none named, and that are still open."""
    named = {(one.producer_id, each.topic, at) for one in known for each in one.topics for at in each.partitions}
    suspects = [place for place, held in before.items() if (held.producer_id, *place[:2]) not in named]
    topics = survey.image.topics
    after, _ = await _held_open(survey, [(topics[name], index) for name, index, _ in suspects if name in topics])
    return {place: after[place] for place in suspects if place in after}

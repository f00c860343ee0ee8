"""Meant differences in Produce and transactions."""

from compat_tests.differential.explained.registry import explains, has_codes, only_kafka_has, repeats
from compat_tests.differential.script import HUNG_UP, NO_REPLY, nodes, values_of
from odradek.wire.errors import ErrorCode


@explains("Produce", "Of two batches for one partition in one Produce", diverges=True)
def two_batches_for_one_partition(found, _):
    topics = found.step.body["topic_data"]
    return repeats(
        [
            (topic.get("name"), topic.get("topic_id"), data["index"])
            for topic in topics
            for data in topic["partition_data"]
        ]
    )


@explains("EndTxn", "answers INVALID_TXN_STATE to an EndTxn v5 commit")
def commit_after_the_coordinator_aborted(found, _):
    return (
        found.step.version >= 5
        and found.step.body["committed"]
        and has_codes(found, "error_code", "INVALID_TXN_STATE", "PRODUCER_FENCED")
    )


@explains("EndTxn", "at the epoch before the current one for a retry")
def retry_across_protocols(found, steps):
    others = [
        step
        for step in steps
        if step.api == "EndTxn" and step.body["transactional_id"] == found.step.body["transactional_id"]
    ]
    is_fenced = (
        found.path == "error_code"
        and found.ours == ErrorCode.PRODUCER_FENCED
        and found.kafka in (0, ErrorCode.INVALID_TXN_STATE)
    )
    return found.step.version >= 5 and is_fenced and any(step.version < 5 for step in others)


@explains("Produce TxnOffsetCommit", "the code that belongs to another version")
def refusal_in_the_code_of_another_version(found, _):
    codes = ("TRANSACTION_ABORTABLE", "INVALID_TXN_STATE")
    knows_abortable = found.step.version >= (11 if found.step.api == "Produce" else 4)
    return has_codes(found, "error_code", *(codes[::-1] if knows_abortable else codes))


@explains("Produce", "A new producer's second batch is accepted when its first", diverges=True)
def second_batch_after_a_refused_first(found, steps):
    if not has_codes(found, "error_code", "NONE", "OUT_OF_ORDER_SEQUENCE_NUMBER"):
        return False

    def producers(step):
        sent = [
            data for data in nodes(step.body) if "records" in data and data.get("index") == found.ours_around["index"]
        ]
        return [producer[0] for producer in values_of(sent, "producer")]

    changes = [at for at, step in enumerate(steps) if step.api in ("CreateTopics", "CreatePartitions")]
    return any(
        set(producers(step)) & set(producers(found.step)) for step in steps[: changes[-1]] if step.api == "Produce"
    )


@explains("Produce", "Remembers the lowest sequence of a transactional batch", diverges=True)
def sequence_of_a_refused_batch(found, steps):
    writes = [step for step in steps[:-1] if step.api == "Produce" and step.body.get("transactional_id")]
    is_transactional = found.step.body.get("transactional_id") and writes
    return bool(is_transactional) and has_codes(found, "error_code", "OUT_OF_ORDER_SEQUENCE_NUMBER", "NONE")


def _batches(step):
    """Each batch of a Produce that has a producer: its topic's letters and index, and its id, epoch and sequence."""
    return [
        (((topic.get("name") or topic.get("topic_id", ""))[1:], data["index"]), producer)
        for topic in step.body.get("topic_data", ())
        for data in topic["partition_data"]
        for producer in values_of(data, "producer")
    ]


def _earlier_writes(found, steps, transactional_id):
    writes = [step for step in steps if step.api == "Produce" and step.number < found.step.number]
    return [step for step in writes if transactional_id and step.body.get("transactional_id") == transactional_id]


@explains("Produce", "Remembers the lowest sequence of a transactional batch", diverges=True)
def sequence_of_a_refused_batch_without_acks(found, steps):
    writes = _earlier_writes(found, steps, found.step.body.get("transactional_id"))
    return (found.kafka, found.ours) == (HUNG_UP, NO_REPLY) and any(
        place == earlier_place and producer[:2] == earlier[:2] and earlier[2] < producer[2]
        for place, producer in _batches(found.step)
        for step in writes[-1:]
        for earlier_place, earlier in _batches(step)
    )


@explains("Produce", "any first sequence in Produce v12", diverges=True)
def first_sequence_after_an_older_version(found, steps):
    if found.step.version < 12 or not has_codes(found, "error_code", "NONE", "OUT_OF_ORDER_SEQUENCE_NUMBER"):
        return False
    writes = _earlier_writes(found, steps, found.step.body.get("transactional_id"))
    tried = {(place, producer[0]) for step in writes if step.version < 12 for place, producer in _batches(step)}
    return any(
        (place, producer[0]) in tried and place[1] == found.ours_around["index"] and producer[2] != 0
        for place, producer in _batches(found.step)
    )


@explains("Produce", "before it looks at `acks`", diverges=True)
def transaction_is_checked_before_acks(found, _):
    of_the_coordinator = (
        *(ErrorCode.INVALID_PRODUCER_EPOCH, ErrorCode.INVALID_TXN_STATE),
        *(ErrorCode.INVALID_PRODUCER_ID_MAPPING, ErrorCode.TRANSACTION_ABORTABLE),
    )
    is_about_acks = found.path.endswith("error_code") and found.ours == ErrorCode.INVALID_REQUIRED_ACKS
    return is_about_acks and found.kafka in of_the_coordinator


@explains("InitProducerId DescribeTransactions", "before it looks at `acks`", diverges=True)
def transaction_begun_by_a_write_with_bad_acks(found, steps):
    if found.path == "producer_epoch" and found.kafka == found.ours + 1:  # Kafka had a transaction to abort
        transactional_id = found.step.body.get("transactional_id")
    elif found.path.endswith("transaction_state") and found.kafka == "Ongoing":
        transactional_id = found.kafka_around["transactional_id"]
    else:
        return False
    latest = _earlier_writes(found, steps, transactional_id)[-1:]
    return any(step.version >= 12 and step.body["acks"] not in (-1, 0, 1) for step in latest)


@explains("Produce", "A damaged transactional batch")
def damaged_batch_without_a_transactional_id(found, _):
    return found.step.body.get("transactional_id") is None and has_codes(
        found, "error_code", "TRANSACTIONAL_ID_AUTHORIZATION_FAILED", "INVALID_RECORD"
    )


@explains("AddPartitionsToTxn", "mirror a request that repeats")
def partitions_are_answered_once(found, _):
    if only_kafka_has(found, "results_by_partition"):
        return found.kafka in found.ours_around["results_by_partition"]
    is_topic = only_kafka_has(found, ("results_by_topic_v3_and_below", "topic_results"))
    return is_topic and not found.kafka["results_by_partition"]


@explains("AddPartitionsToTxn", "Never answers an AddPartitionsToTxn")
def no_transactions(found, _):
    return found.kafka == NO_REPLY and found.step.body.get("transactions") == []


@explains("WriteTxnMarkers", "a WriteTxnMarkers that names a partition twice", diverges=True)
def marker_for_one_partition_twice(found, _):
    return found.kafka == NO_REPLY and any(
        repeats([(topic["name"], index) for topic in marker["topics"] for index in topic["partition_indexes"]])
        for marker in found.step.body["markers"]
    )

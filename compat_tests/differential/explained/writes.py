"""Meant differences in Produce and transactions."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.registry import codecs_set, explains, has_codes, repeats
from compat_tests.differential.script import (
    HUNG_UP,
    NEVER_ENDS,
    NO_REPLY,
    UNKNOWN_ID,
    nodes,
    partitions_written,
    topic_of,
    values_of,
)
from odradek.wire.errors import ErrorCode


@explains("Produce", "Of two batches for one partition in one Produce", diverges=True)
def two_batches_for_one_partition(found, _):
    """Only the results for that partition may differ."""
    if not found.path.startswith("responses.partition_responses") or found.ours == ABSENT:
        return False
    _, topic, result, *_ = (*found.ours_within, found.ours)
    names = [name for name, index in partitions_written(found.step.body) if index == result["index"]]
    return repeats(names) if topic.get("topic_id") == UNKNOWN_ID else names.count(topic_of(topic)) > 1


@explains("Produce", "After a late copy of a written batch", diverges=True)
def batch_after_one_that_was_not_written(found, steps):
    batches = _batches(found.step)
    if found.path.endswith("error_code") and found.kafka == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER:
        if found.ours not in (ErrorCode.NONE, ErrorCode.INVALID_TXN_STATE):  # the check that follows the sequence's
            return False
        partition = (topic_of(found.ours_within[1]), found.ours_around["index"])
        batches = {partition: batches[partition]} if partition in batches else {}
    elif (found.kafka, found.ours) != (HUNG_UP, NO_REPLY):
        return False
    earlier = [step for step in steps if step.api == "Produce" and step is not found.step]
    return any(
        sequence < batch["producer"][2]
        for partition, batch in batches.items()
        for sequence in _tried_in_vain(earlier, steps.ours, partition, batch["producer"][0])
    )


def _batches(step):
    return {
        (topic_of(topic), data["index"]): data["records"]
        for topic in step.body["topic_data"]
        for data in topic["partition_data"]
        if "producer" in data["records"]
    }


def _tried_in_vain(produces, answers, partition, producer_id):
    """The sequences of a producer's transactional batches since the last that is known to have been written."""
    sequences, offsets, unanswered = [], set(), []
    for step in produces:
        batch = _batches(step).get(partition)
        if not batch or batch["producer"][0] != producer_id:
            continue
        written = {
            result["base_offset"]
            for topic in nodes(answers[step.number])
            for result in topic.get("partition_responses", ())
            if (topic_of(topic), result["index"]) == partition and not result["error_code"]
        } - offsets
        offsets |= written
        if batch["producer"] in unanswered:  # with acks=0, so its offset may only seem new
            written = set()
        if not step.body["acks"]:
            unanswered.append(batch["producer"])
        if batch.get("transactional") or batch.get("flaw") == "transactional":
            sequences = [] if written else [*sequences, batch["producer"][2]]
    return sequences


@explains("Produce", "a producer id but epoch -1", diverges=True)
def recompressed_batch_without_an_epoch(found, steps):
    def is_incomplete(batch):
        return batch["producer"][1] == -1 if "producer" in batch else batch.get("flaw") == "transactional"

    partitions = [
        (topic_of(topic), data["index"])
        for topic in found.step.body["topic_data"]
        for data in topic["partition_data"]
        if is_incomplete(data["records"]) and set(codecs_set(steps, topic_of(topic))) - {"producer"}
    ]
    if found.path.endswith("error_code") and found.kafka == ErrorCode.UNKNOWN_SERVER_ERROR:
        return (topic_of(found.ours_within[1]), found.ours_around["index"]) in partitions
    return bool(partitions) and (found.kafka, found.ours) == (HUNG_UP, NO_REPLY)


@explains("EndTxn InitProducerId", "leaves its transaction half ended", diverges=True)
def marker_refused_for_its_epoch(found, steps):
    """The partition has the producer's epoch from a forged marker, or from a batch outside any transaction."""
    if found.kafka != NEVER_ENDS:
        return False
    producer_id = found.step.body.get("producer_id") or found.ours["producer_id"]
    forgers = [each["producer_id"] for step in steps for each in step.body.get("markers", ())]
    forgers += [
        batch["producer"][0]
        for step in steps
        for batch in nodes(step.body)
        if "producer" in batch and not batch.get("transactional")
    ]
    return producer_id in forgers


@explains("EndTxn", "answers INVALID_TXN_STATE to an EndTxn v5 commit")
def commit_after_the_coordinator_aborted(found, steps):
    """No transaction of a script times out, so it takes another InitProducerId than the first."""
    body = found.step.body
    inits = [step for step in steps if step.api == "InitProducerId"]
    was_taken_over = values_of([step.body for step in inits], "transactional_id").count(body["transactional_id"]) > 1
    is_commit = found.step.version >= 5 and body["committed"]
    return is_commit and was_taken_over and has_codes(found, "error_code", "INVALID_TXN_STATE", "PRODUCER_FENCED")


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


@explains("AddPartitionsToTxn", "Never answers an AddPartitionsToTxn")
def no_transactions(found, _):
    return found.kafka == NO_REPLY and found.step.body.get("transactions") == []


@explains("WriteTxnMarkers", "a WriteTxnMarkers that names a partition twice", diverges=True)
def marker_for_one_partition_twice(found, _):
    return found.kafka == NO_REPLY and any(
        repeats([(topic["name"], index) for topic in marker["topics"] for index in topic["partition_indexes"]])
        for marker in found.step.body["markers"]
    )

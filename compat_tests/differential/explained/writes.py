"""Meant differences in Produce and transactions."""

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.fields import (
    NUMBER,
    STRUCTURE,
    WHOLE_ANSWER,
    either_way,
    field,
    having,
)
from compat_tests.differential.explained.registry import After, codecs_set, explains, repeats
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

_RESULT = "responses.partition_responses"
_PRODUCER_IS_REFUSED = (
    ErrorCode.INVALID_PRODUCER_EPOCH,
    ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
    ErrorCode.INVALID_TXN_STATE,
    ErrorCode.INVALID_RECORD,
)
_OF_A_BATCH = {
    ErrorCode.NONE,
    *_PRODUCER_IS_REFUSED,
    ErrorCode.CORRUPT_MESSAGE,
    ErrorCode.MESSAGE_TOO_LARGE,
    ErrorCode.INVALID_TIMESTAMP,
}
_UNANSWERED_REFUSAL = field("Produce", WHOLE_ANSWER, kafka=HUNG_UP, ours=NO_REPLY)  # with acks=0


@explains(
    "Of two batches for one partition in one Produce",
    field("Produce", _RESULT, kafka=ABSENT, ours=STRUCTURE),
    field("Produce", f"{_RESULT}.error_code", kafka=_OF_A_BATCH, ours=_OF_A_BATCH),
    field("Produce", f"{_RESULT}.base_offset", kafka=NUMBER, ours=NUMBER),
    after=After.END,
)
def two_batches_for_one_partition(found, _):
    """Only the results for that partition may differ."""
    _, topic, result, *_ = (*found.ours_within, found.ours)
    names = [name for name, index in partitions_written(found.step.body) if index == result["index"]]
    return repeats(names) if topic.get("topic_id") == UNKNOWN_ID else names.count(topic_of(topic)) > 1


@explains(
    "After a late copy of a written batch",
    field(
        "Produce",
        f"{_RESULT}.error_code",
        kafka=ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
        ours={ErrorCode.NONE, ErrorCode.INVALID_TXN_STATE},
    ),
    _UNANSWERED_REFUSAL,
    after=After.END,
)
def batch_after_one_that_was_not_written(found, steps):
    batches = _batches(found.step)
    if found.path:
        partition = (topic_of(found.ours_within[1]), found.ours_around["index"])
        batches = {partition: batches[partition]} if partition in batches else {}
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


@explains(
    "a producer id but epoch -1",
    field(
        "Produce",
        f"{_RESULT}.error_code",
        kafka=ErrorCode.UNKNOWN_SERVER_ERROR,
        ours={ErrorCode.NONE, *_PRODUCER_IS_REFUSED},
    ),
    _UNANSWERED_REFUSAL,
    after=After.END,
)
def recompressed_batch_without_an_epoch(found, steps):
    def is_incomplete(batch):
        return batch["producer"][1] == -1 if "producer" in batch else batch.get("flaw") == "transactional"

    partitions = [
        (topic_of(topic), data["index"])
        for topic in found.step.body["topic_data"]
        for data in topic["partition_data"]
        if is_incomplete(data["records"]) and set(codecs_set(steps, topic_of(topic))) - {"producer"}
    ]
    if found.path:
        return (topic_of(found.ours_within[1]), found.ours_around["index"]) in partitions
    return bool(partitions)


@explains(
    "leaves its transaction half ended",
    field("EndTxn InitProducerId", WHOLE_ANSWER, kafka=NEVER_ENDS, ours=STRUCTURE),
    after=After.END,
)
def marker_refused_for_its_epoch(found, steps):
    """The partition has the producer's epoch from a forged marker, or from a batch outside any transaction."""
    producer_id = found.step.body.get("producer_id") or found.ours["producer_id"]
    forgers = [each["producer_id"] for step in steps for each in step.body.get("markers", ())]
    forgers += [
        batch["producer"][0]
        for step in steps
        for batch in nodes(step.body)
        if "producer" in batch and not batch.get("transactional")
    ]
    return producer_id in forgers


@explains(
    "answers INVALID_TXN_STATE to an EndTxn v5 commit",
    field("EndTxn", "error_code", kafka=ErrorCode.INVALID_TXN_STATE, ours=ErrorCode.PRODUCER_FENCED),
)
def commit_after_the_coordinator_aborted(found, steps):
    """No transaction of a script times out, so it takes another InitProducerId than the first."""
    body = found.step.body
    inits = [step for step in steps if step.api == "InitProducerId"]
    was_taken_over = values_of([step.body for step in inits], "transactional_id").count(body["transactional_id"]) > 1
    is_commit = found.step.version >= 5 and body["committed"]
    return is_commit and was_taken_over


@explains(
    "at the epoch before the current one for a retry",
    field("EndTxn", "error_code", kafka={ErrorCode.NONE, ErrorCode.INVALID_TXN_STATE}, ours=ErrorCode.PRODUCER_FENCED),
)
def retry_across_protocols(found, steps):
    others = [
        step
        for step in steps
        if step.api == "EndTxn" and step.body["transactional_id"] == found.step.body["transactional_id"]
    ]
    return found.step.version >= 5 and any(step.version < 5 for step in others)


@explains(
    "the code that belongs to another version",
    either_way("Produce", f"{_RESULT}.error_code", ErrorCode.TRANSACTION_ABORTABLE, ErrorCode.INVALID_TXN_STATE),
    either_way(
        "TxnOffsetCommit", "topics.partitions.error_code", ErrorCode.TRANSACTION_ABORTABLE, ErrorCode.INVALID_TXN_STATE
    ),
)
def refusal_in_the_code_of_another_version(found, _):
    knows_abortable = found.step.version >= (11 if found.step.api == "Produce" else 4)
    return knows_abortable == (found.ours == ErrorCode.TRANSACTION_ABORTABLE)


@explains(
    "A new producer's second batch is accepted when its first",
    field("Produce", f"{_RESULT}.error_code", kafka=ErrorCode.NONE, ours=ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER),
    after=After.END,
)
def second_batch_after_a_refused_first(found, steps):
    def producers(step):
        sent = [
            data for data in nodes(step.body) if "records" in data and data.get("index") == found.ours_around["index"]
        ]
        return [producer[0] for producer in values_of(sent, "producer")]

    changes = [at for at, step in enumerate(steps) if step.api in ("CreateTopics", "CreatePartitions")]
    return any(
        set(producers(step)) & set(producers(found.step)) for step in steps[: changes[-1]] if step.api == "Produce"
    )


@explains(
    "Never answers an AddPartitionsToTxn",
    field("AddPartitionsToTxn", WHOLE_ANSWER, kafka=NO_REPLY, ours=having(results_by_transaction=[])),
)
def no_transactions(found, _):
    return found.step.body.get("transactions") == []


@explains(
    "a WriteTxnMarkers that names a partition twice",
    field("WriteTxnMarkers", WHOLE_ANSWER, kafka=NO_REPLY, ours=STRUCTURE),
    after=After.END,
)
def marker_for_one_partition_twice(found, _):
    return any(
        repeats([(topic["name"], index) for topic in marker["topics"] for index in topic["partition_indexes"]])
        for marker in found.step.body["markers"]
    )

"""Meant differences in Produce and transactions."""

from itertools import takewhile

from compat_tests.differential.compare import ABSENT
from compat_tests.differential.explained.fields import (
    NUMBER,
    STRUCTURE,
    WHOLE_ANSWER,
    either_way,
    field,
    having,
)
from compat_tests.differential.explained.group_history import error_of
from compat_tests.differential.explained.registry import After, explains, repeats
from compat_tests.differential.script import (
    HUNG_UP,
    NEVER_ENDS,
    NO_REPLY,
    TIMED_OUT,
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
_FENCED = (ErrorCode.PRODUCER_FENCED, ErrorCode.INVALID_PRODUCER_EPOCH)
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
    """No transaction of a script times out, so it takes another InitProducerId than the first.

    One with a stale epoch can abort the transaction and then be fenced itself, so that nobody is told the new epoch.
    """
    body = found.step.body
    inits = [
        error_of(steps.ours[step.number])
        for step in steps
        if step.api == "InitProducerId" and step.body["transactional_id"] == body["transactional_id"]
    ]
    since_granted = takewhile(bool, reversed(inits))
    is_stale = _epochs_behind(found, steps) > 0 or any(code in _FENCED for code in since_granted)
    return found.step.version >= 5 and body["committed"] and len(inits) > 1 and is_stale


def _granted(found, steps, *apis):
    """The earlier requests for the same transactional id that Odradek took, each with its answer."""
    return [
        (step, steps.ours[step.number])
        for step in steps
        if step.api in apis
        and step.body["transactional_id"] == found.step.body["transactional_id"]
        and error_of(steps.ours[step.number]) == ErrorCode.NONE
    ]


def _epochs_behind(found, steps):
    given = values_of([answer for _, answer in _granted(found, steps, "InitProducerId", "EndTxn")], "producer_epoch")
    return max(given, default=-1) - found.step.body["producer_epoch"]


@explains(
    "at the epoch before the current one for a retry",
    field("EndTxn", "error_code", kafka={ErrorCode.NONE, ErrorCode.INVALID_TXN_STATE}, ours=ErrorCode.PRODUCER_FENCED),
)
def retry_across_protocols(found, steps):
    has_ended_one = any(step.version < 5 for step, _ in _granted(found, steps, "EndTxn"))
    return found.step.version >= 5 and has_ended_one and _epochs_behind(found, steps) == 1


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
    """The first was for a partition that did not exist yet. With acks=0 its refusal is a hang-up."""
    partition = (topic_of(found.ours_within[1]), found.ours_around["index"])

    def producer_of(step):
        return _batches(step).get(partition, {"producer": [None]})["producer"][0]

    def was_refused(answer):
        return answer == HUNG_UP or ErrorCode.UNKNOWN_TOPIC_OR_PARTITION in values_of(answer, "error_code")

    return producer_of(found.step) and any(
        step.api == "Produce" and producer_of(step) == producer_of(found.step) and was_refused(steps.ours[step.number])
        for step in steps[:-1]
    )


@explains(
    "Never answers an AddPartitionsToTxn",
    field("AddPartitionsToTxn", WHOLE_ANSWER, kafka=TIMED_OUT, ours=having(results_by_transaction=[])),
)
def no_transactions(found, _):
    return found.step.body.get("transactions") == []


@explains(
    "a WriteTxnMarkers that names a partition twice",
    field("WriteTxnMarkers", WHOLE_ANSWER, kafka=TIMED_OUT, ours=STRUCTURE),
    after=After.END,
)
def marker_for_one_partition_twice(found, _):
    return any(
        repeats([(topic["name"], index) for topic in marker["topics"] for index in topic["partition_indexes"]])
        for marker in found.step.body["markers"]
    )


@explains(
    "a transactional id that is named twice",
    field(
        "AddPartitionsToTxn",
        "results_by_transaction.topic_results.results_by_partition.partition_error_code",
        kafka=ErrorCode.CONCURRENT_TRANSACTIONS,
        ours={ErrorCode.NONE, ErrorCode.TRANSACTION_ABORTABLE},
    ),
    after=After.END,
)
def one_transaction_twice(found, _):
    return values_of(found.step.body, "transactional_id").count(found.ours_within[1]["transactional_id"]) > 1

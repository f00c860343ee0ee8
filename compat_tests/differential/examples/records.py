"""Examples for `explained/reads.py` and `explained/writes.py`."""

from compat_tests.differential.examples.made_up import example
from compat_tests.differential.script import NEVER_ENDS, TIMED_OUT
from odradek.wire.errors import ErrorCode

_FAILS = ErrorCode.UNKNOWN_SERVER_ERROR
_OUT_OF_ORDER = ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER


def _offset_after_a_cut(script, body, kafka, ours):
    """The log starts at 3."""
    beside = ({}, {"name": "@a"}, {"partition_index": 0})
    script.differ("DeleteRecords", {}, "topics.partitions.low_watermark", 3, 3, *beside)
    script.differ("ListOffsets", body, "topics.partitions.offset", kafka, ours, *beside)


@example({"timestamp": -2}, {"kafka": 3}, {"ours": 2})
def greatest_timestamp_of_a_deleted_record(script, timestamp=-3, kafka=1, ours=5):
    _offset_after_a_cut(script, {"timestamp": timestamp}, kafka, ours)


@example({"isolation_level": 0}, {"ours": 4})
def latest_committed_offset_below_the_start(script, isolation_level=1, ours=3):
    _offset_after_a_cut(script, {"timestamp": -1, "isolation_level": isolation_level}, 0, ours)


@example({"kafka": 4}, {"ours": 4})
def stable_offset_below_the_start(script, kafka=1, ours=3):
    where = {"partition_index": 0}
    script.differ("DeleteRecords", {}, "topics.partitions.low_watermark", 3, 3, {}, {"name": "@a"}, where)
    script.differ("Fetch", {}, "responses.partitions.last_stable_offset", kafka, ours, {}, {"topic": "@a"}, where)


@example({"first_offset": 4})
def aborted_transactions_beyond_the_records(script, first_offset=5):
    kafka, batches = [{"first_offset": first_offset}], {"records": [{"offsets": (0, 4)}]}
    script.differ("Fetch", {}, "responses.partitions.aborted_transactions", kafka, [], {}, {}, batches)


@example({"topic_id": "#a"})
def topic_id_of_zeros(script, topic_id=""):
    script.differ("Fetch", {"topic_id": topic_id}, "error_code", _FAILS, 0)


@example({"version": 12}, {"epoch": -1}, {"session": "s9"})
def diverging_epoch_in_an_older_version(script, version=11, epoch=0, session="s1"):
    script.play("Fetch", {"last_fetched_epoch": epoch}, version=12)
    script.differ("Fetch", {"session_id": session}, "error_code", ErrorCode.UNSUPPORTED_VERSION, 0, version=version)


def _compress(script, codec):
    script.play("CreateTopics", {"name": "@a", "configs": [{"name": "compression.type", "value": codec}]})


@example({"codec": "producer"}, {"ours": 200})
def size_of_recompressed_batches(script, codec="gzip", ours=104):
    _compress(script, codec)
    script.differ("DescribeLogDirs", {}, "results.topics.partitions.partition_size", 100, ours, {}, {}, {"name": "@a"})


def _produce(script, batch, kafka, ours, version=9):
    body = {"acks": -1, "topic_data": [{"name": "@a", "partition_data": [{"index": 0, "records": batch}]}]}
    beside = ({}, {"name": "@a"}, {"index": 0, "base_offset": len(script.steps)})
    script.differ("Produce", body, "responses.partition_responses.error_code", kafka, ours, *beside, version=version)


@example({"indexes": (0, 1, 1)})
def two_batches_for_one_partition(script, indexes=(0, 0, 1)):
    body = {"topic_data": [{"name": "@a", "partition_data": [{"index": index} for index in indexes]}]}
    script.differ("Produce", body, "responses.partition_responses.base_offset", 0, 1, {}, {"name": "@a"}, {"index": 0})


@example({"first": ErrorCode.NONE}, {"producer": "p2"}, {"sequence": 0})
def batch_after_one_that_was_not_written(script, first=ErrorCode.INVALID_PRODUCER_EPOCH, producer="p1", sequence=1):
    _produce(script, {"producer": ("p1", 0, 0), "transactional": True}, first, first)
    _produce(script, {"producer": (producer, 0, sequence), "transactional": True}, _OUT_OF_ORDER, 0)


@example({"forged": "p2"})
def marker_refused_for_its_epoch(script, forged="p1"):
    script.play("WriteTxnMarkers", {"markers": [{"producer_id": forged}]})
    script.play("EndTxn", {"producer_id": "p1"}, kafka=NEVER_ENDS)


def _end(script, kafka, version, epoch, committed=True):
    body = {"transactional_id": "@x", "producer_epoch": epoch, "committed": committed}
    script.differ("EndTxn", body, "error_code", kafka, ErrorCode.PRODUCER_FENCED, version=version)


@example({"inits": 1}, {"version": 4}, {"committed": False}, {"epoch": 1})
def commit_after_the_coordinator_aborted(script, inits=2, version=5, epoch=0, committed=True):
    for given in range(inits):
        script.play("InitProducerId", {"transactional_id": "@x"}, {"producer_epoch": given})
    _end(script, ErrorCode.INVALID_TXN_STATE, version, epoch, committed)


@example({"first": 5}, {"second": 4}, {"epoch": 0}, {"epoch": 2}, {"code": ErrorCode.INVALID_TXN_STATE})
def retry_across_protocols(script, first=4, second=5, epoch=1, code=ErrorCode.NONE):
    script.play("InitProducerId", {"transactional_id": "@x"}, {"producer_epoch": 2})
    script.play("EndTxn", {"transactional_id": "@x"}, {"error_code": code}, version=first)
    _end(script, ErrorCode.NONE, second, epoch)


@example({"version": 11})
def refusal_in_the_code_of_another_version(script, version=10):
    _produce(script, {}, ErrorCode.TRANSACTION_ABORTABLE, ErrorCode.INVALID_TXN_STATE, version)


@example({"producer": "p2"}, {"first": ErrorCode.NONE})
def second_batch_after_a_refused_first(script, producer="p1", first=ErrorCode.UNKNOWN_TOPIC_OR_PARTITION):
    _produce(script, {"producer": ("p1", 0, 0)}, first, first)
    script.play("CreateTopics", {})
    _produce(script, {"producer": (producer, 0, 1)}, 0, _OUT_OF_ORDER)


@example({"transactions": [{}]})
def no_transactions(script, transactions=()):
    script.play("AddPartitionsToTxn", {"transactions": list(transactions)}, {"results_by_transaction": []}, TIMED_OUT)


@example({"indexes": [0, 1]})
def marker_for_one_partition_twice(script, indexes=(0, 0)):
    markers = [{"topics": [{"name": "@a", "partition_indexes": indexes}]}]
    script.play("WriteTxnMarkers", {"markers": markers}, kafka=TIMED_OUT)


@example({"names": ["@x", "@y", "@y"]})
def one_transaction_twice(script, names=("@x", "@x")):
    body = {"transactions": [{"transactional_id": name} for name in names]}
    path = "results_by_transaction.topic_results.results_by_partition.partition_error_code"
    script.differ(
        "AddPartitionsToTxn", body, path, ErrorCode.CONCURRENT_TRANSACTIONS, 0, {}, {"transactional_id": "@x"}
    )

"""The transaction APIs, request by request, on one broker."""

import copy
from itertools import count

import pytest

import odradek
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.delete_topics import DeleteTopicsRequest
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.list_transactions import ListTransactionsRequest
from odradek.wire.messages.write_txn_markers import WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest
from tests.support.raw_transactions import OLDER, VERSION_2, RawTransactions
from tests.support.waiting import wait_until

OK, FENCED, INVALID = ErrorCode.NONE, ErrorCode.PRODUCER_FENCED, ErrorCode.INVALID_TXN_STATE
both_protocols = pytest.mark.parametrize("protocol", [OLDER, VERSION_2])
_names = count()


@pytest.fixture(scope="module")
def cluster():
    with odradek.Cluster() as shared:
        yield shared


@pytest.fixture
def topic(cluster):
    name = f"topic-{next(_names)}"
    cluster.create_topic(name, partitions=2)
    return name


@pytest.fixture
def start(cluster):
    def start(protocol=VERSION_2, timeout_ms=60_000, name=None):
        producer = RawTransactions(cluster.bootstrap_servers, name or f"tx-{next(_names)}", protocol)
        assert producer.init(timeout_ms) == OK
        return producer

    return start


@pytest.mark.parametrize("version", FindCoordinatorRequest.api.versions)
def test_the_first_search_already_finds_a_coordinator(cluster, raw, version):
    response = raw.request(FindCoordinatorRequest(key="a", coordinator_keys=["a", "b"], key_type=1), version)
    for found in response.coordinators if version >= 4 else [response]:
        assert (found.error_code, found.node_id, f"{found.host}:{found.port}") == (OK, 1, cluster.bootstrap_servers)
    assert [found.key for found in response.coordinators] == (["a", "b"] if version >= 4 else [])


def test_an_unknown_kind_of_coordinator_is_refused(raw):
    [found] = raw.request(FindCoordinatorRequest(coordinator_keys=["a"], key_type=7)).coordinators
    assert (found.error_code, found.node_id, found.port) == (ErrorCode.INVALID_REQUEST, -1, -1)


def test_idempotent_producers_get_distinct_ids_past_the_end_of_a_block(raw):
    answers = [raw.request(InitProducerIdRequest(transactional_id=None), n % 6) for n in range(1010)]
    assert {(answer.error_code, answer.producer_epoch) for answer in answers} == {(OK, 0)}
    assert len({answer.producer_id for answer in answers}) == len(answers)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"transactional_id": ""}, ErrorCode.INVALID_REQUEST),
        ({"transactional_id": None, "producer_id": 5}, ErrorCode.INVALID_REQUEST),
        ({"transactional_id": "a", "transaction_timeout_ms": 0}, ErrorCode.INVALID_TRANSACTION_TIMEOUT),
        ({"transactional_id": "a", "transaction_timeout_ms": 900_001}, ErrorCode.INVALID_TRANSACTION_TIMEOUT),
    ],
)
def test_a_bad_init_is_refused(raw, fields, code):
    response = raw.request(InitProducerIdRequest(**fields))
    assert (response.error_code, response.producer_id, response.producer_epoch) == (code, -1, -1)


@both_protocols
def test_readers_see_records_and_offsets_only_of_what_committed(start, topic, protocol):
    producer = start(protocol)
    for offset, commit in [(1, True), (2, False)]:
        for partition in (0, 1):
            producer.write(topic, b"%d" % offset, partition)
        if protocol == OLDER:
            assert producer.add_offsets(topic) == OK
        assert producer.commit_offset(topic, topic, offset) == OK
        assert producer.stable_offset(topic, topic) == ErrorCode.UNSTABLE_OFFSET_COMMIT
        assert producer.fetch(topic).last_stable_offset == 2 * (offset - 1)
        assert producer.end(commit) == OK
        producer.wait_for("CompleteCommit", "CompleteAbort")
        assert producer.read_committed(topic, 0) == producer.read_committed(topic, 1) == [b"1"]
        assert producer.stable_offset(topic, topic) == 1
    assert producer.epoch == (2 if protocol == VERSION_2 else 0)


# As Kafka 4.4 answers: commit and abort at the current epoch, then at the epoch before.
@pytest.mark.parametrize(
    ("protocol", "state", "answers"),
    [
        (OLDER, "Empty", [INVALID, INVALID, FENCED, FENCED]),
        (OLDER, "Ongoing", [OK, OK, FENCED, FENCED]),
        (OLDER, "CompleteCommit", [OK, INVALID, FENCED, FENCED]),
        (OLDER, "CompleteAbort", [INVALID, OK, FENCED, FENCED]),
        (VERSION_2, "Empty", [INVALID, OK, FENCED, FENCED]),
        (VERSION_2, "Ongoing", [OK, OK, FENCED, FENCED]),
        (VERSION_2, "CompleteCommit", [INVALID, OK, OK, INVALID]),
        (VERSION_2, "CompleteAbort", [INVALID, OK, INVALID, OK]),
    ],
)
def test_what_end_txn_answers_in_each_state(start, topic, protocol, state, answers):
    def answer(commit, epochs_back):
        producer = start(protocol)
        producer.init()
        if state != "Empty":
            producer.write(topic, b"x")
        if state.startswith("Complete"):
            producer.end(state == "CompleteCommit")
        producer.wait_for(state)
        producer.epoch -= epochs_back
        return producer.end(commit)

    assert [answer(commit, epochs_back) for epochs_back in (0, 1) for commit in (True, False)] == answers


@both_protocols
def test_a_new_producer_aborts_the_old_ones_transaction_and_fences_it(start, topic, protocol):
    zombie = start(protocol)
    zombie.write(topic, b"zombie")
    successor = copy.deepcopy(zombie)
    assert successor.init() == ErrorCode.CONCURRENT_TRANSACTIONS
    wait_until(lambda: successor.init() == OK)
    assert zombie.produce(topic, b"late") == zombie.produce(topic, b"late", 1) == ErrorCode.INVALID_PRODUCER_EPOCH
    assert zombie.commit_offset(topic, topic, 1) == ErrorCode.INVALID_PRODUCER_EPOCH
    assert zombie.end(True) == FENCED
    successor.write(topic, b"successor")
    successor.end(True)
    successor.wait_for("CompleteCommit")
    assert successor.read_committed(topic) == [b"successor"]


def test_old_versions_are_fenced_with_the_code_that_they_know(start, topic):
    zombie = start(OLDER)
    start(name=zombie.transactional_id)
    old = ErrorCode.INVALID_PRODUCER_EPOCH
    assert [zombie.init(version=version, resume=True) for version in (3, 4)] == [old, FENCED]
    assert [zombie.add(topic, version=version) for version in (1, 2)] == [[old], [FENCED]]
    assert [zombie.add_offsets("group", version) for version in (1, 2)] == [old, FENCED]
    assert [zombie.end(True, version) for version in (1, 2)] == [old, FENCED]


def test_a_write_to_a_partition_that_was_not_added_is_refused(start, topic):
    producer = start(OLDER)
    producer.write(topic, b"x", partition=1)
    assert producer.produce(topic, b"stray", version=10) == INVALID
    assert producer.produce(topic, b"stray", version=11) == ErrorCode.TRANSACTION_ABORTABLE
    assert producer.commit_offset(topic, topic, 1) == ErrorCode.TRANSACTION_ABORTABLE
    assert producer.fetch(topic).high_watermark == 0


@both_protocols
def test_a_write_delayed_past_the_marker_opens_no_transaction(start, topic, protocol):
    producer = start(protocol)
    producer.write(topic, b"x")
    delayed = copy.deepcopy(producer)
    producer.end(False)
    producer.wait_for("CompleteAbort")
    assert delayed.produce(topic, b"late") != OK
    fetched = producer.fetch(topic)
    assert fetched.last_stable_offset == fetched.high_watermark == 2


def test_partitions_are_added_all_or_none(start, topic):
    producer = start(OLDER)
    assert producer.add(topic, [0, 9]) == [ErrorCode.OPERATION_NOT_ATTEMPTED, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION]
    assert producer.add("__transaction_state") == [ErrorCode.TOPIC_AUTHORIZATION_FAILED]
    assert producer.describe().transaction_state == "Empty"


@both_protocols
def test_a_transaction_that_times_out_is_aborted_and_its_producer_can_resume(start, topic, protocol):
    producer = start(protocol, timeout_ms=1)
    assert producer.add(topic) == [OK]
    producer.wait_for("CompleteAbort")
    assert producer.end(True) == FENCED
    assert (producer.init(resume=True), producer.epoch) == (OK, 1)


def test_a_transaction_completes_though_its_topic_was_deleted(start, raw, topic):
    producer = start()
    producer.write(topic, b"x")
    raw.request(DeleteTopicsRequest(topic_names=[topic], timeout_ms=30_000), 5)
    assert producer.end(True) == OK
    assert producer.wait_for("CompleteCommit").topics == []


def test_transactions_are_described_and_listed_by_each_filter(start, raw, topic):
    idle, busy = start(name="listed-idle"), start(name="listed-busy", timeout_ms=77_000)
    busy.write(topic, b"x", partition=1)
    described = busy.describe()
    assert (described.transaction_state, described.transaction_timeout_ms) == ("Ongoing", 77_000)
    assert [(one.topic, one.partitions) for one in described.topics] == [(topic, [1])]
    assert RawTransactions(busy.bootstrap, "unknown").describe().error_code == ErrorCode.TRANSACTIONAL_ID_NOT_FOUND

    def listed(pattern="listed-.*", **filters):
        response = raw.request(ListTransactionsRequest(transactional_id_pattern=pattern, **filters))
        return sorted(one.transactional_id for one in response.transaction_states) + response.unknown_state_filters

    assert listed() == ["listed-busy", "listed-idle"]
    assert listed("listed") == []
    assert listed(state_filters=["Ongoing", "Dead", "ongoing"]) == ["listed-busy", "ongoing"]
    assert listed(producer_id_filters=[idle.producer_id]) == ["listed-idle"]
    assert listed(state_filters=["Ongoing"], duration_filter=3_600_000) == []
    start(name="a" * 200)
    assert listed("(a+)+b") == []
    refused = raw.request(ListTransactionsRequest(transactional_id_pattern="("))
    assert refused.error_code == ErrorCode.INVALID_REGULAR_EXPRESSION


def abort_directly(raw, producer, topic, *, epoch, coordinator_epoch=0, version=0, partitions=(0,)):
    marker = WritableTxnMarker(
        producer_id=producer.producer_id,
        producer_epoch=epoch,
        coordinator_epoch=coordinator_epoch,
        transaction_version=version,
        topics=[WritableTxnMarkerTopic(name=topic, partition_indexes=list(partitions))],
    )
    [result] = raw.request(WriteTxnMarkersRequest(markers=[marker])).markers
    return [one.error_code for one in result.topics[0].partitions]


def test_an_administrator_can_abort_a_transaction_in_one_partition(start, raw, topic):
    producer = start(OLDER)
    producer.write(topic, b"x")
    codes = abort_directly(raw, producer, topic, epoch=0, coordinator_epoch=-1, partitions=(0, 9))
    assert codes == [OK, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION]
    fetched = producer.fetch(topic)
    assert (fetched.last_stable_offset, len(fetched.aborted_transactions)) == (2, 1)


def test_a_stale_marker_does_not_end_the_next_transaction(start, raw, topic):
    producer = start()
    producer.write(topic, b"first")
    producer.end(True)
    producer.wait_for("CompleteCommit")
    producer.write(topic, b"second")
    stale = [ErrorCode.INVALID_PRODUCER_EPOCH]
    assert abort_directly(raw, producer, topic, epoch=0) == stale
    assert abort_directly(raw, producer, topic, epoch=1, version=2) == stale
    assert abort_directly(raw, producer, topic, epoch=2, coordinator_epoch=-1) == [
        ErrorCode.TRANSACTION_COORDINATOR_FENCED
    ]
    assert producer.fetch(topic).last_stable_offset == 2

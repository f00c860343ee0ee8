"""confluent-kafka clients that write down each call they make. Each runs on a thread until it is told to finish."""

import itertools
import threading
from collections import Counter
from contextlib import closing, suppress
from time import monotonic

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from compat_tests.chaos.ensemble import PATIENCE_S
from compat_tests.chaos.threads import on_a_thread
from compat_tests.observer import OUTLIVE_RESTARTS
from odradek.history.events import Commit, CommittedRead, History, Init, Outcome, Poll, Seen, Send, Transaction

EVENTS, LEDGER, COPIES = TOPICS = "events", "ledger", "copies"
PARTITIONS = 3
READERS, COPIERS = "readers", "copiers"

_CALL_TIMEOUT_S = 15
_COMMON = {**OUTLIVE_RESTARTS, "log_level": 0, "topic.metadata.refresh.interval.ms": 1000, "retry.backoff.max.ms": 200}
# A request to a paused broker is given up and sent elsewhere while the first copy still waits there.
_COMMON |= {"socket.timeout.ms": 2000, "socket.connection.setup.timeout.ms": 1000}
_CONSUMER = {"isolation.level": "read_committed", "enable.auto.commit": False, "auto.offset.reset": "earliest"}
_CONSUMER |= {"session.timeout.ms": 6000, "heartbeat.interval.ms": 500, "fetch.error.backoff.ms": 100}


class Workload:
    """What the clients share."""

    def __init__(self, bootstrap_servers):
        self.history = History()
        self.finishing = threading.Event()
        self.successes = Counter()  # by client, and acknowledgements by partition
        self._config = {"bootstrap.servers": bootstrap_servers, **_COMMON}
        self._numbers = itertools.count()

    def name(self, stem):
        return f"{stem}-{next(self._numbers)}"

    def producer(self, settings):
        return Producer({**self._config, "enable.idempotence": True, "request.timeout.ms": 2000, **settings})

    def consumer(self, group, settings=None):
        return closing(Consumer({**self._config, **_CONSUMER, "group.id": group, **(settings or {})}))

    def send(self, producer, sender, topic, partition, **fields):
        """No error proves that a record was not written, since librdkafka may have sent it before."""
        record_id = self.name("record")
        fields = {"key": f"key-{partition}", "value": f"value of {record_id}", **fields}
        send = Send(id=record_id, producer=sender, topic=topic, partition=partition, start=monotonic(), **fields)
        self.history.add(send)

        def delivered(error, message):
            if error is None and message.offset() is not None:
                send.end, send.offset, send.outcome = monotonic(), message.offset(), Outcome.OK
                self.successes[topic, partition] += 1

        producer.produce(topic, send.value, send.key, partition, on_delivery=delivered, headers={"id": record_id})

    def poll(self, consumer, run, timeout_s):
        """`run` is asked after the poll, during which a rebalance may have begun a new one."""
        message = consumer.poll(timeout_s)
        if message is None:
            return None
        if error := message.error():
            if error.fatal() or error.code() in (KafkaError._FATAL, KafkaError.FENCED_INSTANCE_ID):
                raise KafkaException(error)
            return None
        place = {"topic": message.topic(), "partition": message.partition()}
        self.history.add(Poll(run=run(), records=[seen(message)], at=monotonic(), **place))
        return message

    def subscribe(self, consumer, topics):
        """Returns a function that names the current assignment."""
        runs = []
        consumer.subscribe(list(topics), on_assign=lambda *_: runs.append(self.name("run")))
        return lambda: runs[-1]

    def drain(self, consumer, run):
        """What has arrived, all from one assignment: a rebalance rewinds, so what came before it comes again."""
        messages, first_run = [], None
        while len(messages) < 200 and (message := self.poll(consumer, run, 0 if messages else 0.2)) is not None:
            if run() != first_run:
                messages, first_run = [], run()
            messages.append(message)
        return messages if messages and run() == first_run else []


def seen(message):
    return Seen(
        message.offset(), dict(message.headers())["id"].decode(), message.key().decode(), message.value().decode()
    )


class Holder:
    """One producer instance of a transactional id. Making one fences the last."""

    def __init__(self, workload, transactional_id):
        self._workload = workload
        self.name = workload.name(transactional_id)
        self.producer = workload.producer({"transactional.id": transactional_id, "transaction.timeout.ms": 20_000})
        start = monotonic()
        self.producer.init_transactions(_CALL_TIMEOUT_S)
        workload.history.add(Init(holder=self.name, transactional_id=transactional_id, start=start, end=monotonic()))

    def begin(self, read=()):
        transaction = Transaction(id=self._workload.name("transaction"), holder=self.name, read=list(read))
        self.producer.begin_transaction()
        return self._workload.history.add(transaction)

    def send(self, transaction, topic, partition, **fields):
        self._workload.send(self.producer, self.name, topic, partition, transaction=transaction.id, **fields)

    def commit(self, transaction):
        transaction.commit_requested, transaction.outcome = monotonic(), Outcome.UNKNOWN
        self.producer.commit_transaction(_CALL_TIMEOUT_S)
        transaction.outcome = Outcome.OK


def write_idempotently(workload, random):
    producer = workload.producer({"message.timeout.ms": 0})
    while not workload.finishing.wait(0.03):
        workload.send(producer, "writer", EVENTS, random.randrange(PARTITIONS))
        producer.poll(0)
    assert producer.flush(PATIENCE_S) == 0, "the idempotent writer's last records were never acknowledged"


def write_transactions(workload, random):
    """Commits most, aborts some, and now and then is replaced in mid-transaction and tries to commit all the same."""
    holder = None
    while not workload.finishing.wait(0.1) or holder is None:  # only a successor ends what a failed holder left open
        try:
            holder = holder or Holder(workload, "transactor")
            transaction = holder.begin()
            for _ in range(random.randint(1, 4)):
                holder.send(transaction, LEDGER, random.randrange(PARTITIONS))
            holder.producer.flush(_CALL_TIMEOUT_S)
            if (fate := random.random()) < 0.2:
                holder.producer.abort_transaction(_CALL_TIMEOUT_S)
            elif fate < 0.23:
                zombie, holder = holder, Holder(workload, "transactor")
                with suppress(KafkaException):
                    zombie.commit(transaction)
            else:
                holder.commit(transaction)
                workload.successes["transactor"] += 1
        except KafkaException:
            holder = None


def copy_exactly_once(workload, is_done):
    """After any error it starts over from the group's offsets, as a restarted application would.

    It is a static member, so that a restart does not wait for the last session to end. Such a member can fence itself:
    when its session times out, librdkafka may send a heartbeat with an empty member id.
    """
    while not is_done():
        with suppress(KafkaException, TimeoutError):
            holder = Holder(workload, "copier")
            with workload.consumer(COPIERS, {"group.instance.id": "copier"}) as consumer:
                run = workload.subscribe(consumer, [EVENTS])
                while not is_done():
                    workload.finishing.wait(0.1)
                    if messages := workload.drain(consumer, run):
                        _copy(workload, holder, consumer, messages)


def _copy(workload, holder, consumer, messages):
    records = [(message.partition(), seen(message)) for message in messages]
    transaction = holder.begin(read=[record.id for _, record in records])
    for partition, record in records:
        holder.send(transaction, COPIES, partition, key=record.key, value=record.value, copy_of=record.id)
    # This call ignores its timeout, and hangs for good if the group's coordinator has just left the Metadata
    # (librdkafka issues 5456 and 5511). Its producer is then left behind as a zombie.
    arguments = _after(messages), consumer.consumer_group_metadata(), _CALL_TIMEOUT_S
    on_a_thread(holder.producer.send_offsets_to_transaction, *arguments).result(_CALL_TIMEOUT_S / 2)
    holder.commit(transaction)
    workload.successes["copier"] += 1


def read_and_commit(workload):
    """A group member that checks, before each commit, that the one before it still stands."""
    with workload.consumer(READERS) as consumer:
        run = workload.subscribe(consumer, TOPICS)
        while not workload.finishing.wait(0.1):
            if messages := workload.drain(consumer, run):
                with suppress(KafkaException):
                    read_committed_offsets(workload, consumer)
                    _commit(workload, consumer, _after(messages))


def _commit(workload, consumer, places):
    commits = {
        (each.topic, each.partition): workload.history.add(
            Commit(group=READERS, topic=each.topic, partition=each.partition, offset=each.offset, start=monotonic())
        )
        for each in places
    }
    for answer in consumer.commit(offsets=places, asynchronous=False):
        if answer.error is None:
            commit = commits[answer.topic, answer.partition]
            commit.end, commit.outcome = monotonic(), Outcome.OK
    workload.successes["reader"] += 1


def read_committed_offsets(workload, consumer, timeout_s=3):
    start = monotonic()
    for each in consumer.committed(every_partition(TOPICS), timeout=timeout_s):
        if each.error is None:
            place = {"topic": each.topic, "partition": each.partition, "offset": max(each.offset, -1)}
            workload.history.add(CommittedRead(group=READERS, start=start, end=monotonic(), **place))


def every_partition(topics):
    return [TopicPartition(topic, index) for topic in topics for index in range(PARTITIONS)]


def _after(messages):
    ends = {(message.topic(), message.partition()): message.offset() + 1 for message in messages}
    return [TopicPartition(topic, partition, offset) for (topic, partition), offset in ends.items()]


def read_to_the_end(workload, topic):
    """Each partition's committed records."""
    records = {index: [] for index in range(PARTITIONS)}
    unfinished, deadline = set(records), monotonic() + PATIENCE_S
    settings = {"enable.partition.eof": True, "check.crcs": True, "fetch.wait.max.ms": 20}
    with workload.consumer("final", settings) as consumer:
        consumer.assign(every_partition([topic]))
        while unfinished:
            assert monotonic() < deadline, f"never reached the end of {topic}, partitions {unfinished}"
            for message in consumer.consume(1000, 0.05):
                if message.error() is None:
                    records[message.partition()].append(seen(message))
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
    return records

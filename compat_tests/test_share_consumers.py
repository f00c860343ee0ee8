"""Real share consumers work through one partition together, while they and the brokers are killed."""

import itertools
import json
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

import odradek
from compat_tests.clients.catalog import CONFLUENT_SHARE, FRANZ_GO, JAVA_SHARE, Launcher
from compat_tests.conftest import SETTINGS
from compat_tests.observer import PATIENCE_S, QUICK_RECONNECT, Observer, unique
from compat_tests.reference import ReferenceKafka, run_tool
from compat_tests.workload import sizes
from odradek.wire.messages import describe_share_group_offsets as describing
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain

ACCEPT, RELEASE, REJECT = 1, 2, 3
LIMIT, WORKERS = 5, 3
every_client = pytest.mark.parametrize("client", [CONFLUENT_SHARE, JAVA_SHARE, FRANZ_GO], ids=lambda each: each.name)


def order_for(number):
    """The key that tells a worker what to do with the record."""
    orders = {"release": number % 2500 == 13, "reject": number % 1000 == 7, "release-once": number % 100 == 3}
    return next((order for order, applies in orders.items() if applies), "accept")


def new_share_group(observer, **more):
    group = unique("workers")
    settings = {"share.auto.offset.reset": "earliest", "share.heartbeat.interval.ms": 200, **more}
    entries = [
        ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET) for name, value in settings.items()
    ]
    resource = ConfigResource("group", group, incremental_configs=entries)
    observer.admin.incremental_alter_configs([resource])[resource].result()
    return group


class Queue:
    """A partition of orders, a share group for it, and what the group's workers have printed."""

    def __init__(self, observer, count):
        self.observer, self.count = observer, count
        self.topic = observer.create_topic("jobs", 1)
        self.dead_letters = observer.create_topic("dlq.jobs", 1, {"errors.deadletterqueue.group.enable": "true"})
        settings = {"errors.deadletterqueue.topic.name": self.dead_letters, "share.record.lock.duration.ms": 8000}
        self.group = new_share_group(observer, **settings)
        producer = Producer(observer.config | {"enable.idempotence": True, "batch.num.messages": 50})
        for number in range(count):
            producer.produce(self.topic, str(number), order_for(number))
        assert producer.flush(4 * PATIENCE_S) == 0
        self.polls = {}  # by worker: what each poll brought, with the time at which its acknowledgements were confirmed
        self.seen = set()
        self._read_up_to = defaultdict(int)

    def read_outputs(self):
        for worker, polls in self.polls.items():
            with worker.output.open("rb") as file:
                file.seek(self._read_up_to[worker])
                lines = file.read().split(b"\n")[:-1]
            for line in lines:
                self._read_up_to[worker] += len(line) + 1
                if "got" in (printed := json.loads(line)):
                    polls.append(printed)
                    self.seen.update(offset for offset, _, _ in printed["got"])
                else:
                    polls[-1] |= printed

    def lag(self):
        """None while a coordinator is down or loading."""
        topics = [describing.DescribeShareGroupOffsetsRequestTopic(topic_name=self.topic, partitions=[0])]
        asked = describing.DescribeShareGroupOffsetsRequestGroup(group_id=self.group, topics=topics)
        with RawClient(self.observer.config["bootstrap.servers"]) as anyone:
            found = anyone.request(FindCoordinatorRequest(key=self.group), version=3)
        if found.error_code:
            return None
        with RawClient(f"{found.host}:{found.port}") as coordinator:
            (group,) = coordinator.request(describing.DescribeShareGroupOffsetsRequest(groups=[asked]), 1).groups
        return next((each.lag for topic in group.topics for each in topic.partitions if not each.error_code), None)

    def given_up(self):
        """The delivery count of each offset that has a dead letter."""
        consumer = Consumer(self.observer.config | {"group.id": "observer", "enable.partition.eof": True})
        consumer.assign([TopicPartition(self.dead_letters, 0, 0)])
        counts = {}
        while not (message := consumer.poll(PATIENCE_S)).error():
            headers = dict(message.headers())
            counts[int(headers["__dlq.errors.offset"])] = int(headers["__dlq.errors.delivery.count"])
        assert message.error().code() == KafkaError._PARTITION_EOF
        consumer.close()
        return counts


def work_through(queue, launcher, client, crashes):
    """Kill a worker and a broker in turn, at even steps of the progress, and return when the group has no lag."""
    config = {} if client is FRANZ_GO else {"config": QUICK_RECONNECT}
    workers = []

    def hire():
        workers.append(launcher.start(client, "work", topic=queue.topic, group=queue.group, pause_ms=100, **config))
        queue.polls[workers[-1]] = []

    def has(condition):
        for worker in workers:
            worker.check_running()
        queue.read_outputs()
        return condition()

    for _ in range(WORKERS):
        hire()
    steps = 2 * len(crashes) + 1
    for step in range(1, steps):
        goal = queue.count * step // steps
        wait_until(partial(has, lambda goal=goal: len(queue.seen) >= goal), 2 * PATIENCE_S, f"{goal} deliveries")
        if step % 2:
            workers.remove(busiest := max(workers, key=lambda worker: len(queue.polls[worker])))
            busiest.kill()
            hire()
        else:
            crashes[step // 2 - 1]()
    wait_until(partial(has, lambda: len(queue.seen) == queue.count), 2 * PATIENCE_S, "the last delivery")
    wait_until(partial(has, lambda: queue.lag() == 0), 2 * PATIENCE_S, "a lag of 0")
    for worker in workers:
        worker.kill()
    queue.read_outputs()


def assert_all_done_and_none_repeated(queue):
    finished, highest_count, confirmed = set(), defaultdict(int), {}
    polls = [(worker, at, poll) for worker, own in queue.polls.items() for at, poll in enumerate(own)]
    for worker, at, poll in polls:
        for offset, count, verdict in poll["got"]:
            highest_count[offset] = max(highest_count[offset], count)
            if verdict != RELEASE:
                finished.add(offset)
                if "confirmed" in poll:
                    this = (poll["confirmed"], worker.pid, at)
                    confirmed[offset] = min(confirmed.get(offset, this), this)
    given_up = queue.given_up()

    unfinished = set(range(queue.count)) - finished
    assert not [each for each in unfinished if max(highest_count[each], given_up.get(each, 0)) < LIMIT][:5]
    assert max(highest_count.values()) <= LIMIT
    assert not [each for each, count in given_up.items() if count < LIMIT and order_for(each) != "reject"][:5]
    assert {order_for(offset) for offset in given_up} >= {"reject", "release"}
    assert len(confirmed) > queue.count // 2
    came_again = [
        offset
        for worker, at, poll in polls
        for offset, _, _ in poll["got"]
        if (first := confirmed.get(offset)) and (poll["since"] > first[0] or (worker.pid == first[1] and at > first[2]))
    ]
    assert not came_again[:5]
    deliveries = sum(len(poll["got"]) for _, _, poll in polls)
    print(f"{queue.count} records: {deliveries} deliveries, {len(confirmed)} confirmed, {len(given_up)} dead letters")


@sizes("count", 6000, 100_000)
@every_client
def test_workers_and_the_whole_cluster_are_killed(own_server, observer, launcher, client, count):
    def crash():
        own_server.kill()
        own_server.start()

    queue = Queue(observer, count)
    work_through(queue, launcher, client, [crash] * (2 if count > 10_000 else 1))
    assert_all_done_and_none_repeated(queue)


@pytest.mark.soak
@every_client
def test_workers_and_each_of_three_brokers_are_killed(request, tmp_path, client):
    """So the partition's leader, the share coordinator and the group coordinator each fail over."""
    with ExitStack() as stack:
        if request.config.getoption("reference_kafka"):
            cluster = stack.enter_context(ReferenceKafka(3, SETTINGS, quick_start=True))
            kill, start = cluster.kill, cluster.start
        else:
            cluster = stack.enter_context(odradek.Cluster(brokers=3, config=SETTINGS))
            kill, start = (lambda id_: cluster.broker(id_).kill()), (lambda id_: cluster.broker(id_).start())
        observer = Observer(cluster.bootstrap_servers)
        queue = Queue(observer, 100_000)

        def all_are_in_sync():
            topics = observer.admin.list_topics(timeout=PATIENCE_S).topics.values()
            partitions = itertools.chain.from_iterable(topic.partitions.values() for topic in topics)
            return all(len(each.isrs) == len(each.replicas) for each in partitions)

        def crash(broker_id):
            wait_until(all_are_in_sync, 2 * PATIENCE_S, "every replica to catch up")
            kill(broker_id)
            start(broker_id)

        launcher = stack.enter_context(Launcher(cluster.bootstrap_servers, tmp_path))
        work_through(queue, launcher, client, [partial(crash, each) for each in observer.broker_ids])
        assert_all_done_and_none_repeated(queue)


def test_console_share_consumer(server, observer):
    """What one run releases, the next gets with a higher delivery count. What that one accepts does not come again."""
    topic, group = observer.create_topic("console", 1), new_share_group(observer)
    observer.write(topic, [("a", "one"), ("b", "two")])

    def consume(count, *options):
        shown = (f"--formatter-property=print.{each}=true" for each in ("key", "offset", "delivery"))
        arguments = ("--bootstrap-server", server.bootstrap_servers, "--topic", topic, "--group", group, *shown)
        text = run_tool("console-share-consumer", *arguments, "--max-messages", count, *options, with_stderr=True)
        return [line for line in text.splitlines() if line.startswith(("Offset:", "Processed"))]

    total = "Processed a total of 2 messages"
    assert consume(2, "--release") == ["Offset:0\tDelivery:1\ta\tone", "Offset:1\tDelivery:1\tb\ttwo", total]
    *lines, last = consume(2)
    assert last == total
    assert [line.split("\t")[::2] for line in lines] == [["Offset:0", "a"], ["Offset:1", "b"]]
    assert "Delivery:1" not in "".join(lines)
    observer.write(topic, [("c", "three")])
    assert consume(1) == ["Offset:2\tDelivery:1\tc\tthree", "Processed a total of 1 messages"]

"""Model clients of both protocols under lost answers, deaths, failovers and compaction.

Ownership is judged on the clients' side: by what each believes that it may read. Time passes only while the living keep
up their heartbeats, because no protocol can stop a paused client from reading on after its session has ended.
"""

from contextlib import suppress
from random import Random

import pytest

from odradek.coordinator.groups.embedded import read_assignment, read_subscription
from odradek.wire.errors import ErrorCode, Refusal
from tests.coordinator.groups.bench import Bench
from tests.support.group_requests import assigned, assignment, subscription

HOUR_MS = 3_600_000


class NewClient:
    """Lets go and takes up at its own pace, and reports what it has, or is about to take up."""

    def __init__(self, world, instance_id):
        self.world, self.instance_id = world, instance_id
        self.id = f"new-{world.random.getrandbits(32)}"
        self.epoch, self.reading, self.told = 0, set(), set()
        self.topics = ["orders"]

    def step(self, is_lossy):
        random = self.world.random
        if is_lossy and random.random() < 0.1:
            self.topics = random.choice([["orders"], ["offers"], ["orders", "offers"]])
        if not is_lossy or random.random() < 0.6:
            self.reading = set(self.told)
        answer = self.world.bench.beat(
            self.id,
            self.epoch,
            self.reading | self.told,
            subscribed_topic_names=self.topics,
            rebalance_timeout_ms=HOUR_MS,
            instance_id=self.instance_id,
        )
        if not is_lossy or random.random() < 0.8:
            self.epoch, self.told = answer.member_epoch, assigned(answer)

    def on_refusal(self, code):
        assert code in (ErrorCode.FENCED_MEMBER_EPOCH, ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.UNRELEASED_INSTANCE_ID)
        self.epoch, self.reading, self.told = 0, set(), set()

    def leave(self):
        self.world.bench.beat(self.id, -2 if self.instance_id else -1, instance_id=self.instance_id)


class ClassicClient:
    """Cooperative or eager. As a leader it leaves out for one rebalance whatever has to change hands."""

    def __init__(self, world, instance_id):
        self.world, self.instance_id = world, instance_id
        self.is_eager = world.is_eager
        self.id, self.generation, self.reading = "", -1, set()
        self.topics = ["orders"]
        self.next, self.ticket, self.shares = self.join, None, None
        self.has_seen_failover = False

    def step(self, is_lossy):
        if self.ticket is None:
            self.next()
        elif self.ticket.response is not None:
            answer, self.ticket = self.ticket.response, None
            self.next(answer)

    def join(self):
        if self.is_eager:
            self.reading = set()
        protocols = {"range": subscription("orders", owned=[index for _, index in self.reading])}
        fields = {"group_instance_id": self.instance_id, "session_timeout_ms": 45_000, "rebalance_timeout_ms": HOUR_MS}
        self.ticket, self.next = self.world.bench.join(self.id, protocols, version=9, **fields), self.joined

    def joined(self, answer):
        self.id, self.next = answer.member_id, self.join
        if not answer.error_code:
            self.generation, self.shares, self.next = answer.generation_id, self.share_out(answer.members), self.sync

    def share_out(self, members):
        owners = {
            index: member.member_id
            for member in members
            for topic in read_subscription(member.metadata).owned_partitions
            for index in topic.partitions
        }
        ids = sorted(member.member_id for member in members)
        indexes = range(len(self.world.bench.image.topics["orders"].partitions))
        return {
            id_: assignment(*(index for index in indexes[place :: len(ids)] if owners.get(index, id_) == id_))
            for place, id_ in enumerate(ids)
        }

    def sync(self):
        self.ticket, self.next = self.world.bench.sync(self.id, self.generation, self.shares), self.synced

    def synced(self, answer):
        self.next = self.join
        if not answer.error_code:
            topics = read_assignment(answer.assignment).assigned_partitions
            given = self.world.bench.partitions(*(index for topic in topics for index in topic.partitions))
            self.next = self.heartbeat if self.reading <= given else self.join
            self.reading = given

    def heartbeat(self):
        if self.world.bench.heartbeat(self.id, self.generation):
            self.next = self.join

    def on_refusal(self, code):
        self.ticket, self.next = None, self.join
        if code != ErrorCode.REBALANCE_IN_PROGRESS:
            # An id given in a rebalance is not stored, so after a failover a static member's earlier self fences it.
            is_fenced = code == ErrorCode.FENCED_INSTANCE_ID and self.has_seen_failover
            assert is_fenced or code in (ErrorCode.ILLEGAL_GENERATION, ErrorCode.UNKNOWN_MEMBER_ID)
            self.reading = set()
            self.id = self.id if code == ErrorCode.ILLEGAL_GENERATION else ""

    def on_failover(self):
        self.has_seen_failover = True
        if self.ticket is not None:
            self.ticket, self.next = None, self.join

    def leave(self):
        if self.instance_id is None:
            self.world.bench.leave(self.id)


class World:
    def __init__(self, seed, kinds):
        self.random, self.kinds = Random(seed), kinds
        self.is_eager = self.random.random() < 0.3
        self.bench = Bench(
            {
                "group.consumer.assignors": self.random.choice(["uniform", "range"]),
                "group.consumer.assignment.interval.ms": self.random.choice([0, 1000]),
            }
        )
        self.bench.put_topic("offers", 3)
        self.clients = []

    def step(self, client, is_lossy=True):
        try:
            client.step(is_lossy)
        except Refusal as refusal:
            client.on_refusal(refusal.code)
        reading = [partition for client in self.clients for partition in client.reading]
        assert len(reading) == len(set(reading))

    def disturb(self):
        random, bench = self.random, self.bench
        match random.choice(["start", "start", "leave", "die", "grow", "failover", "wait"]):
            case "start" if len(self.clients) < 5:
                instance_id = random.choice([None, None, "i", "j"])
                if instance_id is None or all(client.instance_id != instance_id for client in self.clients):
                    self.clients.append(random.choice(self.kinds)(self, instance_id))
            case "leave" | "die" as how if self.clients:
                client = self.clients.pop(random.randrange(len(self.clients)))
                with suppress(Refusal):
                    if how == "leave":
                        client.leave()
            case "grow":
                bench.put_topic("offers", len(bench.image.topics["offers"].partitions) + 1)
            case "failover":
                self.fail_over()
            case "wait":
                self.pass_time(random.choice([1, 3]))

    def fail_over(self):
        before = self.bench.shard.groups.get("g")
        self.bench.restart(compact_upto=self.random.randint(0, len(self.bench.log)))
        if before is not None and before.kind == "consumer":
            for field in ("epoch", "members", "targets", "owners", "static_members", "subscribers"):
                assert getattr(self.bench.group, field) == getattr(before, field)
        for client in self.clients:
            if isinstance(client, ClassicClient):
                client.on_failover()

    def pass_time(self, turns):
        for _ in range(turns):
            for client in self.clients * 3:
                self.step(client, is_lossy=False)
            self.bench.wait(15_000)


def run(seed, kinds):
    world = World(seed, kinds)
    for _ in range(150):
        if world.clients and world.random.random() < 0.75:
            world.step(world.random.choice(world.clients))
        else:
            world.disturb()
    world.pass_time(15)
    topics = {topic for client in world.clients for topic in client.topics}
    sizes = {topic: len(world.bench.image.topics[topic].partitions) for topic in topics}
    expected = {each for topic, size in sizes.items() for each in world.bench.partitions(*range(size), topic=topic)}
    assert {partition for client in world.clients for partition in client.reading} == expected
    assert len(world.bench.shard.sessions) == len(world.clients)


KINDS = {"consumer": [NewClient], "classic": [ClassicClient], "mixed": [NewClient, ClassicClient]}


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 400), marks=pytest.mark.soak)])
def test_no_partition_has_two_readers_and_in_the_end_each_has_one(kinds, seeds):
    for seed in seeds:
        print("seed", seed)
        run(seed, KINDS[kinds])

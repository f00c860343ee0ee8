"""What the generator knows of a script's topics, members and producers, so that most of its requests are valid.

It learns from Kafka's answers, and need not be right: a request built on a wrong belief is one more to compare.
"""

from dataclasses import dataclass, field

from compat_tests.differential.script import GROUPS, POOLS, nodes, topic_of, values_of
from compat_tests.differential.share_world import ShareWorld

TRANSACTIONAL_IDS = ("@x", "@y")


@dataclass
class Member:
    group: str
    id: str
    generation: int = -1
    instance_id: str | None = None
    join: dict | None = None
    """Its JoinGroup, or None under the protocol of KIP-848."""
    owned: list = field(default_factory=list)


@dataclass
class Producer:
    transactional_id: str | None
    id: str
    epoch: int
    is_v2: bool
    sequences: dict = field(default_factory=dict)
    added: list = field(default_factory=list)


class World:
    def __init__(self, random, target=None):
        self.random = random
        self.target = target
        self.user = None
        self.denied = []
        self.pool_epochs = {}
        self.number = 0
        self.partitions = {}
        self.ends = {}
        self.members = {}
        self.producers = {}
        self.sessions = {}
        self.shares = ShareWorld()
        self.topologies = {}
        self.last_produce = None
        self.may_recompress = False
        self.session_versions = random.choice((range(7, 13), range(13, 99)))  # by name or by id
        self.wildness = random.choice((0.3, 1, 1, 2))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def usually(self, right, *wrong, rate=0.05):
        return self.pick(*wrong) if self.chance(rate * self.wildness) else right

    def some(self, make, most=3):
        """Different values, mostly one."""
        return list(dict.fromkeys(make() for _ in range(1 if self.chance(0.6) else self.random.randint(1, most))))

    def topic(self):
        return self.usually(self.pick("@a", "@a", "@b", *self.partitions), "@c", "@none", "@bad name!")

    def topic_id(self, name):
        return self.usually("#" + name[1:], f"#{name[1:]}-old", rate=0.02)

    def index(self, topic):
        count = self.partitions.get(topic, 1)
        return self.usually(self.random.randrange(count), count, -1)

    def topic_partitions(self):
        """Topics, each with some of its partitions."""
        return [(topic, self.some(lambda topic=topic: self.index(topic))) for topic in self.some(self.topic)]

    def offset(self, topic, index):
        end = self.ends.get((topic, index), 0)
        return self.usually(self.pick(0, end, self.random.randint(0, end)), end + 1, end + 100, -1, -2, rate=0.1)

    def group(self):
        return self.usually(GROUPS[0], GROUPS[1], rate=0.2)

    def member(self, classic=None):
        known = [each for each in self.members.values() if classic in (None, each.join is not None)]
        unknown = Member(self.group(), "stranger", 1)
        return self.usually(self.pick(*known), unknown) if known else unknown

    def producer(self, transactional=True):
        known = [each for each in self.producers.values() if bool(each.transactional_id) == transactional]
        unknown = Producer(self.pick(*TRANSACTIONAL_IDS) if transactional else None, "p0", 0, self.chance(0.5))
        return self.usually(self.pick(*known), unknown, rate=0.02) if known else unknown

    def learn(self, step, answer):
        if step.api != "Produce" and "compression.type" in values_of(step.body, "name") and not self.may_recompress:
            self.may_recompress, self.sessions = True, {}  # a session keeps the byte limits that it was given before
        if step.body.get("group_id") in POOLS.values():
            return self._after_pool_heartbeat(step.body, answer)
        if isinstance(answer, dict) and (learner := getattr(self, f"_after_{step.api}", None)):
            learner(step.body, answer)
        if isinstance(answer, dict):
            self.shares.learn(step, answer)
        return None

    def _after_pool_heartbeat(self, body, answer):
        self.pool_epochs[body["group_id"], body["member_id"]] = answer["member_epoch"]
        self.pool_epochs = {member: epoch for member, epoch in self.pool_epochs.items() if epoch > 0}

    def _after_CreateTopics(self, body, answer):
        for asked in body["topics"] if not body.get("validate_only") else ():
            if any(result["name"] == asked["name"] and not result["error_code"] for result in answer["topics"]):
                self.partitions[asked["name"]] = max(asked["num_partitions"], len(asked.get("assignments", ())), 1)

    def _after_CreatePartitions(self, body, answer):
        for asked in body["topics"] if not body.get("validate_only") else ():
            if any(result["name"] == asked["name"] and not result["error_code"] for result in answer["results"]):
                self.partitions[asked["name"]] = asked["count"]

    def _after_DeleteTopics(self, body, answer):
        for result in answer["responses"]:
            if not result["error_code"]:
                self.partitions.pop(result["name"], None)
                self.ends = {partition: end for partition, end in self.ends.items() if partition[0] != result["name"]}

    def _after_Produce(self, body, answer):
        sent = {
            (topic_of(topic), data["index"]): data["records"]
            for topic in body["topic_data"]
            for data in topic["partition_data"]
        }
        for topic in answer["responses"]:
            for result in topic["partition_responses"]:
                partition = (topic_of(topic), result["index"])
                if result["error_code"] or partition not in sent:
                    continue
                count = len(sent[partition]["records"])
                self.ends[partition] = max(self.ends.get(partition, 0), result["base_offset"] + count)
                producer_id, epoch, sequence = sent[partition].get("producer", (None, 0, 0))
                for producer in self.producers.values():
                    if producer.id == producer_id:
                        if epoch > producer.epoch and not producer.transactional_id:
                            producer.epoch, producer.sequences = epoch, {}
                        producer.sequences[partition] = max(producer.sequences.get(partition, 0), sequence + count)

    def _after_Fetch(self, body, answer):
        if answer.get("session_id"):
            self.sessions[answer["session_id"]] = max(body["session_epoch"], 0) + 1

    def _after_InitProducerId(self, body, answer):
        if not answer["error_code"]:
            name = body.get("transactional_id")
            self.producers[name or self.pick(1, 2)] = Producer(
                name, answer["producer_id"], answer["producer_epoch"], self.chance(0.5)
            )

    def _after_AddPartitionsToTxn(self, body, answer):
        if producer := self.producers.get(body.get("v3_and_below_transactional_id")):
            for topic in answer["results_by_topic_v3_and_below"]:
                results = topic["results_by_partition"]
                producer.added += [
                    (topic["name"], each["partition_index"]) for each in results if not each["partition_error_code"]
                ]
            producer.added.sort()  # Kafka's order follows the hashes of the names, which differ from run to run

    def _after_EndTxn(self, body, answer):
        if (producer := self.producers.get(body["transactional_id"])) and not answer["error_code"]:
            producer.added = []
            if answer.get("producer_epoch", -1) > producer.epoch:
                producer.id, producer.epoch, producer.sequences = answer["producer_id"], answer["producer_epoch"], {}

    def _after_JoinGroup(self, body, answer):
        if answer["error_code"] in (0, 79):
            instance_id = body.get("group_instance_id")
            member = Member(body["group_id"], answer["member_id"], answer["generation_id"], instance_id, body)
            self.members[instance_id or member.id] = member
        elif answer["error_code"] == 25:
            self._forget(body["member_id"])

    def _after_LeaveGroup(self, body, answer):
        for node in nodes(answer if "members" in answer else body):
            if "member_id" in node and not node.get("error_code"):
                self._forget(node["member_id"])

    def _after_ConsumerGroupHeartbeat(self, body, answer):
        if answer["error_code"] == 25 or answer["member_epoch"] == -1:
            self._forget(body["member_id"])
        elif not answer["error_code"]:
            member = self.members.setdefault(answer["member_id"], Member(body["group_id"], answer["member_id"]))
            member.generation, member.instance_id = (
                answer["member_epoch"],
                body.get("instance_id") or member.instance_id,
            )
            if answer["assignment"] is not None:
                member.owned = answer["assignment"]["topic_partitions"]

    def _after_StreamsGroupHeartbeat(self, body, answer):
        """A member's `owned` has its tasks, as pairs of a role and a list."""
        is_assigned = answer["active_tasks"] is not None
        owned = [(role, answer[role]) for role in ("active_tasks", "standby_tasks")]
        self._after_ConsumerGroupHeartbeat(
            body, answer | {"assignment": {"topic_partitions": owned} if is_assigned else None}
        )

    def _forget(self, member_id):
        self.members = {key: member for key, member in self.members.items() if member.id != member_id}

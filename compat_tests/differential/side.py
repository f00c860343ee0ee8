"""One broker as a script sees it: requests go out, answers come back, and all that a step set off is waited for."""

import select
import time
from contextlib import suppress
from typing import NamedTuple

from compat_tests.differential.routing import Router
from compat_tests.differential.script import HUNG_UP, NEVER_ENDS, NO_REPLY, TIMED_OUT, Step, values_of
from compat_tests.differential.symbols import Symbols
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.streams_group_heartbeat import StatusCode
from tests.support.logins import logged_in
from tests.support.raw import RawClient

CAN_PARK = ("JoinGroup", "SyncGroup")
TOPICS = ("@a", "@b", "@c", "@d.e", "@d_e", "@other")
CHANGES_METADATA = (
    *("CreateTopics", "DeleteTopics", "CreatePartitions", "AlterConfigs", "IncrementalAlterConfigs"),
    *("AlterClientQuotas", "AlterUserScramCredentials", "CreateAcls", "DeleteAcls"),
)
USERS, PASSWORD = ("alice", "bob"), "correct-horse"
_WRITES = (
    "Produce",
    "EndTxn",
    "InitProducerId",
    "WriteTxnMarkers",
    "DeleteRecords",
    "CreateTopics",
    "CreatePartitions",
)
_READS = (
    *("Fetch", "ListOffsets", "DeleteRecords", "OffsetForLeaderEpoch", "DescribeProducers", "DescribeLogDirs"),
    "DescribeShareGroupOffsets",
)
_TRY_AGAIN = (ErrorCode.CONCURRENT_TRANSACTIONS, ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
_MAY_BE_NEW = (ErrorCode.NONE, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, ErrorCode.LEADER_NOT_AVAILABLE)
_LONGEST_WAIT_S = 30
_LATEST_REPLY_S = 8


class Target(NamedTuple):
    """A running cluster."""

    addresses: list[str]
    """Of brokers 1 and up. Whoever connects there is the administrator."""
    logins: str | None = None
    """Where the users log in, if there is an authorizer."""

    def replicas(self, first):
        count = len(self.addresses)
        return [(first + at) % count + 1 for at in range(count)]


class Side:
    _group_settings = (
        *(("consumer.assignment.interval.ms", "0"), ("share.assignment.interval.ms", "0")),
        *(("share.session.timeout.ms", "60000"), ("share.record.lock.duration.ms", "60000")),
        ("share.auto.offset.reset", "earliest"),
        ("streams.assignment.interval.ms", "0"),
        ("streams.initial.rebalance.delay.ms", "0"),
        ("streams.num.standby.replicas", "0"),
    )

    def __init__(self, target, prefix, base_ms):
        self.target = target
        self.symbols = Symbols(prefix, base_ms)
        self.parked = {}
        self._router = Router(self)
        self._clients = {}  # by broker and user
        self._awaited = None  # the key of the one that was sent to last
        self._barriers = 0
        self._may_lag = False

    @property
    def topics(self):
        return {name for name in TOPICS if "#" + name[1:] in self.symbols.real}

    def close(self):
        for client in (*self._clients.values(), *self.parked.values()):
            client.close()

    def send(self, step, broker=None):
        """A request that can be parked gets its own connection, and a client id by which to tell its member id."""
        if step.number and step.api in _READS and self._may_lag:
            self._settle_replicas()
        self._may_lag |= step.api in _WRITES and len(self.target.addresses) > 1
        key = self._router.broker_for(step) if broker is None else broker, step.user
        if step.api in CAN_PARK:
            client = self.parked[step.number] = self._connect(*key, f"j{step.number}", _LONGEST_WAIT_S)
            client.request(ApiVersionsRequest(), 0)  # or a later step could overtake it while it is being accepted
        else:
            if key not in self._clients:
                self._clients[key] = self._connect(*key, "differential", _LATEST_REPLY_S)
            client, self._awaited = self._clients[key], key
        is_answered = step.body.get("acks") != 0
        client.send(self.symbols.request(step), step.version, expect_reply=is_answered)
        if not is_answered:  # whether the broker hangs up shows at the next request
            with suppress(ConnectionError):
                client.send(ApiVersionsRequest(), 0)

    def _connect(self, broker, user, client_id, timeout_s):
        client = logged_in(self.target.logins, user, PASSWORD) if user else RawClient(self.target.addresses[broker])
        client.client_id = client_id
        client.socket.settimeout(timeout_s)
        return client

    def has_answered(self, step, wait_s=0):
        return bool(select.select([self.parked[step.number].socket], [], [], wait_s)[0])

    def receive(self, step):
        response = self._response(step)
        if step.api in ("EndTxn", "InitProducerId") and step.body.get("transactional_id"):
            response = self._see_transaction_through(step, response)
        elif step.api in CHANGES_METADATA and not step.body.get("validate_only"):
            self._settle_metadata(step, response)
        elif step.api == "Metadata" and step.body.get("allow_auto_topic_creation", True):
            if len(self.target.addresses) == 1:
                names = (each.name or "" for each in getattr(response, "topics", ()) if each.error_code in _MAY_BE_NEW)
                self._settle_auto_creation([name.replace(self.symbols.prefix, "@") for name in names])
        elif step.api == "StreamsGroupHeartbeat":
            self._settle_internal_topics(response)
        elif step.api in ("ShareGroupHeartbeat", "AlterShareGroupOffsets") and not getattr(response, "error_code", 1):
            self._settle_share_state(step, response)
        elif step.body.get("share_session_epoch") == -1:
            # Kafka releases the member's records after it has answered. These take the same way to the coordinator.
            for _ in range(3):
                self.ask("DescribeShareGroupOffsets", 0, groups=[{"group_id": "@g", "topics": None}])
        return response if isinstance(response, str) else self.symbols.answer(step, response)

    def _response(self, step):
        client = self.parked.pop(step.number) if step.api in CAN_PARK else self._clients[self._awaited]
        try:
            response = client.receive()
        except (ConnectionError, TimeoutError, IndexError) as error:
            response = TIMED_OUT if isinstance(error, TimeoutError) else HUNG_UP
            self._clients = {key: each for key, each in self._clients.items() if each is not client}
        if client not in self._clients.values():
            client.close()
        return NO_REPLY if step.body.get("acks") == 0 and not isinstance(response, str) else response

    def ask(self, api, version, broker=None, /, **body):
        """A request outside the script, by the administrator. Gives the response as it came."""
        step = Step(0, api, version, body)
        self.send(step, broker)
        return self._response(step)

    def view(self, api, group_id):
        """Return the broker's description of a group, in the script's symbols."""
        step = Step(0, api, 0 if api == "StreamsGroupDescribe" else 1, {"group_ids": [group_id]})
        self.send(step)
        return self.receive(step)["groups"][0]

    def _see_transaction_through(self, step, response):
        """Markers are written after the answer. An InitProducerId that begins an abort is meant to be sent again."""
        with suppress(TimeoutError):
            for _ in until(_LATEST_REPLY_S):
                described = self.ask("DescribeTransactions", 0, transactional_ids=[step.body["transactional_id"]])
                if described.transaction_states[0].transaction_state.startswith("Prepare"):
                    continue
                if step.api == "EndTxn" or getattr(response, "error_code", 0) not in _TRY_AGAIN:
                    return response
                self.send(step)
                response = self._response(step)
        return NEVER_ENDS

    def _settle_metadata(self, step, response):
        if not isinstance(response, str) and 0 in values_of(self.symbols.answer(step, response), "error_code"):
            self.catch_up()
            if step.api in ("CreateTopics", "DeleteTopics", "CreatePartitions"):
                self._learn_topic_ids()

    def _settle_internal_topics(self, response):
        for status in getattr(response, "status", None) or ():
            if status.status_code == StatusCode.MISSING_INTERNAL_TOPICS and "failed" not in status.status_detail:
                names = status.status_detail.replace(self.symbols.prefix, "@").partition(": ")[2]
                self._settle_auto_creation(names.split(", "))

    def _settle_auto_creation(self, names):
        """Kafka answers first, and creates the topic then."""
        topics = [{"name": name} for name in names if name in TOPICS]
        with suppress(TimeoutError):
            for _ in until(_LATEST_REPLY_S):
                found = self.ask("Metadata", 12, topics=topics, allow_auto_topic_creation=False).topics
                if not any(topic.error_code for topic in found):
                    break
        if any(each["name"] not in self.topics for each in topics):
            self.catch_up()
            self._learn_topic_ids()

    def _settle_share_state(self, step, response):
        """A group notes only after the answer that its new partitions have their state."""
        if step.api == "AlterShareGroupOffsets":
            topics = response.responses
        elif response.member_epoch > 0:
            [group] = self.ask("ShareGroupDescribe", 1, group_ids=[step.body["group_id"]]).groups
            names = [{"name": name} for member in group.members for name in member.subscribed_topic_names]
            topics = self.ask("Metadata", 12, topics=names, allow_auto_topic_creation=False).topics
        else:
            return
        due, asked = _sound_partitions(topics), [{"group_id": step.body["group_id"], "topics": None}]
        with suppress(TimeoutError):
            for _ in until(_LATEST_REPLY_S):
                found = self.ask("DescribeShareGroupOffsets", 0, groups=asked)
                # Now and then Kafka leaves this one unanswered.
                if found != TIMED_OUT and due <= _sound_partitions(found.groups[0].topics):
                    return

    def _learn_topic_ids(self):
        topics, self._router.leaders = [{"name": name} for name in TOPICS], {}
        for topic in self.ask("Metadata", 12, topics=topics, allow_auto_topic_creation=False).topics:
            self.symbols.bind_topic(topic.name, None if topic.error_code else topic.topic_id)
            name = topic.name.replace(self.symbols.prefix, "@")
            self._router.leaders |= {(name, each.partition_index): each.leader_id - 1 for each in topic.partitions}

    def _settle_replicas(self):
        """Wait until every replica has all of its leader's records, and knows that the others have them."""
        ends = {}
        for broker in set(self._router.leaders.values()):
            led = [place for place, leader in self._router.leaders.items() if leader == broker]
            for name in {name for name, _ in led}:
                latest = [{"partition_index": index, "timestamp": -1} for topic, index in led if topic == name]
                found = self.ask("ListOffsets", 1, broker, replica_id=-2, topics=[{"name": name, "partitions": latest}])
                ends |= {(name, each.partition_index): each.offset for each in found.topics[0].partitions}
        topics = [
            {"topic": name, "partitions": [{"partition": index, "fetch_offset": end}]}
            for (name, index), end in ends.items()
            if end > 0
        ]
        for broker in range(len(self.target.addresses)) if topics else ():
            for _ in until():
                found = self.ask("Fetch", 12, broker, topics=topics, session_epoch=-1).responses
                if all(
                    each.error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER
                    or each.high_watermark == ends[topic.topic.replace(self.symbols.prefix, "@"), each.partition_index]
                    for topic in found
                    for each in topic.partitions
                ):
                    break
        self._may_lag = False

    def catch_up(self):
        """Odradek answers a change only when it shows, but its other brokers can be behind."""
        if len(self.target.addresses) > 1:
            self._pass_barrier()

    def _pass_barrier(self):
        """Brokers take changes in order, so once they show a later one they have acted on the first."""
        self._barriers += 1
        value = 1e9 + self._barriers
        name = self._set_barrier({"value": value})
        for broker in range(len(self.target.addresses)):
            for _ in until():
                asked = [{"entity_type": "client-id", "match_type": 0, "match": name}]
                entries = self.ask("DescribeClientQuotas", 1, broker, components=asked).entries
                if entries and entries[0].values[0].value == value:
                    break

    def _set_barrier(self, operation):
        name = "~" + self.symbols.prefix[::-1]
        entity = [{"entity_type": "client-id", "entity_name": name}]
        self.ask(
            "AlterClientQuotas", 1, entries=[{"entity": entity, "ops": [{"key": "consumer_byte_rate", **operation}]}]
        )
        return name

    @staticmethod
    def all_rights(user):
        return {"principal": f"User:{user}", "host": "*", "operation": 2, "permission_type": 3}

    def prepare(self, groups):
        """An assignment is never put off, so that answers do not depend on time."""
        self._set_groups(groups, 0)
        if self.target.logins:
            own = [{"resource_type": kind, "resource_name": "@", "resource_pattern_type": 4} for kind in (2, 3, 5)]
            self.ask("CreateAcls", 3, creations=[each | self.all_rights(user) for each in own for user in USERS])

    def tidy(self, groups, names_in_acls):
        self._set_groups(groups, 1)
        self._set_barrier({"remove": True})
        if self.target.logins:
            anything = dict.fromkeys(("resource_type_filter", "pattern_type_filter", "operation", "permission_type"), 1)
            anything |= {"principal_filter": None, "host_filter": None}
            self.ask("DeleteAcls", 3, filters=[anything | {"resource_name_filter": each} for each in names_in_acls])

    def _set_groups(self, groups, operation):
        configs = [{"name": name, "config_operation": operation, "value": text} for name, text in self._group_settings]
        resources = [{"resource_type": 32, "resource_name": group, "configs": configs} for group in groups]
        results = self.ask("IncrementalAlterConfigs", 1, resources=resources).responses
        assert not any(result.error_code for result in results), results


class KafkaSide(Side):
    # Kafka would also compute assignments in the background.
    _group_settings = (*Side._group_settings, ("consumer.assignor.offload.enable", "false"))

    def receive(self, step):
        """A JoinGroup that makes a group is answered before its record is replicated. An OffsetFetch waits for that."""
        answer = super().receive(step)
        if step.api == "JoinGroup" and len(self.target.addresses) > 1:
            self.ask("OffsetFetch", 7, group_id=step.body["group_id"], topics=[], require_stable=True)
        return answer

    def catch_up(self):
        """Kafka's brokers learn of a change after the controller has answered, and act on it after they show it."""
        self._see_all_metadata()
        self._pass_barrier()

    def _see_all_metadata(self):
        log = {"topic_name": "__cluster_metadata", "partitions": [{}]}
        end = self.ask("DescribeQuorum", 0, 0, topics=[log]).topics[0].partitions[0].high_watermark
        for broker in range(len(self.target.addresses)):
            for _ in until():
                seen = self.ask("ApiVersions", 3, broker, client_software_name="a", client_software_version="1")
                if seen.finalized_features_epoch >= end - 1:
                    break


def _sound_partitions(topics):
    return {
        (topic.topic_id, each.partition_index) for topic in topics for each in topic.partitions if not each.error_code
    }


def until(limit_s=_LONGEST_WAIT_S):
    deadline, pause_s = time.monotonic() + limit_s, 0.002
    while time.monotonic() < deadline:
        yield
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.05)
    raise TimeoutError("the broker did not settle")

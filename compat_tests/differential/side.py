"""One broker as a script sees it: requests go out, answers come back, and all that a step set off is waited for."""

import select
import time
from contextlib import suppress

from compat_tests.differential.script import HUNG_UP, NEVER_ENDS, NO_REPLY, Step, values_of
from compat_tests.differential.symbols import Symbols
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.streams_group_heartbeat import StatusCode
from tests.support.raw import RawClient

CAN_PARK = ("JoinGroup", "SyncGroup")
TOPICS = ("@a", "@b", "@c", "@d.e", "@d_e", "@other")
CHANGES_METADATA = (
    *("CreateTopics", "DeleteTopics", "CreatePartitions", "AlterConfigs", "IncrementalAlterConfigs"),
    *("AlterClientQuotas", "AlterUserScramCredentials"),
)
_TRY_AGAIN = (ErrorCode.CONCURRENT_TRANSACTIONS, ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
_LONGEST_WAIT_S = 30
_LATEST_REPLY_S = 8


class Side:
    _group_settings = (
        *(("consumer.assignment.interval.ms", "0"), ("share.assignment.interval.ms", "0")),
        *(("share.session.timeout.ms", "60000"), ("share.record.lock.duration.ms", "60000")),
        ("share.auto.offset.reset", "earliest"),
        ("streams.assignment.interval.ms", "0"),
        ("streams.initial.rebalance.delay.ms", "0"),
        ("streams.num.standby.replicas", "0"),
    )

    def __init__(self, address, prefix, base_ms):
        self.address = address
        self.symbols = Symbols(prefix, base_ms)
        self.parked = {}
        self._client = None

    def close(self):
        for client in filter(None, (self._client, *self.parked.values())):
            client.close()

    def send(self, step):
        """A request that can be parked gets its own connection, and a client id by which to tell its member id."""
        if step.api in CAN_PARK:
            client = self.parked[step.number] = RawClient(self.address, f"j{step.number}", _LONGEST_WAIT_S)
            client.request(ApiVersionsRequest(), 0)  # or a later step could overtake it while it is being accepted
        else:
            client = self._client = self._client or RawClient(self.address, "differential", _LATEST_REPLY_S)
        is_answered = step.body.get("acks") != 0
        client.send(self.symbols.request(step), step.version, expect_reply=is_answered)
        if not is_answered:  # whether the broker hangs up shows at the next request
            with suppress(ConnectionError):
                client.send(ApiVersionsRequest(), 0)

    def has_answered(self, step, wait_s=0):
        return bool(select.select([self.parked[step.number].socket], [], [], wait_s)[0])

    def receive(self, step):
        response = self._response(step)
        if step.api in ("EndTxn", "InitProducerId") and step.body.get("transactional_id"):
            response = self._see_transaction_through(step, response)
        elif step.api in CHANGES_METADATA and not step.body.get("validate_only"):
            self._settle_metadata(step, response)
        elif step.api == "Metadata" and step.body.get("allow_auto_topic_creation", True):
            self._settle_auto_creation(values_of(step.body, "name"))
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
        client = self.parked.pop(step.number) if step.api in CAN_PARK else self._client
        try:
            response = client.receive()
        except (ConnectionError, TimeoutError, IndexError) as error:
            response = NO_REPLY if isinstance(error, TimeoutError) else HUNG_UP
            self._client = None if client is self._client else self._client
        if client is not self._client:
            client.close()
        return NO_REPLY if step.body.get("acks") == 0 and response != HUNG_UP else response

    def ask(self, api, version, **body):
        """A request outside the script. Gives the response as it came."""
        step = Step(0, api, version, body)
        self.send(step)
        return self._response(step)

    def _see_transaction_through(self, step, response):
        """Markers are written after the answer. An InitProducerId that begins an abort is meant to be sent again."""
        with suppress(TimeoutError):
            for _ in _until(_LATEST_REPLY_S):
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
            if step.api in ("CreateTopics", "DeleteTopics"):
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
            for _ in _until(_LATEST_REPLY_S):
                found = self.ask("Metadata", 12, topics=topics, allow_auto_topic_creation=False).topics
                if not any(topic.error_code for topic in found):
                    break
        if any("#" + each["name"][1:] not in self.symbols.real for each in topics):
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
            for _ in _until(_LATEST_REPLY_S):
                if due <= _sound_partitions(self.ask("DescribeShareGroupOffsets", 0, groups=asked).groups[0].topics):
                    return

    def _learn_topic_ids(self):
        topics = [{"name": name} for name in TOPICS]
        for topic in self.ask("Metadata", 12, topics=topics, allow_auto_topic_creation=False).topics:
            self.symbols.bind_topic(topic.name, None if topic.error_code else topic.topic_id)

    def catch_up(self):
        """Odradek answers a change only when it shows."""

    def prepare(self, groups):
        """An assignment is never put off, so that answers do not depend on time."""
        self._set_groups(groups, 0)

    def tidy(self, groups):
        self._set_groups(groups, 1)

    def _set_groups(self, groups, operation):
        configs = [{"name": name, "config_operation": operation, "value": text} for name, text in self._group_settings]
        resources = [{"resource_type": 32, "resource_name": group, "configs": configs} for group in groups]
        results = self.ask("IncrementalAlterConfigs", 1, resources=resources).responses
        assert not any(result.error_code for result in results), results


class KafkaSide(Side):
    # Kafka would also compute assignments in the background.
    _group_settings = (*Side._group_settings, ("consumer.assignor.offload.enable", "false"))
    _barriers = 0

    def catch_up(self):
        """Kafka's broker learns of a change after the controller has answered, and acts on it after it shows it.

        It takes changes in order, so once it shows a later one it has acted on the first.
        """
        self._see_all_metadata()
        self._barriers += 1
        self._set_barrier({"value": 1e9 + self._barriers})
        self._see_all_metadata()

    def _set_barrier(self, operation):
        entity = [{"entity_type": "client-id", "entity_name": "~" + self.symbols.prefix[::-1]}]
        self.ask(
            "AlterClientQuotas", 1, entries=[{"entity": entity, "ops": [{"key": "consumer_byte_rate", **operation}]}]
        )

    def _see_all_metadata(self):
        log = {"topic_name": "__cluster_metadata", "partitions": [{}]}
        end = self.ask("DescribeQuorum", 0, topics=[log]).topics[0].partitions[0].high_watermark
        for _ in _until():
            seen = self.ask("ApiVersions", 3, client_software_name="a", client_software_version="1")
            if seen.finalized_features_epoch >= end - 1:
                return

    def tidy(self, groups):
        super().tidy(groups)
        self._set_barrier({"remove": True})


def _sound_partitions(topics):
    return {
        (topic.topic_id, each.partition_index) for topic in topics for each in topic.partitions if not each.error_code
    }


def _until(limit_s=_LONGEST_WAIT_S):
    deadline, pause_s = time.monotonic() + limit_s, 0.002
    while time.monotonic() < deadline:
        yield
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.05)
    raise TimeoutError("the broker did not settle")

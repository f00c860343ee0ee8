"""An explanation takes the difference that its row describes, and none that only looks like it."""

import pytest

from compat_tests.differential.compare import differences
from compat_tests.differential.explained import explanation_of
from compat_tests.differential.script import STILL_PARKED, Step, Steps
from odradek.wire.errors import ErrorCode


class Script:
    """Steps with made-up answers. A JoinGroup of step N that has no member id gets "jN~1"."""

    def __init__(self):
        self.steps = Steps()

    def play(self, api, body, ours, kafka=None, view=None):
        """Gives the explanation of each difference, or None. `kafka` holds the fields in which its answer differs."""
        step = Step(len(self.steps) + 1, api, 0, {"group_id": "@g"} | body)
        self.steps.append(step)
        if ours is STILL_PARKED:
            return None
        ours = self.steps.ours[step.number] = {"error_code": 0} | ours
        kafka = self.steps.kafka[step.number] = kafka if kafka is STILL_PARKED else ours | (kafka or {})
        if view:
            self.steps.views[step.number] = view
        return [getattr(explanation_of(each, self.steps), "name", None) for each in differences(step, kafka, ours)]

    def join(self, *names, member_id="", parked=False, kafka=None, **ours):
        body = {"member_id": member_id, "protocols": [{"name": name} for name in names]}
        usual = {"member_id": member_id or f"j{len(self.steps) + 1}~1", "leader": "j1~1", "protocol_name": names[0]}
        return self.play("JoinGroup", body, STILL_PARKED if parked else usual | ours, kafka)

    def leave(self, member_id):
        self.play("LeaveGroup", {"member_id": member_id}, {})

    def beat(self, epoch, topics=("@a",), pattern=None, instance_id=None, kafka_epoch=None):
        """Of a member that reaches the group's epoch at once."""
        member = {"member_id": "m", "instance_id": instance_id, "subscribed_topic_regex": pattern}
        view = {
            "group_id": "@g",
            "error_code": 0,
            "assignor_name": "range",
            "members": [member | {"member_epoch": epoch}],
        }
        view |= {"group_epoch": epoch, "assignment_epoch": epoch}
        body = {"member_id": "m", "member_epoch": 0, "subscribed_topic_names": list(topics)}
        kafka = {"member_epoch": kafka_epoch or epoch}
        return self.play("ConsumerGroupHeartbeat", body, {"member_epoch": epoch}, kafka, view)


@pytest.fixture
def script():
    return Script()


@pytest.mark.parametrize(
    ("favourites", "ours", "explanation"),
    [("ab", "a", "tie between protocols"), ("ab", "b", None), ("abb", "a", None), ("aab", "a", None)],
    ids=["a tie", "not the oldest member's", "our minority", "Kafka's minority"],
)
def test_only_a_tie_that_goes_to_the_oldest_member_excuses_another_protocol(script, favourites, ours, explanation):
    *parked, last = (("a", "b") if favourite == "a" else ("b", "a") for favourite in favourites)
    for names in parked:
        script.join(*names, parked=True)
    kafka = {"protocol_name": "b" if ours == "a" else "a"}
    assert script.join(*last, protocol_name=ours, kafka=kafka) == [explanation]


def test_a_tie_may_go_to_the_protocol_without_a_name(script):
    script.join("a", "", parked=True)
    assert script.join("", "a", protocol_name="a", kafka={"protocol_name": None}) == ["tie between protocols"]


@pytest.mark.parametrize(
    ("ours", "kafka", "explanation"),
    [("j2~1", "j3~1", "successor of a leader"), ("j3~1", "j2~1", None), ("j1~1", "j2~1", None)],
    ids=["the oldest", "a younger one", "the one that left"],
)
def test_only_the_oldest_member_is_excused_as_a_leaders_successor(script, ours, kafka, explanation):
    script.join("a"), script.join("a"), script.join("a")
    script.leave("j1~1")
    assert script.join("a", member_id="j2~1", leader=ours, kafka={"leader": kafka}) == [explanation]


@pytest.mark.parametrize("kafka", [STILL_PARKED, {"error_code": ErrorCode.INCONSISTENT_GROUP_PROTOCOL}])
def test_a_protocol_named_twice_excuses_nothing_once_its_member_has_left(script, kafka):
    script.join("a", "a")
    assert script.join("a", kafka=kafka) == ["protocol named twice"]
    script.leave("j1~1")
    assert script.join("a", kafka=kafka) == [None]


def test_a_protocol_named_twice_excuses_nothing_about_other_protocols(script):
    script.join("a", "b", "c", "c")
    assert script.join("a", kafka={"error_code": ErrorCode.INCONSISTENT_GROUP_PROTOCOL}) == [None]
    assert script.join("a", "b", kafka={"protocol_name": "b"}) == [None]


def test_a_rebalance_is_excused_only_for_the_join_that_adds_or_drops_a_repeat(script):
    def rejoin(*names):
        return script.join(*names, member_id="j1~1", generation_id=1, kafka={"generation_id": 2})

    script.join("a", "b")
    assert rejoin("a", "b", "b") == ["rejoin that differs by a repeat"]
    assert rejoin("a", "b", "b") == rejoin("b", "a") == [None]


def test_a_pattern_excuses_only_the_epoch_in_which_it_matched(script):
    script.play("CreateTopics", {}, {"topics": [{"name": "@b", "error_code": 0}, {"name": "@c", "error_code": 37}]})
    assert script.beat(2, pattern="@c", kafka_epoch=1) == [None]
    assert script.beat(3, pattern="@b", kafka_epoch=2) == ["patterns are matched at once"]
    script.beat(4)
    assert script.beat(4, kafka_epoch=3) == [None]


def test_an_upgrade_that_cuts_a_round_short_excuses_no_later_epoch(script):
    script.join("a")
    assert script.beat(2, topics=[], kafka_epoch=1) == ["upgrade that cuts a round short"]
    assert script.beat(3, kafka_epoch=2) == [None]


def test_a_new_instance_id_excuses_only_whether_the_group_is_listed_as_stable(script):
    def listed(kafka, ours, states_filter=()):
        kafka, ours = ([{"group_id": "@g", "group_state": state}] if state else [] for state in (kafka, ours))
        return script.play("ListGroups", {"states_filter": states_filter}, {"groups": ours}, {"groups": kafka})

    script.beat(2)
    assert listed("Stable", "Reconciling") == [None]
    script.beat(2, instance_id="i1")
    assert listed("Stable", "Reconciling") == listed("Stable", None, ["Stable"]) == ["member with a new instance id"]
    assert listed("Stable", "Empty") == listed("Stable", None) == [None]


@pytest.mark.parametrize(
    ("side", "resource_type", "name", "keys", "explanation"),
    [
        ("kafka", 4, "queued.max.requests", None, "settings without an effect"),
        ("kafka", 4, "num.io.threads", None, "settings without an effect"),
        ("kafka", 4, "num.io.threads", ["num.io.threads"], None),
        ("kafka", 4, "num.partitions", None, None),
        ("kafka", 4, "never.heard.of", None, None),
        ("kafka", 32, "share.assignor.offload.enable", None, "settings without an effect"),
        ("kafka", 32, "share.isolation.level", None, None),
        ("kafka", 32, "consumer.session.timeout.ms", None, None),
        ("ours", 4, "max.inflated.batch.bytes", None, "settings that kafka lacks"),
        ("ours", 4, "zookeeper.connect", None, "settings that kafka lacks"),
        ("ours", 4, "num.partitions", None, None),
        ("ours", 4, "never.heard.of", None, None),
    ],
)
def test_only_known_settings_may_be_listed_by_one_broker_alone(script, side, resource_type, name, keys, explanation):
    listed = {"kafka": [], "ours": [], side: [{"name": name, "config_source": 5}]}
    kafka, ours = ({"results": [{"resource_type": resource_type, "configs": each}]} for each in listed.values())
    body = {"resources": [{"resource_type": resource_type, "configuration_keys": keys}]}
    assert script.play("DescribeConfigs", body, ours, kafka) == [explanation]


@pytest.mark.parametrize(
    ("operations", "kafka", "ours", "is_meant"),
    [
        ([4], "UNKNOWN_SERVER_ERROR", "INVALID_REQUEST", True),
        ([3, 4], "UNKNOWN_SERVER_ERROR", "INVALID_CONFIG", True),
        ([4, 3], "INVALID_CONFIG", "INVALID_REQUEST", True),
        ([0, 4], "UNKNOWN_SERVER_ERROR", "INVALID_CONFIG", False),
        ([3, 4], "UNKNOWN_SERVER_ERROR", "NONE", False),
        ([3, 2], "INVALID_CONFIG", "INVALID_REQUEST", False),
    ],
)
def test_of_an_unknown_operation_and_a_bad_list_edit_either_may_decide(script, operations, kafka, ours, is_meant):
    body = {"resources": [{"configs": [{"config_operation": operation} for operation in operations]}]}
    kafka, ours = ({"responses": [{"error_code": ErrorCode[name]}]} for name in (kafka, ours))
    explanations = script.play("IncrementalAlterConfigs", body, ours, kafka)
    assert explanations == ["unknown config operation" if is_meant else None]


@pytest.mark.parametrize(
    ("isolation_level", "ours", "explanation"),
    [(1, 3, "latest committed offset below the start"), (1, 4, None), (0, 3, None)],
)
def test_only_the_log_start_is_excused_as_the_latest_committed_offset(script, isolation_level, ours, explanation):
    def answer(**fields):
        return {"topics": [{"name": "@a", "partitions": [{"partition_index": 0, **fields}]}]}

    script.play("DeleteRecords", {}, answer(low_watermark=3))
    body = answer(timestamp=-1) | {"isolation_level": isolation_level}
    assert script.play("ListOffsets", body, answer(offset=ours), answer(offset=0)) == [explanation]

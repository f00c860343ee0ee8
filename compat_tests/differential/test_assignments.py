"""The judge of assignments lets another choice pass, and no worse one."""

import pytest

from compat_tests.differential.assignments import Views, fault_of
from compat_tests.differential.examples.made_up import group, member, partitions


def consumers(text, epoch=3):
    """The text "01 2" gives partitions 0 and 1 to the first member, and 2 to the second."""
    members = [member(f"m{at}", epoch, [*map(int, held.strip("-"))]) for at, held in enumerate(text.split())]
    return group(*members, epoch=epoch, assignor_name="uniform")


def threads(text):
    view = consumers(text)
    for each in view["members"]:
        tasks = [{"subtopology_id": "0", "partitions": each["assignment"]["topic_partitions"][0]["partitions"]}]
        each |= {"process_id": each["member_id"], "target_assignment": {"active_tasks": tasks}}
    return view


def fault(kind, kafka, ours, before=None):
    found = fault_of(f"{kind}GroupDescribe", before, Views(kafka, ours))
    return found and found[0]


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        ("1 23 0", None),
        ("0 2 1", "partitions given out"),
        ("01 23 1", "partitions given out"),
        ("01 23 -", "loads"),
        ("2 03 1", "partitions moved"),
    ],
)
def test_a_consumer_groups_assignment_is_whole_even_and_sticky(ours, expected):
    before = Views(consumers("01 23", 2), consumers("01 23", 2))
    assert fault("Consumer", consumers("01 2 3"), consumers(ours), before) == expected


@pytest.mark.parametrize(("ours", "expected"), [(("012", "3 0", " 1"), None), (("0123", " 0", " 1"), "loads")])
def test_with_unlike_subscriptions_loads_may_be_less_even_if_no_single_move_helps(ours, expected):
    def view(*shares):
        """The text "3 0" is partition 3 of the first topic and partition 0 of the second."""
        members = []
        for at, (share, topics) in enumerate(zip(shares, (["@a"], ["@a", "@b"], ["@b"]), strict=True)):
            held = zip(("#a", "#b"), share.split(" "), strict=False)
            target = {"topic_partitions": [{"topic_id": each, "partitions": [*map(int, text)]} for each, text in held]}
            members.append(member(f"m{at}", subscribed_topic_names=topics, target_assignment=target))
        return group(*members, assignor_name="uniform")

    assert fault("Consumer", view("01", "23", " 01"), view(*ours)) == expected


def test_a_partition_goes_only_to_a_subscriber():
    def view(*topic_ids):
        first, second = ({"target_assignment": partitions(0, topic_id=each)} for each in topic_ids)
        return group(member("m0", **first), member("m1", subscribed_topic_names=["@b"], **second))

    assert fault("Consumer", view("#a", "#b"), view("#b", "#a")) == "partitions of other topics"


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        ("1 0 1", None),
        ("0 0 0", "partitions given out"),
        ("01 0 0", "members on one partition"),
        ("0 1 -", "idle members"),
        ("01 0 1", None),
    ],
)
def test_a_share_groups_assignment_is_whole_and_even(ours, expected):
    assert fault("Share", consumers("0 1 0"), consumers(ours)) == expected


@pytest.mark.parametrize(
    ("kafka", "ours", "expected"),
    [("0 1 2 0 1", "01 1 2 0 2", None), ("01 23", "012 3", "loads"), ("0 1 2 0", "012 0 1 2", "loads")],
)
def test_a_share_groups_loads_are_even_though_kafka_may_leave_a_place_empty(kafka, ours, expected):
    assert fault("Share", consumers(kafka), consumers(ours)) == expected


@pytest.mark.parametrize(
    ("ours", "expected"), [("23 01", None), ("01 2", "tasks given out"), ("0123 -", "greatest load")]
)
def test_a_streams_groups_assignment_is_whole_and_even(ours, expected):
    assert fault("Streams", threads("01 23"), threads(ours)) == expected

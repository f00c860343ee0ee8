"""Judges our assignment by Kafka's where the two may differ, since Kafka's follows the order of its hash tables.

Ours must give out the same partitions, only to their subscribers, as evenly, and with no more of them moved.
"""

from collections import Counter
from typing import NamedTuple

from odradek.coordinator.groups.consumer.assignors import Subscriber, assign_uniformly

DESCRIBED_BY = {f"{kind}GroupHeartbeat": f"{kind}GroupDescribe" for kind in ("Consumer", "Share", "Streams")}
_ROLES = ("active_tasks", "standby_tasks")


class Views(NamedTuple):
    """How the two brokers describe a group after a step."""

    kafka: dict
    ours: dict

    @property
    def targets(self):
        """For each broker, by member. A share group shows no target, only what each member was told."""
        return [
            {each["member_id"]: units(each.get("target_assignment", each["assignment"])) for each in view["members"]}
            for view in self
        ]

    @property
    def differ(self):
        kafka, ours = self.targets
        return kafka != ours


def units(assignment):
    """Return an assignment's partitions or tasks: each a topic id, or a role and a subtopology, with an index."""
    return {
        (each.get("topic_id") or (name, each["subtopology_id"]), index)
        for name in ("topic_partitions", *_ROLES)
        for each in assignment.get(name) or ()
        for index in each["partitions"]
    }


def fault_of(api, before, now):
    """Return the measure in which our assignment is worse, with Kafka's value and ours, or None.

    `before` has the views after the group's last step, if it had one.
    """
    if not now.differ or any(each["assignment_epoch"] != each["group_epoch"] for each in now):
        return None
    measures = {"Con": _of_consumers, "Sha": _of_share_consumers, "Str": _of_streams}[api[:3]](before, now)
    return next(((name, kafka, ours) for name, kafka, ours, is_sound in measures if not is_sound), None)


def _equal(name, kafka, ours):
    return name, kafka, ours, kafka == ours


def _no_greater(name, kafka, ours):
    return name, kafka, ours, ours <= kafka


def _given_out(target):
    return sorted(unit for held in target.values() for unit in held)


def _loads(target):
    """From the greatest, so that the more even of two compares as less."""
    return sorted(map(len, target.values()), reverse=True)


def _moved(before, after):
    kept = set(_given_out(after))
    return sum(len((held & kept) - after[member]) for member, held in before.items() if member in after)


def _subscriptions(view):
    return {each["member_id"]: frozenset(each["subscribed_topic_names"]) for each in view["members"]}


def _strays(view, target):
    """The partitions that went to a member which does not subscribe to their topic."""
    subscribed = _subscriptions(view)
    return [
        (member, topic_id)
        for member, held in target.items()
        for topic_id, _ in held
        if "@" + topic_id[1:] not in subscribed[member] and not topic_id.endswith("-old")
    ]


def _of_consumers(before, now):
    kafka, ours = now.targets
    yield _equal("members", sorted(kafka), sorted(ours))
    yield _equal("partitions given out", _given_out(kafka), _given_out(ours))
    yield _equal("partitions of other topics", *map(_strays, now, now.targets))
    if now.ours["assignor_name"] == "uniform":  # ranges go by the order of the members, and not by their loads
        is_even = _loads(ours) <= _loads(kafka) or not _can_be_evened(now.ours, ours)
        yield "loads", _loads(kafka), _loads(ours), is_even
    if before and before.ours["assignment_epoch"] != now.ours["assignment_epoch"] and _are_alike(now.ours):
        kafkas_last, our_last = before.targets
        if kafkas_last != our_last:  # so our assignor is given what Kafka's was
            ours = _reassigned(kafkas_last, kafka)
        yield _no_greater("partitions moved", _moved(kafkas_last, kafka), _moved(kafkas_last, ours))


def _can_be_evened(view, target):
    """Whether a partition has a subscriber with two fewer than its owner.

    Kafka's assignor stops when none has. With unlike subscriptions that can happen at several loads, and which of them
    it reaches depends on its order.
    """
    return any(
        "@" + topic_id[1:] in topics and len(held) - len(target[member]) > 1
        for held in target.values()
        for topic_id, _ in held
        for member, topics in _subscriptions(view).items()
    )


def _are_alike(view):
    return len(set(_subscriptions(view).values())) == 1


def _reassigned(last, target):
    sizes = Counter(topic_id for topic_id, _ in _given_out(target))
    members = [Subscriber(each, None, frozenset(sizes), frozenset(last.get(each, ()))) for each in target]
    return {member: set(held) for member, held in assign_uniformly(members, sizes).items()}


def _of_share_consumers(_, now):
    kafka, ours = now.targets
    yield _equal("members", sorted(kafka), sorted(ours))
    yield _equal("partitions of other topics", *map(_strays, now, now.targets))
    if all(each["member_epoch"] == view["assignment_epoch"] for view in now for each in view["members"]):
        yield _equal("partitions given out", *(sorted(set(_given_out(each))) for each in now.targets))
        crowds = (max(Counter(_given_out(each)).values(), default=0) for each in now.targets)
        yield _no_greater("members on one partition", *crowds)
        yield _no_greater("idle members", *(_loads(each).count(0) for each in now.targets))
        if _are_alike(now.ours):
            yield "loads", _loads(kafka), _loads(ours), _loads(ours) <= max(_loads(kafka), _full_loads(kafka))


def _full_loads(target):
    """The even loads when every partition has all the members that Kafka's assignor aims at.

    Its order can leave a place empty: five members of three partitions then have one each, and else one has two.
    """
    members, partitions = len(target), len(set(_given_out(target)))
    if not partitions:
        return []
    least, spare = divmod(-(-members // partitions) * partitions, members)
    return [least + 1] * spare + [least] * (members - spare)


def _of_streams(_, now):
    kafka, ours = now.targets
    yield _equal("members", sorted(kafka), sorted(ours))
    yield _equal("tasks given out", _given_out(kafka), _given_out(ours))
    yield _equal("tasks twice in one process", *map(_doubled, now, now.targets))
    # Kafka's own balance depends on its order, by as much as one task.
    loads = [max(_loads(each)) for each in now.targets]
    yield "greatest load", *loads, loads[1] <= loads[0] + 1


def _doubled(view, target):
    copies = Counter(
        (each["process_id"], subtopology, index)
        for each in view["members"]
        for (_, subtopology), index in target[each["member_id"]]
    )
    return sorted(copy for copy, count in copies.items() if count > 1)

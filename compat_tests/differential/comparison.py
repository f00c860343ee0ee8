"""Plays one script at both brokers, step by step, under names that nothing else uses, and compares the answers."""

import select
import time
from collections import Counter
from secrets import token_hex

from compat_tests.differential.assignments import DESCRIBED_BY, Views, fault_of
from compat_tests.differential.compare import Difference, differences
from compat_tests.differential.explained import explanation_of
from compat_tests.differential.explained.group_history import error_of
from compat_tests.differential.explained.registry import After
from compat_tests.differential.script import (
    GROUPS,
    HUNG_UP,
    NEVER_ENDS,
    POOLS,
    STILL_PARKED,
    TIMED_OUT,
    Step,
    Steps,
    nodes,
    values_of,
)
from compat_tests.differential.side import CAN_PARK, TOPICS, KafkaSide, Side
from odradek.wire.errors import ErrorCode

_ALL_GROUPS = (*GROUPS, *POOLS.values())

# Later than the brokers' clocks, so that no marker is ever the newest record, but within what Kafka accepts.
_BASE_AHEAD_MS = 30 * 60 * 1000
_LATEST_ANSWER_S = 3


class Comparison:
    def __init__(self, kafka, odradek, parked_after_s=0.01):
        """A request that neither broker answers within `parked_after_s` counts as parked."""
        prefix, base_ms = f"diff-{token_hex(5)}-", time.time_ns() // 1_000_000 + _BASE_AHEAD_MS
        self.kafka, self.ours = self.sides = (
            KafkaSide(kafka, prefix, base_ms),
            Side(odradek, prefix, base_ms),
        )
        self.steps = Steps()
        self.unexplained = []
        self.explained = Counter()
        self.compared = Counter()
        self.ending = None
        """Why the script cannot go on, if the brokers are in different states for a known reason."""
        self.due = []
        """The steps that must come next: they show a difference at its cause, or empty a group."""
        self.emptied = Counter()
        """By reason, the groups whose members had to leave, to bring the brokers back into the same state."""
        self.parked = []
        self._split = {}
        self._topics_before = set()
        self._parked_after_s = parked_after_s

    def __enter__(self):
        for side in self.sides:
            side.prepare(_ALL_GROUPS)
        return self

    def __exit__(self, *_):
        acls = [step.body for step in self.steps if step.api == "CreateAcls"]
        for side in self.sides:
            try:
                _remove_all(side, self.steps)
                side.tidy(_ALL_GROUPS, {"@", *values_of(acls, "resource_name")})
            finally:
                side.close()

    @property
    def is_over(self):
        """Once the two are in different states, more differences would say nothing."""
        return bool(self.ending or self.unexplained)

    def play(self, step):
        """Kafka's answers that the step brought, each with the step that it answers."""
        if self.due and self.due.pop(0).body != step.body:
            self.ending = "a replay took another course"
            return []
        self.steps.append(step)
        self._topics_before = self.kafka.topics | self.ours.topics
        for side in self.sides:
            side.send(step)
        answers = []
        if step.api in CAN_PARK:
            self.parked.append(step)
            self._give_time_to_answer(step)
        else:
            answers.append(self._judge(step, *(side.receive(step) for side in self.sides)))
        if step.api == "LeaveGroup":
            self._let_an_empty_round_close(step.body["group_id"])
        while step := next(filter(self._is_released, reversed(self.parked)), None):
            self.parked.remove(step)
            late = [
                side.receive(step) if side.has_answered(step, _LATEST_ANSWER_S) else STILL_PARKED for side in self.sides
            ]
            answers.append(self._judge(step, *late))
        while self._split and not self.is_over:
            self._empty(*self._split.popitem())
        return answers

    def _give_time_to_answer(self, step):
        """Round trips through the same coordinator make the wait as long as the machine is slow."""
        sockets = [side.parked[step.number].socket for side in self.sides]
        for _ in range(2):
            if select.select(sockets, [], [], self._parked_after_s)[0]:
                return
            for side in self.sides:
                side.ask("DescribeGroups", 0, groups=[step.body["group_id"]])

    def _let_an_empty_round_close(self, group_id):
        """A round with no member that waits for a handed-out id has a timeout of 0, which takes Kafka a moment."""

        def is_open(side):
            return side.ask("DescribeGroups", 0, groups=[group_id]).groups[0].group_state == "PreparingRebalance"

        deadline = time.monotonic() + _LATEST_ANSWER_S
        while is_open(self.kafka) != is_open(self.ours) and time.monotonic() < deadline:
            time.sleep(self._parked_after_s)

    def _is_released(self, step):
        return not self.is_over and any(side.has_answered(step) for side in self.sides)

    def _has_random_order(self, members):
        """Assignors sort dynamic members by id, and a KIP-848 group makes up ids that are random from the start."""
        ids = [member["member_id"] for member in members if member["instance_id"] is None]
        kafka, ours = ([side.symbols.real.get(each, each) for each in ids] for side in self.sides)
        return [*map(sorted(kafka).index, kafka)] != [*map(sorted(ours).index, ours)]

    def _empty(self, group_id, reason):
        """Have all members leave. Classic ones go first and together, so that the group keeps its protocol."""
        self.emptied[reason] += 1
        kinds = {api: self.ours.view(describe, group_id)["members"] for api, describe in DESCRIBED_BY.items()}
        classic = [each["member_id"] for each in kinds["ConsumerGroupHeartbeat"] if each["member_type"] == 0]
        step = Step(0, "DescribeGroups", 0, {"groups": [group_id]})
        self.ours.send(step)
        classic += values_of(self.ours.receive(step), "member_id")
        if classic:
            members = [{"member_id": each} for each in classic]
            self.due.append(Step(0, "LeaveGroup", 3, {"group_id": group_id, "members": members}))
        for api, members in kinds.items():
            for member_id in sorted(set(values_of(members, "member_id")) - set(classic)):
                self.due.append(Step(0, api, 0, {"group_id": group_id, "member_id": member_id, "member_epoch": -1}))
        if kinds["StreamsGroupHeartbeat"]:  # the epoch of its endpoints would outlast the members
            self.due.append(Step(0, "DeleteGroups", 2, {"groups_names": [group_id]}))

    def _look_at_the_group(self, step, kafka, ours):
        """Judge the assignment, and follow up the two causes that show in no answer of their own."""
        is_classic = self.steps.views and step.api in ("JoinGroup", "LeaveGroup")
        if step.api not in DESCRIBED_BY and not is_classic:
            return
        group_id, api = step.body["group_id"], DESCRIBED_BY.get(step.api, "ConsumerGroupDescribe")
        now = Views(*(side.view(api, group_id) for side in self.sides))
        if api == "ConsumerGroupDescribe":
            last = next((each for each in reversed(self.steps.views.values()) if each["group_id"] == group_id), {})
            self.steps.views[step.number] = now.ours
            if step.api == "JoinGroup" and last.get("members") and now.ours["error_code"]:
                self.due.append(Step(0, "DescribeGroups", 5, {"groups": [group_id]}))
            is_a_stranger = values_of(ours, "error_code") == [ErrorCode.UNKNOWN_MEMBER_ID]
            if step.api == "JoinGroup" and is_a_stranger and now.ours["group_state"] == "Empty":
                self.due.append(Step(0, "DeleteGroups", 2, {"groups_names": [group_id]}))
        if now.ours["error_code"] or now.kafka["error_code"]:
            return
        before, self.steps.assignments[group_id] = self.steps.assignments.get(group_id), now
        if error_of(kafka) != error_of(ours):  # that is the difference to be explained
            return
        is_free = now.ours.get("assignor_name") != "range" or self._has_random_order(now.ours["members"])
        if not (now.differ and is_free and (len(now.ours["members"]) > 1 or api == "ShareGroupDescribe")):
            return
        if fault := fault_of(api, before if group_id in POOLS.values() else None, now):
            name, kafka, ours = fault
            self.unexplained.append(Difference(step, f"(assignment) {name}", kafka, ours))
            return
        self.steps.other_choices.add(step.number)
        if group_id in GROUPS and api != "ShareGroupDescribe" and not self.due:
            self._split[group_id] = "the assignors chose differently"

    def _judge(self, step, kafka, ours):
        self.steps.kafka[step.number], self.steps.ours[step.number] = kafka, ours
        self.steps.created[step.number] = (self.kafka.topics & self.ours.topics) - self._topics_before
        self._look_at_the_group(step, kafka, ours)
        if kafka == ours == TIMED_OUT:
            self.ending = "neither broker answered in time"
            return step, kafka
        self.compared[step.api, step.version] += 1
        if kafka == ours == NEVER_ENDS:
            self.ending = "a forged marker keeps both coordinators from ending a transaction"
        if kafka == ours == HUNG_UP and any(earlier.api == "ShareFetch" for earlier in self.steps):
            self.ending = "a hang-up ends all the connection's share sessions, and on Kafka only the latest"
        for difference in differences(step, kafka, ours):
            explanation = explanation_of(difference, self.steps)
            if not explanation:
                self.unexplained.append(difference)
                continue
            self.explained[explanation.name] += 1
            if explanation.after is After.END:
                self.ending = explanation.name
            elif explanation.after is After.EMPTY_THE_GROUP:
                self._split[step.body["group_id"]] = explanation.name
        return step, kafka


def _remove_all(side, steps):
    """A transactional id cannot be deleted, but its transaction can be ended."""
    for symbol in [symbol for symbol in side.symbols.real if symbol[0] == "s"]:
        side.ask("Fetch", 7, session_id=symbol, session_epoch=-1)
    for name in {step.body.get("transactional_id") for step in steps if step.api == "InitProducerId"} - {None, ""}:
        side.ask("InitProducerId", 0, transactional_id=name, transaction_timeout_ms=60_000)
    for api, describe in DESCRIBED_BY.items():
        for name in (*GROUPS, POOLS[api]):
            for each in side.ask(describe, 1, group_ids=[name]).groups[0].members:
                side.ask(api, 1, group_id=name, member_id=each.member_id, member_epoch=-1)
    known = [{"member_id": symbol} for symbol in side.symbols.real if "~" in symbol]
    for name in GROUPS:
        [group] = side.ask("DescribeGroups", 5, groups=[name]).groups
        members = [{"member_id": member.member_id} for member in group.members]
        side.ask("LeaveGroup", 3, group_id=name, members=members + known)
    for name in _ALL_GROUPS:
        side.ask("DeleteGroups", 2, groups_names=[name])
    side.ask("DeleteTopics", 5, topic_names=list(TOPICS), timeout_ms=30_000)
    for step in steps:
        if step.api == "AlterClientQuotas":
            entries = [
                {"entity": node["entity"], "ops": [{"key": key, "remove": True} for key in set(values_of(node, "key"))]}
                for node in nodes(step.body)
                if "entity" in node
            ]
            side.ask(step.api, 1, entries=entries)
    users = {(node["name"], node["mechanism"]) for step in steps for node in step.body.get("upsertions", ())}
    for name, mechanism in users:
        side.ask("AlterUserScramCredentials", 0, deletions=[{"name": name, "mechanism": mechanism}])

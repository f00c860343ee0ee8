"""Plays one script at both brokers, step by step, under names that nothing else uses, and compares the answers."""

import select
import time
from collections import Counter
from secrets import token_hex

from compat_tests.differential.compare import differences
from compat_tests.differential.explained import explanation_of
from compat_tests.differential.script import HUNG_UP, NEVER_ENDS, STILL_PARKED, Step, Steps, nodes, values_of
from compat_tests.differential.side import CAN_PARK, TOPICS, KafkaSide, Side
from odradek.coordinator.groups.streams.tasks import tasks_in

GROUPS = ("@g", "@h")

# Later than the brokers' clocks, so that no marker is ever the newest record, but within what Kafka accepts.
_BASE_AHEAD_MS = 30 * 60 * 1000
_LATEST_ANSWER_S = 3


class Comparison:
    def __init__(self, kafka_address, odradek_address, parked_after_s=0.01):
        """A request that neither broker answers within `parked_after_s` counts as parked."""
        prefix, base_ms = f"diff-{token_hex(5)}-", time.time_ns() // 1_000_000 + _BASE_AHEAD_MS
        self.kafka, self.ours = self.sides = (
            KafkaSide(kafka_address, prefix, base_ms),
            Side(odradek_address, prefix, base_ms),
        )
        self.steps = Steps()
        self.unexplained = []
        self.explained = Counter()
        self.compared = Counter()
        self.ending = None
        """Why the script cannot go on, if the brokers are in different states for a known reason."""
        self.parked = []
        self._parked_after_s = parked_after_s

    def __enter__(self):
        for side in self.sides:
            side.prepare(GROUPS)
        return self

    def __exit__(self, *_):
        for side in self.sides:
            try:
                _remove_all(side, self.steps)
                side.tidy(GROUPS)
            finally:
                side.close()

    @property
    def is_over(self):
        """Once the two are in different states, more differences would say nothing."""
        return bool(self.ending or self.unexplained)

    def play(self, step):
        """Kafka's answers that the step brought, each with the step that it answers."""
        self.steps.append(step)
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

    def _view(self, group_id):
        step = Step(0, "ConsumerGroupDescribe", 1, {"group_ids": [group_id]})
        self.ours.send(step)
        return self.ours.receive(step)["groups"][0]

    def _has_random_order(self, members):
        """Assignors sort dynamic members by id, and a KIP-848 group makes up ids that are random from the start."""
        ids = [member["member_id"] for member in members if member["instance_id"] is None]
        kafka, ours = ([side.symbols.real.get(each, each) for each in ids] for side in self.sides)
        return [*map(sorted(kafka).index, kafka)] != [*map(sorted(ours).index, ours)]

    def _broke_a_tie_differently(self, group_id):
        """Among equally loaded members, Kafka's sticky assignor follows the order of its hash tables."""
        targets = [
            {member.member_id: member.target_assignment for member in group.members}
            for side in self.sides
            for group in side.ask("StreamsGroupDescribe", 0, group_ids=[group_id]).groups
        ]
        kafka, ours = (sorted(len(tasks_in(each.active_tasks)) for each in side.values()) for side in targets)
        return targets[0] != targets[1] and len(ours) > 1 and kafka == ours

    def _judge(self, step, kafka, ours):
        self.steps.kafka[step.number], self.steps.ours[step.number] = kafka, ours
        if step.api == "ConsumerGroupHeartbeat" or (self.steps.views and step.api in ("JoinGroup", "LeaveGroup")):
            self.steps.views[step.number] = self._view(step.body["group_id"])
        if self._has_random_order(self.steps.views.get(step.number, {}).get("members", ())):
            self.ending = "random member ids decide the assignment"
            return step, kafka
        is_streams = step.api == "StreamsGroupHeartbeat" and values_of([kafka, ours], "error_code") == [0, 0]
        if is_streams and self._broke_a_tie_differently(step.body["group_id"]):
            self.ending = "a tie decides the assignment of tasks"
            return step, kafka
        self.compared[step.api, step.version] += 1
        if kafka == ours == NEVER_ENDS:
            self.ending = "a forged marker keeps both coordinators from ending a transaction"
        if kafka == ours == HUNG_UP and any(earlier.api == "ShareFetch" for earlier in self.steps):
            self.ending = "a hang-up ends all the connection's share sessions, and on Kafka only the latest"
        for difference in differences(step, kafka, ours):
            if explanation := explanation_of(difference, self.steps):
                self.explained[explanation.name] += 1
                self.ending = explanation.name if explanation.diverges else self.ending
            else:
                self.unexplained.append(difference)
        return step, kafka


def _remove_all(side, steps):
    """A transactional id cannot be deleted, but its transaction can be ended."""
    for symbol in [symbol for symbol in side.symbols.real if symbol[0] == "s"]:
        side.ask("Fetch", 7, session_id=symbol, session_epoch=-1)
    for name in {step.body.get("transactional_id") for step in steps if step.api == "InitProducerId"} - {None, ""}:
        side.ask("InitProducerId", 0, transactional_id=name, transaction_timeout_ms=60_000)
    for kind in ("Consumer", "Share", "Streams"):
        for group in side.ask(f"{kind}GroupDescribe", 1, group_ids=list(GROUPS)).groups:
            for each in group.members:
                side.ask(f"{kind}GroupHeartbeat", 1, group_id=group.group_id, member_id=each.member_id, member_epoch=-1)
    known = [{"member_id": symbol} for symbol in side.symbols.real if "~" in symbol]
    for group in side.ask("DescribeGroups", 5, groups=list(GROUPS)).groups:
        members = [{"member_id": member.member_id} for member in group.members]
        side.ask("LeaveGroup", 3, group_id=group.group_id, members=members + known)
    side.ask("DeleteGroups", 2, groups_names=list(GROUPS))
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

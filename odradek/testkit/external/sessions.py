"""Waits after a test until the group members that its services left behind have timed out.

They would keep their partitions from the next test. Nothing tells them from the members of somebody else's program, so
they are not removed.
"""

from contextlib import suppress

import trio

from odradek.client.errors import Failure
from odradek.client.groups import describe_group
from odradek.testkit.external.kafka import ExternalKafka
from odradek.testkit.external.ownership import groups_with_members, topics_read_by

SESSION_S = 45  # the default of Java's and librdkafka's consumers
_SLACK_S = 5
_WORTH_A_REMARK_S = 20
_LOOK_AGAIN_S = 0.2


async def wait_for_sessions_to_end(kafka: ExternalKafka) -> list[str]:
    """Returns a sentence for each group that took long."""
    if not kafka.harness.services.all:
        return []
    client, ownership, start = kafka.client, kafka.ownership, trio.current_time()
    remarks, names = [], set[str]()
    with suppress(Failure):
        names = await groups_with_members(client) - ownership.busy_groups - ownership.groups
    for name in sorted(names):
        with suppress(Failure), trio.move_on_at(start + SESSION_S + _SLACK_S):  # we may not see every group
            while await _has_members_on_our_topics(kafka, name):
                if trio.current_time() - start > _WORTH_A_REMARK_S and (remark := _remark(name)) not in remarks:
                    remarks.append(remark)
                await trio.sleep(_LOOK_AGAIN_S)
    return remarks


async def _has_members_on_our_topics(kafka: ExternalKafka, name: str) -> bool:
    group = await describe_group(kafka.client, name)
    if not (group and group.members):
        return False
    topics = await topics_read_by(kafka.client, group)
    return topics <= kafka.ownership.topics_ever and bool(topics or name in kafka.ownership.named_groups)


def _remark(name: str) -> str:
    return (
        f"The group {name!r} kept its members long after this test, which waited for them. "
        "Close a service's consumers at SIGTERM, or lower their session.timeout.ms"
    )

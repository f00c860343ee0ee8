"""Moves one member a step towards its target.

This is what keeps a task from being active twice, and a process from having two copies of it, which would share a state
directory. A member first gives up what it must. A task that only changes its role stays with the member throughout, so
that its state is never closed.

Kafka's counterpart is `CurrentAssignmentBuilder`.
"""

from msgspec.structs import replace

from odradek.coordinator.groups.handover import RebalanceTimeout
from odradek.coordinator.groups.streams.draft import Draft
from odradek.coordinator.groups.streams.group import Member, MemberState, StreamsGroup
from odradek.coordinator.groups.streams.tasks import NO_TASKS, Task, Tasks


def reconcile(draft: Draft, member_id: str, owned: Tasks | None) -> Member:
    """Move the member one step, and return it as it then is.

    `owned` is what the member says that it has. None means no news, so it may have all that it was ever given.
    """
    group = draft.group
    member = group.members[member_id]
    if member.has_reached(group.assignment_epoch):
        return member
    if member.state is MemberState.UNREVOKED and (owned is None or owned.overlaps(member.revoking)):
        return member
    moved = replace(_step(group, member, owned), previous_epoch=member.epoch)
    if moved != member:
        draft.put_assignment(moved)
        if moved.state is MemberState.UNREVOKED:
            draft.builder.schedule(RebalanceTimeout(group.id, member_id), moved.profile.rebalance_timeout_ms)
        else:
            draft.builder.cancel(RebalanceTimeout(group.id, member_id))
    return moved


def _step(group: StreamsGroup, member: Member, owned: Tasks | None) -> Member:
    has, target = member.assigned, group.targets.get(member.id, NO_TASKS)
    kept_active = has.active & target.active
    new_active = frozenset(task for task in target.active - has.active if _may_be_active(group, member, task))
    new_standby = frozenset(task for task in target.standby - has.standby if _may_be_standby(group, member, task))
    # A demoted task is a standby at once, and a promoted one stays a standby until it is active.
    kept_standby = (has.standby & (target.standby | target.active)) | (new_standby & has.active)
    lost = Tasks(has.active - kept_active, has.standby - kept_standby)
    if lost and (owned is None or owned.overlaps(lost)):
        return replace(
            member,
            epoch=member.epoch + 1 if member.state is MemberState.UNREVOKED else member.epoch,
            state=MemberState.UNREVOKED,
            assigned=Tasks(kept_active, kept_standby),
            revoking=lost,
            active_since={task: member.active_since[task] for task in has.active},
        )
    assigned = Tasks(kept_active | new_active, (kept_standby | new_standby) - new_active)
    return replace(
        member,
        epoch=group.assignment_epoch,
        state=MemberState.STABLE if assigned == target else MemberState.UNRELEASED,
        assigned=assigned,
        revoking=NO_TASKS,
        active_since={task: member.active_since[task] for task in kept_active}
        | dict.fromkeys(new_active, group.assignment_epoch),
    )


def _may_be_active(group: StreamsGroup, member: Member, task: Task) -> bool:
    if task in group.active_owners:
        return False
    return task in member.assigned.standby or not _is_standby_in_process(group, member, task)


def _may_be_standby(group: StreamsGroup, member: Member, task: Task) -> bool:
    owner = group.active_owners.get(task)
    if owner is not None and _shares_process(group, member, owner) and task not in member.assigned.active:
        return False
    return not _is_standby_in_process(group, member, task)


def _is_standby_in_process(group: StreamsGroup, member: Member, task: Task) -> bool:
    return any(_shares_process(group, member, owner) for owner in group.standby_owners.get(task, ()))


def _shares_process(group: StreamsGroup, member: Member, other_id: str) -> bool:
    return group.members[other_id].profile.process_id == member.profile.process_id

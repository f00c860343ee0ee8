"""The sticky assignor: every member gets its share of the tasks, and a task stays with its state where it can.

A member is one stream thread, and the members of one process share a state directory. So load is compared between
processes, and no process gets two copies of a task. Kafka's counterpart is `StickyTaskAssignor`. Where two are equally
loaded it follows the order of a Java hash table, and we take the one that joined first.
"""

import heapq
from collections.abc import Iterable, Mapping, Sequence, Set

import msgspec

from odradek.coordinator.groups.streams.tasks import Task, Tasks

NAME = "sticky"


class Candidate(msgspec.Struct, frozen=True):
    id: str
    process_id: str
    assigned: Tasks
    offsets: Mapping[Task, int]  # how far its local state has got, also for tasks that it no longer runs


def assign(
    candidates: Sequence[Candidate], task_counts: Mapping[str, int], stateful: Set[str], standbys: int
) -> dict[str, Tasks]:
    """Return each member's tasks. `task_counts` and `stateful` are by subtopology, and only state needs standbys."""
    tasks = [Task(subtopology, index) for subtopology, count in task_counts.items() for index in range(count)]
    with_state = [task for task in tasks if task.subtopology in stateful] if standbys else []
    assignment = _Assignment(candidates, len(tasks), len(with_state) * standbys)
    assignment.place_active(tasks)
    assignment.place_standbys(with_state, standbys)
    return {id_: Tasks(frozenset(each.active), frozenset(each.standby)) for id_, each in assignment.threads.items()}


class _Quota:
    """The most that a member may keep. It falls once the members that get the remainder are known."""

    def __init__(self, tasks: int, members: int) -> None:
        self._tasks, self._members = tasks, members

    @property
    def limit(self) -> int:
        return -(-self._tasks // self._members) if self._members else 0

    def note(self, count: int) -> None:
        """Take note that a member has reached this many tasks."""
        if count == self.limit:
            self._tasks -= count
            self._members -= 1


class _Process:
    def __init__(self) -> None:
        self.threads: list[_Thread] = []
        self.tasks: set[Task] = set()

    @property
    def load(self) -> float:
        return len(self.tasks) / len(self.threads)


class _Thread:
    def __init__(self, process: _Process) -> None:
        self.process = process
        self.active: list[Task] = []
        self.standby: list[Task] = []

    @property
    def load(self) -> int:
        return len(self.active) + len(self.standby)


class _Assignment:
    def __init__(self, candidates: Sequence[Candidate], active_count: int, standby_count: int) -> None:
        self._active_quota = _Quota(active_count, len(candidates))
        self._quota = _Quota(active_count + standby_count, len(candidates))
        self._processes = {candidate.process_id: _Process() for candidate in candidates}
        self.threads = {candidate.id: _Thread(self._processes[candidate.process_id]) for candidate in candidates}
        for thread in self.threads.values():
            thread.process.threads.append(thread)
        self._was_active = {task: self.threads[each.id] for each in candidates for task in each.assigned.active}
        self._has_state = {
            task: [self.threads[each.id] for each in ranked] for task, ranked in _by_local_state(candidates).items()
        }

    def place_active(self, tasks: list[Task]) -> None:
        """Give each task to the member that runs it, else to one that has its state, else to the least loaded."""
        tasks = sorted(tasks, key=_across_subtopologies)
        tasks = [task for task in tasks if not self._keep_active(task, self._was_active.get(task))]
        tasks = [task for task in tasks if not self._keep_active(task, _least_loaded(self._has_state.get(task, ())))]
        self._spread(((task, 1) for task in sorted(tasks)), is_active=True)

    def place_standbys(self, tasks: list[Task], standbys: int) -> None:
        """Place standbys by the same preferences, from the other end. With too few processes some are left out."""
        unplaced = []
        for task in sorted(tasks, key=_across_subtopologies, reverse=True):
            left = standbys
            while left and self._keep_standby(task):
                left -= 1
            unplaced.append((task, left))
        self._spread(sorted(unplaced, reverse=True), is_active=False)

    def _keep_active(self, task: Task, thread: _Thread | None) -> bool:
        if thread is None or thread.load >= self._active_quota.limit:
            return False
        self._give(task, thread, is_active=True)
        return True

    def _keep_standby(self, task: Task) -> bool:
        others = (thread for thread in self._has_state.get(task, ()) if task not in thread.process.tasks)
        for thread in (self._was_active.get(task), _least_loaded(others)):
            if thread and task not in thread.process.tasks and thread.load < self._quota.limit:
                self._give(task, thread, is_active=False)
                return True
        return False

    def _spread(self, copies: Iterable[tuple[Task, int]], *, is_active: bool) -> None:
        """Give each task's copies to the least loaded processes that lack it, and there to the least loaded member."""
        queue = sorted((process.load, position, process) for position, process in enumerate(self._processes.values()))
        for task, left in copies:
            taken = []
            while left and queue:
                _, position, process = heapq.heappop(queue)
                if task not in process.tasks:
                    self._give(task, min(process.threads, key=lambda thread: thread.load), is_active=is_active)
                    left -= 1
                taken.append((process.load, position, process))
            for entry in taken:
                heapq.heappush(queue, entry)

    def _give(self, task: Task, thread: _Thread, *, is_active: bool) -> None:
        (thread.active if is_active else thread.standby).append(task)
        thread.process.tasks.add(task)
        if is_active:
            self._active_quota.note(thread.load)
        self._quota.note(thread.load)


def _by_local_state(candidates: Sequence[Candidate]) -> dict[Task, list[Candidate]]:
    """Rank the members that have state of each task: its standbys first, and then those that have got furthest."""
    ranked: dict[Task, list[Candidate]] = {}
    for each in candidates:
        for task in each.assigned.standby.union(each.offsets):
            ranked.setdefault(task, []).append(each)
    for task, holders in ranked.items():
        holders.sort(key=lambda each: (task not in each.assigned.standby, -each.offsets.get(task, 0)))
    return ranked


def _least_loaded(ranked: Iterable[_Thread]) -> _Thread | None:
    """Return the first, unless a later one has less to do both itself and in its process."""
    best = None
    for thread in ranked:
        if best is None or (thread.process.load < best.process.load and thread.load < best.load):
            best = thread
    return best


def _across_subtopologies(task: Task) -> tuple[int, str]:
    """Order tasks so that a member which keeps only its first few keeps some of every subtopology."""
    return task.partition, task.subtopology

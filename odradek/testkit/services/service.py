"""One service: its numbered instances, and starting again those that exit."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

import trio

from odradek.broker.hosting.errors import HostError
from odradek.broker.hosting.host import Host
from odradek.commands.services import MAX_INSTANCES
from odradek.testkit.services.instance import Instance
from odradek.testkit.services.output import Output
from odradek.testkit.services.program import Program
from odradek.testkit.services.timeline import Timeline

# The wait before a restart doubles for as long as the program keeps exiting early.
_FIRST_BACKOFF_S = 0.05
_LONGEST_BACKOFF_S = 1.0
_HEALTHY_RUN_S = 5.0


class Service:
    """Its methods raise HostError. Each waits for the one before it, and is not cut short by a cancellation."""

    def __init__(self, host: Host, program: Program, name: str, timeline: Timeline) -> None:
        self.host = host
        self.program = program
        self.name = name
        self.timeline = timeline
        self.instances: dict[int, Instance] = {}
        """The latest run of each number."""
        self.output = Output()
        self.errors = Output()
        self.exits: list[tuple[str, int]] = []
        """The instance's name and the status, for each exit that nobody asked for."""
        self.wanted = program.instances
        """The count that `scale` was last given."""
        self.has_several = program.instances > 1
        self.is_stopped = False
        self._replaced: list[Instance] = []
        self._left_down: set[Instance] = set()
        self._starts: Counter[int] = Counter()
        self._backoff_s: dict[int, float] = {}
        self._lock = trio.Lock()

    @property
    def runs(self) -> int:
        """How many instances it has started in all."""
        return self._starts.total()

    def running(self) -> list[Instance]:
        return [instance for instance in self.instances.values() if not instance.is_gone]

    def chosen(self, number: int | None) -> list[Instance]:
        """The instance with this number, or for None all of them."""
        if number is None:
            return list(self.instances.values())
        if number not in self.instances:
            raise HostError(f"{self.name} has no instance {number}: the numbers are {list(self.instances)}")
        return [self.instances[number]]

    async def scale(self, count: int) -> None:
        """Start instances with the next numbers, or stop those with the highest."""
        self.wanted = count
        async with self._changing():
            surplus = [self.instances.pop(number) for number in list(self.instances) if number > count]
            await _on_each(surplus, Instance.stop)
            while len(self.instances) < count:
                await self._start(len(self.instances) + 1)

    async def add_instance(self) -> Instance:
        """Start one more than are wanted. It stays until the next `scale`."""
        async with self._changing():
            return await self._start(len(self.instances) + 1)

    async def kill(self, number: int | None, *, restart: bool) -> None:
        async with self._changing():
            instances = self.chosen(number)
            self._left_down.update(instances)
            await _on_each(instances, Instance.kill)
            for instance in instances if restart else ():
                await self._start(instance.number)

    async def restart(self, number: int | None) -> None:
        """Stop and start one instance after another. Static members keep their place in the group meanwhile."""
        async with self._changing():
            for instance in self.chosen(number):
                await instance.stop(keeps_static_members=True)
                await self._start(instance.number)

    async def replace(self, instance: Instance) -> Instance:
        """Pause an instance, evict it, and return a successor with its number. Once resumed, it is a zombie."""
        async with self._changing():
            self._replaced.append(instance)
            await instance.pause()
            await instance.end_sessions()
            current = self.chosen(instance.number)[0]
            return await self._start(instance.number) if current is instance else current

    async def stop(self) -> None:
        self.is_stopped = True
        with trio.CancelScope(shield=True):
            async with self._lock:
                await _on_each(self._replaced, Instance.kill)
                await _on_each(self.instances.values(), Instance.stop)

    @asynccontextmanager
    async def _changing(self) -> AsyncIterator[None]:
        async with self._lock:
            if self.is_stopped:
                raise HostError(f"{self.name} has been stopped")
            with trio.CancelScope(shield=True):
                yield

    async def _start(self, number: int) -> Instance:
        if number > MAX_INSTANCES:
            raise HostError(f"a service has at most {MAX_INSTANCES} instances")
        instance = Instance(self, number, self._starts[number] + 1)
        await self.host.tasks.start(instance.run, name=instance.name)
        self._starts[number] += 1
        self.instances[number] = instance
        self.host.tasks.start_soon(self._supervise, instance)
        return instance

    async def _supervise(self, instance: Instance) -> None:
        await instance.ended.wait()
        if instance.status is None or instance.was_stopped:
            return
        if not instance.was_killed:
            self.exits.append((instance.name, instance.status))
        if not self.program.restart:
            return
        await trio.sleep(instance.stays_down_s if instance.was_killed else self._next_backoff_s(instance))
        async with self._lock:
            is_wanted = self.instances.get(instance.number) is instance and instance not in self._left_down
            if is_wanted and not self.is_stopped:
                try:
                    await self._start(instance.number)
                except HostError as error:
                    self.timeline.note(instance.name, f"stays down: {error}")

    def _next_backoff_s(self, instance: Instance) -> float:
        was_healthy = trio.current_time() - instance.started_at >= _HEALTHY_RUN_S
        backoff_s = _FIRST_BACKOFF_S if was_healthy else self._backoff_s.get(instance.number, _FIRST_BACKOFF_S)
        self._backoff_s[instance.number] = min(2 * backoff_s, _LONGEST_BACKOFF_S)
        return backoff_s


async def _on_each(instances: Iterable[Instance], action: Callable[[Instance], Awaitable[None]]) -> None:
    async with trio.open_nursery() as nursery:
        for instance in instances:
            nursery.start_soon(action, instance)

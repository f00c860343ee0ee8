"""Tells when clients have got over the faults so far.

A test often has all that it waits for before a killed service is back. What the service then does twice would go
unseen, so the test is held up until the service has caught up. It could have been that slow by itself.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import trio

from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.testkit.services.instance import Instance
from odradek.testkit.services.supervisor import Services

_LOOK_AGAIN_S = 0.02
_QUIET_S = 0.1
_QUIET_AFTER_A_FAULT_S = 0.3
_WITHOUT_QUIET_S = 1.0  # some clients never fall quiet
_LONGEST_S = 10.0
_RETRY_S = 1.5  # clients back off for up to a second
REJOIN_S = 4.0
"""Members learn of a rebalance from a heartbeat, by default every 3 s."""

_ROUTINE = ("ApiVersions", *HEARTBEAT_APIS, "Heartbeat", "Metadata")
_REJOINED = ("SyncGroup", "OffsetFetch")
_AT_WORK = ("Fetch", "ShareFetch", "Produce")


@dataclass
class _Expectation:
    who: Collection[str]
    apis: list[Collection[str]]  # one of each, in this order
    deadline: float


class Recovery:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._expected: list[_Expectation] = []
        self._at_work: set[Instance] = set()
        self._start_up_s: dict[str, float] = {}
        self._until_work_s: dict[str, float] = {}
        self._healing = 0
        self._active_at = trio.current_time()
        self.has_struck = False

    def note_request(self, who: str, instance: Instance | None, api: str) -> None:
        """Note that a request has arrived. An empty Fetch is a sign of life only when it was waited for."""
        now = trio.current_time()
        if instance is not None:
            self._start_up_s.setdefault(who, now - instance.started_at)
            if api in _AT_WORK and instance not in self._at_work:
                self._at_work.add(instance)
                self._until_work_s.setdefault(who, now - instance.started_at)
                self._active_at = now
        for expected in self._expected:
            if expected.apis and who in expected.who and api in expected.apis[0]:
                del expected.apis[0]
                self._active_at = now

    def note_step(self, api: str) -> None:
        if api not in _ROUTINE:
            self._active_at = trio.current_time()

    def expect_retry(self, who: str, api: str) -> None:
        self._expected.append(_Expectation([who], [[api]], trio.current_time() + _RETRY_S))

    def expect_rejoin(self, who: Collection[str]) -> None:
        apis: list[Collection[str]] = [_REJOINED, ("Fetch",)]
        self._expected.append(_Expectation(who, apis, trio.current_time() + REJOIN_S))

    def is_rejoining(self, who: str) -> bool:
        now = trio.current_time()
        return any(who in one.who and _REJOINED in one.apis and now < one.deadline for one in self._expected)

    def restart_s(self, since: float) -> float:
        """How long a service needs to get to work, if one has been starting again at some time after `since`."""
        longest_s = 0.0
        for service in self._services.all.values() if self.has_struck else ():
            needs_s = self._until_work_s.get(service.name) or self._start_up_s.get(service.name, 0)
            if any(one.start_count > 1 and one.started_at + needs_s > since for one in service.instances.values()):
                longest_s = max(longest_s, needs_s)
        return longest_s

    def is_at_work(self, instance: Instance) -> bool:
        return instance in self._at_work

    @contextmanager
    def healing(self) -> Iterator[None]:
        """A fault is in force during the block."""
        self._healing += 1
        try:
            yield
        finally:
            self._healing -= 1
            self._active_at = trio.current_time()

    async def until_settled(self) -> None:
        """Wait until no fault is in force, the clients are back at work, and they have done what there was to do."""
        calm_since = trio.current_time()
        with trio.move_on_after(_LONGEST_S):
            while True:
                now = trio.current_time()
                if self.has_struck and self._is_recovering(now):
                    calm_since = now
                elif (
                    now - self._active_at >= (_QUIET_AFTER_A_FAULT_S if self.has_struck else _QUIET_S)
                    or now - calm_since >= _WITHOUT_QUIET_S
                ):
                    return
                await trio.sleep(_LOOK_AGAIN_S)

    def _is_recovering(self, now: float) -> bool:
        self._expected = [expected for expected in self._expected if expected.apis and now < expected.deadline]
        return bool(self._healing or self._expected) or any(
            self._is_coming_back(instance, now)
            for service in self._services.all.values()
            if service.program.restart and not service.is_stopped
            for instance in service.instances.values()
        )

    def _is_coming_back(self, instance: Instance, now: float) -> bool:
        if instance.is_gone:
            return instance.status != 0
        if instance.start_count == 1 or instance in self._at_work:
            return False
        # It may have nothing to do, or get no partition.
        return now < instance.started_at + 2 * self._start_up_s.get(instance.service.name, 0) + REJOIN_S

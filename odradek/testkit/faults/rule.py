"""One fault: which requests it selects, when it fires, and how often it has."""

from __future__ import annotations

from random import Random

import trio

from odradek.commands.faults import AddFault, FaultState
from odradek.testkit.faults.error_responses import Failure
from odradek.testkit.faults.registry_requests import http_failure
from odradek.testkit.faults.selection import BadField, Selection, error_named
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.fetch import FetchRequest
from odradek.wire.messages.share_fetch import ShareFetchRequest


class Rule:
    def __init__(self, rule_id: int, spec: AddFault, selection: Selection, *, silences: bool = False) -> None:
        """Raises BadField for a rule that could not do what it says."""
        self.id = rule_id
        self.spec = spec
        self.selection = selection
        self.silences = silences
        self.failure = self.http_failure = None
        if spec.error is not None and selection.registry_apis:
            self.http_failure = http_failure(spec.error)
            if self.http_failure is None or selection.apis:
                raise BadField("error", "the schema registry alone takes an HTTP status, or a code such as 50001")
        elif spec.error is not None:
            self.failure = Failure(error_named(spec.error), spec.message)
        self.matches = self.hits = self.held = 0
        self.working = 0
        """Of the hits, those whose work comes first and is not done yet."""
        self.is_removed = False
        self._times = spec.times or (1 if spec.nth else None)
        self._random = Random(spec.seed or 0)  # its own, so that the nth match has the same luck in every run
        self._released = trio.Event()
        _check_combination(spec)
        self._check_apis()

    @property
    def is_active(self) -> bool:
        return not self.is_removed and self.hits != self._times

    def fires(self) -> bool:
        """Count a match, and say whether to act on it."""
        if not self.is_active:
            return False
        self.matches += 1
        if self.matches < (self.spec.nth or 1):
            return False
        if self.spec.probability is not None and self._random.random() >= self.spec.probability:
            return False
        self.hits += 1
        return True

    async def hold(self) -> None:
        if not self.is_removed:
            released = self._released
            self.held += 1
            try:
                await released.wait()
            finally:
                if not released.is_set():  # its broker has stopped
                    self.held -= 1

    def release(self) -> None:
        self._released.set()
        self._released = trio.Event()
        self.held = 0

    def remove(self) -> None:
        self.is_removed = True
        self.release()

    def state(self) -> FaultState:
        return FaultState(
            id=self.id, rule=str(self), matches=self.matches, hits=self.hits, held=self.held, active=self.is_active
        )

    @property
    def action(self) -> str:
        spec = self.spec
        parts = [
            spec.delay_s and f"delay {spec.delay_s:g} s",
            spec.hold and ("silence" if self.silences else "hold"),
            self.failure and self.failure.code.name,
            self.http_failure and f"error {self.http_failure.error_code}",
            spec.disconnect and f"disconnect {spec.disconnect} the work",
            spec.throttle_s and f"throttle {spec.throttle_s:g} s",
            spec.corrupt and "corrupt a batch",
        ]
        return ", ".join(str(part) for part in parts if part) + (" after the work" if spec.after else "")

    def __str__(self) -> str:
        trigger = {name: getattr(self.spec, name) for name in ("nth", "times", "probability", "seed")}
        when = " ".join(f"{name}={value}" for name, value in trigger.items() if value is not None)
        return f"{self.action} on {self.selection}" + (f" ({when})" if when else "")

    def _check_apis(self) -> None:
        apis = self.selection.apis
        if self.spec.throttle_s and self.selection.registry_apis:
            raise BadField("throttle_s", "the schema registry has no throttle: give the error 429")
        if (
            self.spec.corrupt
            and apis is not None
            and not (apis and set(apis) <= {FetchRequest.api, ShareFetchRequest.api})
        ):
            raise BadField("corrupt", "only the replies to Fetch and ShareFetch hold batches")
        if (
            self.spec.corrupt
            and apis is None
            and (role := next((r for r in ("group", "transactional_id") if r in self.selection.names), None))
        ):
            raise BadField(role, f"Fetch cannot be selected by {role}: select its consumer by client_id")
        if self.failure and apis is None:
            raise BadField("api", "an error needs one, since each API has errors of its own")
        for api in apis or ():
            if self.spec.throttle_s and "throttle_time_ms" not in api.response.__struct_fields__:
                raise BadField("throttle_s", f"{api.name} has no field that tells a client of a throttle")
            if api is ApiVersionsRequest.api and self.failure and self.failure.code == ErrorCode.UNSUPPORTED_VERSION:
                raise BadField("error", "to make ApiVersions refuse a version, cap the versions")


def _check_combination(spec: AddFault) -> None:
    endings = [name for name in ("error", "disconnect", "corrupt") if getattr(spec, name) not in (None, False)]
    if not (endings or spec.delay_s or spec.hold or spec.throttle_s):
        raise BadField("error", "a fault needs an action: an error, a delay, hold, disconnect, a throttle or corrupt")
    if len(endings) > 1:
        raise BadField(endings[1], f"it cannot be combined with {endings[0]}: make two faults")
    if spec.throttle_s and spec.disconnect:
        raise BadField("throttle_s", "a client that is disconnected hears of no throttle")
    if spec.after and spec.disconnect:
        raise BadField("after", 'say disconnect="after"')
    if spec.after and spec.error is None and not (spec.delay_s or spec.hold):
        raise BadField("after", "it concerns only an error, a delay or a hold")
    if spec.message is not None and spec.error is None:
        raise BadField("message", "it needs an error to go with")
    if spec.nth and spec.probability:
        raise BadField("probability", "it cannot be combined with nth")
    if spec.seed is not None and spec.probability is None:
        raise BadField("seed", "it needs a probability")

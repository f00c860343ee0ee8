"""One run of a worker under one plan, on a cluster that is new."""

import json
import os
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import trio

from odradek.commands.groups import ReadOffsets
from odradek.commands.journal import LimitJournal, ReadTimeline
from odradek.commands.plans import BadPlan, Event, FollowPlan, Plan, ReadTrace, plan_text
from odradek.commands.records import NewRecord, Produce, ReadRecords, StoredRecord, WaitForRecords
from odradek.explore.runs import TIMELINE_LINES, Run
from odradek.grader.contract import (
    GROUP,
    TOPIC,
    WORKER,
    Promise,
    ReceiveJob,
    Result,
    Verb,
    numbered,
    results_in,
    send_job,
)
from odradek.grader.judging import Breach, judge_commits, judge_receiving, judge_sending
from odradek.testkit.control.registry import CommandFailed, perform
from odradek.testkit.harness import Harness
from odradek.testkit.services.instance import describe_exit
from odradek.testkit.services.output import Output
from odradek.testkit.services.program import Program
from odradek.testkit.services.service import Service

_LOOK_AGAIN_S = 0.05
_ROUNDS, _ROUND_SIZE = 3, 6  # of a consumer, before the last
_COMMIT_WAIT_S = 1
_FIRST_COMMIT_WAIT_S = 7  # libraries that commit by a timer do so every 5 s
_LAST_OUTPUT_S = 3
_OUTPUT_LINES = 15
_MOST_RESULTS = 10_000
_MOST_EXITS = 10
_NEW_POSITION = ("JoinGroup", "OffsetFetch")


@dataclass(frozen=True)
class Worker:
    command: list[str]
    promises: frozenset[Promise]
    patience_s: float
    """How long it may keep the grader waiting before that is a hang."""


@dataclass(kw_only=True)
class Trial(Run):
    """A run that has passed if the worker kept its promises. `failure` has the end of its output, less the results."""

    breaches: list[Breach]
    gave_up: str | None
    """The error that the worker reported for a send, or how it exited. That breaks no promise."""
    is_silent: bool = False
    """Whether a consumer printed nothing that can be read as a record."""


async def run_trial(harness: Harness, worker: Worker, verb: Verb, plan: Plan) -> Trial:
    """Raises BadPlan, and HostError if the worker cannot be started."""
    began = trio.current_time()
    await perform(LimitJournal(), harness)
    try:
        await perform(FollowPlan(plan=plan_text(plan)), harness)
    except CommandFailed as error:
        raise BadPlan(str(error).removeprefix("plan: ")) from None
    with TemporaryDirectory(prefix="odradek-job-", ignore_cleanup_errors=True) as folder:
        running = _Running(harness, worker, Path(folder, "job.json"))
        breaches, gave_up = await (running.send() if verb == "send" else running.receive())
    trace = await perform(ReadTrace(), harness)
    around = trace.strikes[0].entry if trace.strikes else None
    return Trial(
        plan=plan,
        has_passed=all(breach.is_allowed for breach in breaches),
        seconds=trio.current_time() - began,
        trace=trace,
        timeline=await perform(ReadTimeline(lines=TIMELINE_LINES, around=around), harness),
        failure="\n".join(running.other_lines),
        breaches=breaches,
        gave_up=gave_up,
        is_silent=verb == "receive" and not running.results,
    )


class _Running:
    _service: Service

    def __init__(self, harness: Harness, worker: Worker, job_file: Path) -> None:
        self._harness, self._worker, self._job_file = harness, worker, job_file
        self._lines_read: Counter[Output] = Counter()
        self._is_consumer = False
        self.results: list[Result] = []
        self._log: list[StoredRecord] = []
        self._committed: dict[int, int] = {}
        self._bad_commits: list[Breach] = []
        self.other_lines: deque[str] = deque(maxlen=_OUTPUT_LINES)

    async def send(self) -> tuple[list[Breach], str | None]:
        """A producer is never killed: it promises nothing of what it had not finished."""
        job = send_job(idempotent="idempotent" in self._worker.promises)
        records = [record for each in job.rounds for record in each]
        await self._start("send", job)
        has_exited = await self._until(lambda: bool(self._service.exits), self._worker.patience_s)
        await self._service.stop()
        self._read_output()
        reported = {one.value for one in self.results}
        unreported = [one.value for one in records if one.value not in reported]
        errors = (json.dumps(one.error, ensure_ascii=False) for one in self.results if one.error is not None)
        gave_up, stuck = next((f"it reported the error {error}" for error in errors), None), None
        if not has_exited:
            what = f"{len(unreported)} sends have no outcome, from {unreported[0]} on" if unreported else "no exit"
            stuck = f"{what} after {self._worker.patience_s:g} s"
        elif status := self._service.exits[0][1]:
            gave_up = gave_up or f"it {describe_exit(status)}"
        elif unreported:  # status 0 says that all is done, so these count as acknowledged
            self.results += [Result(value) for value in unreported]
        log = await self._settled_log()
        return judge_sending(records, self.results, log, self._worker.promises, stuck), gave_up

    async def receive(self) -> tuple[list[Breach], str | None]:
        """Each round is written when the one before has been consumed, and the last when the faults are over."""
        half_s = self._worker.patience_s / 2
        self._is_consumer = True
        await self._write_round()
        await self._start("receive", ReceiveJob(TOPIC, GROUP))
        self._service.has_several = True  # which lets faults add an instance, or make this one a zombie
        for number in range(1, _ROUNDS + 1):
            if not await self._until(self._is_drained, half_s):
                break  # a consumer that has skipped to the end shows that only with the next records
            if number == 1:
                await self._until_it_commits()
            await self._until(self._is_committed, _COMMIT_WAIT_S)
            if number < _ROUNDS:
                await self._write_round()
        stuck, strikes_before = None, -1
        while not stuck and strikes_before < (strikes := len((await perform(ReadTrace(), self._harness)).strikes)):
            strikes_before = strikes  # what a fault in this round does to the worker shows only in another
            stuck = await self._last_round()
        exits = list(self._service.exits)
        await self._service.stop()
        self._read_output()
        trace = await perform(ReadTrace(), self._harness)
        may_repeat = "keeps-position" not in self._worker.promises or _took_a_new_position(trace.events)
        breaches = [*judge_receiving(self.results, self._log, stuck, may_repeat=may_repeat), *self._bad_commits]
        return breaches, f"it {describe_exit(exits[0][1])}" if exits else None

    async def _last_round(self) -> str | None:
        """Write a round once no fault is in force. If the worker does not get through it, say what is missing."""
        patience_s = self._worker.patience_s
        await self._settled_log()
        await self._write_round()
        if await self._until(self._is_drained, patience_s):
            await self._until(lambda: not self._undelivered(), min(_LAST_OUTPUT_S, patience_s / 2))
            await self._until(self._is_committed, _COMMIT_WAIT_S)
            return None
        how_long = (
            f"before the worker had exited {_MOST_EXITS} times" if self._keeps_exiting() else f"in {patience_s:g} s"
        )
        return f"{len(self._undelivered())} records, from {self._undelivered()[0].value} on, did not come {how_long}"

    async def _start(self, verb: Verb, job: msgspec.Struct) -> None:
        self._job_file.write_bytes(msgspec.json.encode(job))
        program = Program(
            command=[*self._worker.command, verb, str(self._job_file)],
            env={**os.environ, "KAFKA_BOOTSTRAP_SERVERS": self._harness.host.bootstrap_servers},
            cwd=os.curdir,
            name=WORKER,
            restart=verb == "receive",
            stop_timeout_s=0,
            splits_output=True,
        )
        self._service = self._harness.services.all[await self._harness.services.start(program)]

    async def _until(self, is_so: Callable[[], bool], timeout_s: float) -> bool:
        deadline = trio.current_time() + timeout_s
        while True:
            if self._is_consumer:
                with suppress(CommandFailed):  # a fault has taken the coordinator away
                    self._committed = (await perform(ReadOffsets(group=GROUP), self._harness)).get(TOPIC, {})
                self._bad_commits = self._bad_commits or judge_commits(self._committed, self._log)
            self._read_output()
            if is_so() or trio.current_time() >= deadline or self._keeps_exiting():
                return is_so()
            await trio.sleep(_LOOK_AGAIN_S)

    async def _until_it_commits(self) -> None:
        """Wait for the first OffsetCommit, accepted or not. Without one, no fault could strike at a commit."""
        with trio.move_on_after(_FIRST_COMMIT_WAIT_S):
            while not any(one.api == "OffsetCommit" for one in (await perform(ReadTrace(), self._harness)).events):
                await trio.sleep(_LOOK_AGAIN_S)

    def _read_output(self) -> None:
        for line in self._new_lines(self._service.output):
            if results := [one for one in results_in(line) if not self._is_consumer or _is_delivery(one)]:
                self.results += results if len(self.results) < _MOST_RESULTS else []
            else:
                self.other_lines.append(line)
        self.other_lines += self._new_lines(self._service.errors)

    def _new_lines(self, output: Output) -> list[str]:
        new, self._lines_read[output] = output.count - self._lines_read[output], output.count
        return [line.text for line in list(output.lines)[-new:]] if new else []

    async def _settled_log(self) -> list[StoredRecord]:
        """The topic's records, once no fault is in force and the worker has had the time to get over it."""
        return await perform(WaitForRecords(topic=TOPIC, count=0), self._harness)

    async def _write_round(self) -> None:
        records = [NewRecord(value=one.value, partition=one.partition) for one in numbered(len(self._log), _ROUND_SIZE)]
        await perform(Produce(topic=TOPIC, records=records), self._harness)
        self._log = await perform(ReadRecords(topic=TOPIC), self._harness)

    def _undelivered(self) -> list[StoredRecord]:
        delivered = {one.value for one in self.results}
        return [one for one in self._log if one.value not in delivered]

    def _is_drained(self) -> bool:
        """Whether the worker has delivered or committed its way to the end of each partition."""
        positions = dict(self._committed)
        for one in self.results:
            assert one.partition is not None and one.offset is not None
            positions[one.partition] = max(positions.get(one.partition, 0), one.offset + 1)
        return all(one.offset < positions.get(one.partition, 0) for one in self._undelivered())

    def _is_committed(self) -> bool:
        return all(one.offset < self._committed.get(one.partition, 0) for one in self._log)

    def _keeps_exiting(self) -> bool:
        return len(self._service.exits) >= _MOST_EXITS


def _is_delivery(result: Result) -> bool:
    return result.partition is not None and result.offset is not None


def _took_a_new_position(events: list[Event]) -> bool:
    """Whether a consumer joined its group or asked for its offsets after its first records."""
    apis = [event.api for event in events]
    return "Fetch" in apis and any(api in _NEW_POSITION for api in apis[apis.index("Fetch") :])

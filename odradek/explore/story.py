"""Tells in plain words what a run's faults did, and what the clients did next."""

from collections.abc import Iterator, Sequence

from odradek.commands.plans import AFTER, FETCHES, KILL_LATER, LASTING, STOP, Event, PlannedFault, Span
from odradek.explore.runs import Run

_COMMITS = ("OffsetCommit", "TxnOffsetCommit")
_WITH_OFFSETS = (*FETCHES, "ShareAcknowledge")
_SPANS_SHOWN = 3

_TOLD = {
    "kill-before": "{who} is killed{since}, just before its {request} arrives",
    "kill-after": "{who} is killed{since}, once its {request} has taken effect and before the reply",
    "lose-request": "the {request} of {who} is lost",
    "lose-reply": "the reply to the {request} of {who} is lost",
    "late-request": "the {request} of {who} arrives 1.5 s late",
    "late-reply": "the reply to the {request} of {who} comes 1.5 s late",
    "no-leader": "the partition has no leader for 1 s, from the {request} of {who} on",
    "no-coordinator": "there is no coordinator for 1 s, from the {request} of {who} on",
    "move-leader": "the partition's leader moves at the {request} of {who}",
    "move-coordinator": "the coordinator moves just before the {request} of {who} arrives",
    "restart-broker": "the broker restarts with the {request} of {who} unanswered",
    "unknown-topic": "{who} is told for 1 s that the new topic {subject} does not exist",
    "rebalance": "a rebalance begins at the {request} of {who}{since}",
    "evict": "{who} is evicted from its group and carries on, at its {request}{since}",
    "expire-locks": "the locks of {who} run out at its {request}",
    "transaction-timeout": "the transaction of {who} times out at its {request}",
    "add-instance": "one more instance of {who} joins at its {request}{since}",
    "zombie": "an instance of {who} freezes at its {request}{since}, is replaced, and then carries on as a zombie",
}


def story(run: Run) -> list[str]:
    """The sentences. The first goes on from "it fails when"."""
    if not run.struck:
        return ["it follows the plan."]
    faults = ", and then ".join(_fault(planned, run.events, index) for planned, index in run.struck)
    return [f"{faults}.", *_consequences(run), *_exits(run)]


def _fault(planned: PlannedFault, events: Sequence[Event], index: int) -> str:
    event, fault = events[index], planned.fault
    who = _printable(event.who) if event.instance else f"the client {event.who!r}"
    request = f"{_ordinal(planned.nth)} {event.api}"
    if event.spans and event.api not in _COMMITS:
        request += f" ({_spans(event.spans) if event.api in _WITH_OFFSETS else _printable(event.spans[0].topic)})"
    fetch = next((one for one in reversed(events[:index]) if one.api in FETCHES and _is_same(one, event)), None)
    since = f" after it fetched {_spans(fetch.spans)}" if fetch and event.api not in _WITH_OFFSETS else ""
    if event.api == STOP:
        return f"{who} is killed{since}, just before the test stops it, and starts again"
    if fault == "kill-after" and event.api in FETCHES:
        return f"{who} is killed just before the reply to its {request} arrives"
    if later := KILL_LATER.fullmatch(fault):
        return f"{who} is killed {later[1]} ms after it fetched {_spans(event.spans)}"
    if fault in _TOLD:
        return _TOLD[fault].format(who=who, request=request, since=since, subject=_printable(planned.step.subject))
    told = f"the {request} of {who} gets {fault.removesuffix(AFTER).removesuffix(LASTING)}"
    return (
        told + ", although it took effect" * fault.endswith(AFTER) + ", as do retries for 1 s" * fault.endswith(LASTING)
    )


def _consequences(run: Run) -> Iterator[str]:
    planned, index = run.struck[-1]
    event, first_index = run.events[index], run.struck[0][1]
    later = run.events[index + 1 :]
    is_kill = planned.fault.startswith("kill-")
    yield from _share_consequences(run.events, first_index, index, planned.fault)
    again = _read_again(run.events, first_index)
    if again:
        is_alone = all(one.instance == event.instance for one in run.events if one.who == event.who)
        who = "After its restart it" if is_kill and is_alone else "Afterwards the group"
        yield f"{who} read {_spans(again)} again. Is the work safe to repeat?"
    elif skipped := _skipped(run.events, index):
        yield f"With no commit it started anew, and did not get {_spans(skipped)} again. Is auto.offset.reset earliest?"
    if (
        is_kill
        and (not again or (planned.fault, event.api) == ("kill-after", "OffsetCommit"))
        and (commit := _last_commit(run.events[: index + (planned.fault == "kill-after")], event))
    ):
        yield f"It had committed {_spans(commit.spans)}, and went on from there. Was all the work before that done?"
    if event.api == "Produce" and not is_kill and (not event.is_answered or event.errors):
        writes = [one for one in later if one.api == "Produce" and one.who == event.who]
        is_stored = any(span.is_stored for span in event.spans)
        if is_stored and writes and not event.is_idempotent:
            yield "It was stored, and it writes without idempotence. Does a retry store it twice, or out of order?"
        elif not is_stored and not event.is_transactional:
            yield "Those records were not stored. Is a failed send noticed, and sent again in its order?"
    refused = [
        one
        for one in run.events[index:]
        if one.errors and one.api in (*_COMMITS, "EndTxn", "Produce", "ShareAcknowledge")
    ]
    if refused := [one for one in refused if one.errors != [planned.fault.removesuffix(AFTER).removesuffix(LASTING)]]:
        yield f"Its {refused[0].api} was refused with {', '.join(refused[0].errors)}."


def _share_consequences(events: Sequence[Event], first_index: int, index: int, fault: str) -> Iterator[str]:
    """What became of the records that a share consumer had acquired when the faults began."""
    event = events[index]
    fetches = [(at, one) for at, one in enumerate(events) if one.api == "ShareFetch"]
    before = [span for at, one in fetches if at <= first_index for span in one.spans]
    after = [
        span for at, one in fetches if at > first_index and one.is_answered and not one.errors for span in one.spans
    ]
    if again := _overlaps(before, after):
        yield f"The share group delivered {_spans(again)} again. Is the work safe to repeat?"
    elif event.api == "ShareFetch" and not any(one.api == "ShareAcknowledge" for one in events):
        yield (
            f"Nothing was acknowledged, and {_spans(event.spans)} did not come again. "
            "Is the group's share.auto.offset.reset earliest?"
        )
    done = [one for one in events[: index + (fault == "kill-after")] if one.api == "ShareAcknowledge"]
    if fault.startswith("kill-") and done and _is_same(done[-1], event) and not _overlaps(done[-1].spans, after):
        yield f"It had acknowledged {_spans(done[-1].spans)}, which did not come again. Was the work on that done?"


def _overlaps(some: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    both = (
        Span(one.topic, one.partition, max(one.first, other.first), min(one.last, other.last))
        for one in some
        for other in others
        if (one.topic, one.partition) == (other.topic, other.partition)
    )
    return list(dict.fromkeys(span for span in both if span.first <= span.last))


def _exits(run: Run) -> Iterator[str]:
    if run.trace and run.trace.left_open:
        yield (
            f"The transaction of {run.trace.left_open[0]!r} stayed open, and holds up its readers until it times out. "
            "Does a restart use the same transactional id?"
        )
    if run.trace and run.trace.exits:
        name, status = run.trace.exits[-1]
        times = "" if len(run.trace.exits) == 1 else f" ({len(run.trace.exits)} exits in all)"
        yield f"{_printable(name)} exited by itself with status {status}{times}."


def _read_again(events: Sequence[Event], index: int) -> list[Span]:
    """The offsets that a consumer was given after this event, and had been given before."""
    highest: dict[tuple[str, str, int], int] = {}
    again: dict[tuple[str, int], Span] = {}
    for position, event in enumerate(events):
        if event.api == "Fetch" and event.is_answered:
            for span in event.spans if not event.errors else ():
                key = (event.who, span.topic, span.partition)
                before = highest.get(key, -1)
                if position > index and span.first <= before:
                    again.setdefault(key[1:], Span(span.topic, span.partition, span.first, min(span.last, before)))
                highest[key] = max(before, span.last)
    return list(again.values())


def _skipped(events: Sequence[Event], index: int) -> list[Span]:
    """What was fetched up to this event, if the consumer then looked up where to start and got no more of it."""
    later = [one for one in events[index + 1 :] if one.who == events[index].who]
    reset = {topic for one in later if one.api == "ListOffsets" for topic in one.subjects}
    reset -= {span.topic for one in later if one.api == "Fetch" and not one.errors for span in one.spans}
    reset -= {span.topic for one in events if one.api in _COMMITS and one.is_answered for span in one.spans}
    return [span for one in events[: index + 1] if one.api == "Fetch" for span in one.spans if span.topic in reset]


def _last_commit(events: Sequence[Event], like: Event) -> Event | None:
    return next(
        (one for one in reversed(events) if one.api == "OffsetCommit" and one.spans and _is_same(one, like)), None
    )


def _is_same(one: Event, other: Event) -> bool:
    """Whether one process sent both. All clients in the test's own count as one."""
    return one.instance == other.instance and (one.instance is None or one.who == other.who)


def _spans(spans: Sequence[Span]) -> str:
    shown = [
        f"{_printable(span.topic)}[{span.partition}] at {span.first}" + f"-{span.last}" * (span.last > span.first)
        for span in spans[:_SPANS_SHOWN]
    ]
    return ", ".join(shown) + f" and {len(spans) - _SPANS_SHOWN} more" * (len(spans) > _SPANS_SHOWN)


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _printable(name: str) -> str:
    """Clients choose names, so they must not reach a terminal as they are."""
    return name if name.isprintable() else repr(name)

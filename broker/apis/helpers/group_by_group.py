"""Answers the requests that name many groups, one group at a time."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol, TypeVar

import trio

from odradek.broker.requests.context import CloseConnection, RequestContext
from odradek.broker.security.access import Resource

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")


class _Described(Protocol):
    group_id: str
    error_code: int
    authorized_operations: int


async def answer_each(
    context: RequestContext,
    asked: Iterable[Asked],
    answer: Callable[[Asked], Awaitable[Answer]],
    bytes_in: Callable[[Answer], int] = lambda _: 0,
) -> list[Answer]:
    """Answer for each group. Other clients get a turn between two groups.

    A short request can name one large group over and over, so the answer may be no larger than a request may be.
    """
    answers: list[Answer] = []
    room = context.broker.settings["socket.request.max.bytes"]
    for each in asked:
        if answers:
            await trio.lowlevel.checkpoint()
        answers.append(await answer(each))
        room -= bytes_in(answers[-1])
        if room < 0:
            raise CloseConnection("the answer about its groups would be larger than socket.request.max.bytes")
    return answers


def add_authorized_operations(context: RequestContext, groups: Iterable[_Described]) -> None:
    """Add what the caller may do to each group that could be described (KIP-430)."""
    for group in groups:
        if not group.error_code:
            group.authorized_operations = context.authorized_operations(Resource.group(group.group_id))

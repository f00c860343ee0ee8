"""Requests that name many groups."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import trio

from odradek.broker.call import Call, HangUp

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")


async def answer_each(
    call: Call,
    asked: Iterable[Asked],
    answer: Callable[[Asked], Awaitable[Answer]],
    bytes_in: Callable[[Answer], int] = lambda _: 0,
) -> list[Answer]:
    """Other clients get a turn between two groups.

    A short request can name one large group over and over, so the answer may be no larger than a request may be.
    """
    answers: list[Answer] = []
    room = call.node.settings["socket.request.max.bytes"]
    for each in asked:
        if answers:
            await trio.lowlevel.checkpoint()
        answers.append(await answer(each))
        room -= bytes_in(answers[-1])
        if room < 0:
            raise HangUp("the answer about its groups would be larger than socket.request.max.bytes")
    return answers

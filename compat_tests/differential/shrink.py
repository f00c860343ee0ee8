"""From a long script that shows a difference to a short one that shows the same kind."""

import time
from dataclasses import replace


def shrink(steps, shows_it, limit_s=60):
    """`shows_it(steps)` plays a script afresh. Drops whole APIs, then runs of steps, then list elements."""
    deadline = time.monotonic() + limit_s

    def attempt(shorter):
        nonlocal steps
        if shorter == steps or time.monotonic() > deadline or not shows_it(shorter):
            return False
        steps = shorter
        return True

    *_, last = steps
    attempt([steps[0], last] if len(steps) > 2 else steps)
    for api in dict.fromkeys(step.api for step in steps):
        attempt([step for step in steps if step.api != api or step is last])
    size = len(steps)
    while size > 1:
        size = (size + 1) // 2
        at = 0
        while at < len(steps) - 1:
            if not attempt(steps[:at] + steps[min(at + size, len(steps) - 1) :]):
                at += size
    for at in reversed(range(len(steps))):
        while any(
            attempt([*steps[:at], replace(steps[at], body=body), *steps[at + 1 :]]) for body in _smaller(steps[at].body)
        ):
            pass
    return steps


def _smaller(value):
    """Copies with one element fewer in one list."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from ({**value, name: smaller} for smaller in _smaller(inner))
    elif isinstance(value, list):
        for at, element in enumerate(value):
            if len(value) > 1:
                yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], smaller, *value[at + 1 :]] for smaller in _smaller(element))

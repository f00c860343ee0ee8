"""Tests wait for a condition, never for a fixed time."""

import time


def wait_until(condition, timeout_s=30, what=None):
    """Poll until ``condition()`` is true, and return its value."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what or condition}; last saw {value!r}"
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.1)
    return value

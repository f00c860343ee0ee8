"""Calls that may never return."""

import threading
from concurrent.futures import Future


def on_a_thread(function, *arguments):
    """A daemon, unlike an executor's: a client that hangs must fail the test, not keep it from ending."""
    outcome = Future()

    def work():
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome

"""A warning about overload, which would otherwise fill the log once for each connection."""

from logging import Logger

import trio

_INTERVAL_S = 10.0


class OccasionalWarning:
    def __init__(self, logger: Logger) -> None:
        self._logger = logger
        self._quiet_until = float("-inf")
        self._left_out = 0

    def log(self, message: str, *arguments: object) -> None:
        if (now := trio.current_time()) < self._quiet_until:
            self._left_out += 1
            return
        more = f" ({self._left_out} such warnings were left out)" if self._left_out else ""
        self._logger.warning("%s%s", message % arguments, more)
        self._quiet_until, self._left_out = now + _INTERVAL_S, 0

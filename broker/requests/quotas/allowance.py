"""A token bucket that may go into debt: a request is served first, and its client then waits until it is paid for."""

import trio


class Allowance:
    __slots__ = ("_balance", "_counted_at", "_saved_s", "rate")

    def __init__(self, rate: float, saved_s: float) -> None:
        """`rate` is per second. It starts with all that can be saved up, which is `saved_s` seconds' worth."""
        self.rate = rate
        self._saved_s = saved_s
        self._balance = self.capacity
        self._counted_at = trio.current_time()

    @property
    def capacity(self) -> float:
        return self.rate * self._saved_s

    @property
    def is_full(self) -> bool:
        self.spend(0)
        return self._balance >= self.capacity

    def spend(self, amount: float) -> float:
        """Spend an amount, and return the seconds until the debt is paid, or 0."""
        now = trio.current_time()
        earned = self.rate * (now - self._counted_at) if now > self._counted_at else 0
        self._balance = min(self._balance + earned, self.capacity) - amount
        self._counted_at = now
        return -self._balance / self.rate if self._balance < 0 else 0

    def forgive_beyond(self, seconds: float) -> None:
        self._balance = max(self._balance, -self.rate * seconds)

"""Wakes the commands that wait for some state of the cluster, whenever that state may have changed."""

import trio

from odradek.broker.requests.exchange import Exchange
from odradek.broker.requests.hooks import Hooks, Observer


class Notifier(Observer):
    """Installs itself when somebody first waits. Most brokers never get a command that does."""

    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        self._event: trio.Event | None = None

    def next_notification(self) -> trio.Event:
        """An event that is set when next a client's request comes or goes, a fault fires, or a command is done."""
        if self._event is None:
            self._event = trio.Event()
            self._hooks.observe(self)
        return self._event

    def notify(self) -> None:
        if self._event is not None:
            self._event.set()
            self._event = None

    def received(self, exchange: Exchange) -> None:
        if self._event is not None and not exchange.is_from_broker:
            self.notify()

    answered = dropped = received

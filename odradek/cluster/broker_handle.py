"""One broker of a `Cluster`."""

from pathlib import Path

from odradek.cluster.operation import Channel, Steps, operation
from odradek.commands.cluster import (
    BrokerDescription,
    CutOff,
    DescribeCluster,
    KillBroker,
    LoseUnsyncedData,
    StallFollower,
    StartBroker,
    StopBroker,
)


class BrokerHandle:
    """Its `id`, `address` and `log_dir` stay the same through stops and starts."""

    def __init__(self, channel: Channel, description: BrokerDescription) -> None:
        self._channel = channel
        self.id = description.id
        self.address = description.address
        self._log_dir = description.log_dir

    @property
    def log_dir(self) -> Path:
        if self._channel.on_missing_control:
            self._channel.on_missing_control("the brokers' files")
        return Path(self._log_dir)

    def __repr__(self) -> str:
        return f"<broker {self.id} at {self.address}>"

    @operation
    def is_running(self) -> Steps[bool]:
        cluster = yield from self._channel.ask(DescribeCluster())
        return any(broker.id == self.id and broker.running for broker in cluster.brokers)

    @operation
    def stop(self) -> Steps[None]:
        """Hand over leaderships and shut down cleanly, as SIGTERM does."""
        yield from self._channel.ask(StopBroker(broker=self.id))

    @operation
    def kill(self) -> Steps[None]:
        """End at once, as SIGKILL does. What it had written stays, since the page cache outlives a process."""
        yield from self._channel.ask(KillBroker(broker=self.id))

    @operation
    def lose_unsynced_data(self) -> Steps[None]:
        """Kill the broker if it runs, and drop all that it had not synced to disk, as a power cut does."""
        yield from self._channel.ask(LoseUnsyncedData(broker=self.id))

    @operation
    def start(self) -> Steps[None]:
        """Start again on the same port and folder. Returns when the broker serves clients."""
        yield from self._channel.ask(StartBroker(broker=self.id))

    @operation
    def restart(self) -> Steps[None]:
        yield from self._channel.ask(StopBroker(broker=self.id))
        yield from self._channel.ask(StartBroker(broker=self.id))

    @operation
    def stall(self, topic: str | None = None, index: int | None = None) -> Steps[None]:
        """Stop copying one partition, one topic or all, until `resume` or a restart. It leads as before."""
        yield from self._channel.ask(StallFollower(broker=self.id, topic=topic, index=index))

    @operation
    def resume(self, topic: str | None = None, index: int | None = None) -> Steps[None]:
        yield from self._channel.ask(StallFollower(broker=self.id, topic=topic, index=index, stalled=False))

    @operation
    def isolate(self) -> Steps[None]:
        """Cut this broker off from all the others until `Cluster.heal`. Clients still reach it."""
        yield from self._channel.ask(CutOff(brokers=[self.id]))

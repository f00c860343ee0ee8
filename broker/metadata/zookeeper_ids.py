"""Draws the ids of brokers that have none, from a counter in ZooKeeper.

Apache Kafka's counterpart, up to 3.9, is `KafkaZkClient.generateBrokerSequenceId`.
"""

from odradek.broker.metadata.store import StoreError
from odradek.broker.metadata.zookeeper_connection import Interrupted
from odradek.broker.metadata.zookeeper_layout import Paths, count_up
from odradek.broker.metadata.zookeeper_session import connect
from odradek.broker.metadata.zookeeper_settings import parse_address, read_security
from odradek.broker.settings.listeners import read_listeners
from odradek.broker.settings.values import Settings


async def draw_numbers(settings: Settings, count: int) -> list[int]:
    """Return numbers from 1 up that no other process gets. Raises `StoreError`."""
    servers, chroot = parse_address(settings["zookeeper.connect"])
    security = read_security(settings, {listener.protocol for listener in read_listeners(settings)})
    timeouts_s = (settings[f"zookeeper.{kind}.timeout.ms"] / 1000 for kind in ("session", "connection"))
    async with connect(servers, next(timeouts_s), next(timeouts_s), security) as session:
        try:
            with session.explained():
                return [await count_up(session.connection, Paths(chroot)) for _ in range(count)]
        except Interrupted as error:
            raise StoreError(f"cannot get a broker id from ZooKeeper at {session.hosts}: {error}") from None

"""Elects the controller: every broker campaigns all the time, and the store decides who wins.

Kafka elects its controller with Raft, in `KafkaRaftClient`.
"""

from typing import Final

import trio

from odradek.broker.controller.active_controller import ActiveController
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.metadata.store import ControllerEpoch, Store
from odradek.coordinator.controller.image import MetadataDelta
from odradek.wire.errors import ErrorCode, Refusal

_PAUSE_AFTER_FAILURE_S: Final = 1  # lets another broker win, and keeps a broken store from being hammered


class ControllerElection:
    """Campaigns for one broker, and runs an `ActiveController` for each epoch that it wins."""

    def __init__(self, broker: BrokerContext, store: Store, peers: Peers, client: ControllerClient) -> None:
        self._broker = broker
        self._store = store
        self._peers = peers
        self._client = client
        self._active: ActiveController | None = None
        self._standing = trio.CancelScope()
        self._may_stand = trio.Event()
        self._may_stand.set()

    @property
    def is_controller(self) -> bool:
        return self._active is not None

    def active(self) -> ActiveController:
        """This broker as the controller. Raises NOT_CONTROLLER."""
        if self._active is None:
            raise Refusal(ErrorCode.NOT_CONTROLLER)
        return self._active

    def stand_aside(self, aside: bool) -> None:
        """Resign and stop campaigning, as a broker does that cannot reach the store. False undoes it."""
        if not aside:
            self._may_stand.set()
        elif self._may_stand.is_set():
            self._may_stand = trio.Event()
            self._standing.cancel()

    def _on_delta(self, delta: MetadataDelta) -> None:
        if self._client.is_unregistered:  # no broker could find it
            self._standing.cancel()
        elif self._active:
            self._active.unclean_recovery.on_delta(delta)

    async def run(self) -> None:
        self._broker.metadata.subscribe(self._on_delta)
        await self._depose_earlier_incarnation()
        while True:
            while not self._may_stand.is_set():
                await self._may_stand.wait()
            if self._client.is_unregistered:
                await trio.sleep_forever()
            with trio.CancelScope() as self._standing:
                await self._stand()

    async def _stand(self) -> None:
        last_failure = None
        while True:
            controller_epoch = await self._store.campaign(self._broker.id)
            try:
                failure = await self._serve(controller_epoch)
            finally:
                controller_epoch.resign()
            if failure != last_failure:  # a full disk fails each new epoch in the same way
                self._broker.log.warning("Broker %d is no longer the controller: %s", self._broker.id, failure)
            last_failure = failure
            await trio.sleep(_PAUSE_AFTER_FAILURE_S)

    async def _serve(self, controller_epoch: ControllerEpoch) -> str:
        """Be the controller until the epoch ends, and return why it did."""
        active = None
        async with trio.open_nursery() as tasks:
            tasks.start_soon(_cancel_on, controller_epoch.lost, tasks.cancel_scope)
            revision, _ = await self._store.load()
            await self._broker.metadata.reach(revision)
            active = self._active = ActiveController(self._broker, controller_epoch, tasks, self._store, self._peers)
            try:
                await active.run(self._client)
            finally:
                self._active = None
                active.close()
            tasks.cancel_scope.cancel()
        return str(active.failure) if active and active.failure else f"epoch {controller_epoch.epoch} has ended"

    async def _depose_earlier_incarnation(self) -> None:
        """End the epoch of this broker's crashed process, which ZooKeeper would keep until its session timed out."""
        image = self._broker.metadata.image
        if image.controller_id == self._broker.id and self._broker.settings["zookeeper.connect"]:
            epoch, listener = image.controller_epoch, self._broker.inter_broker_listener
            has_our_port = image.brokers[self._broker.id].endpoint(listener) == self._client.registration.endpoint(
                listener
            )
            if has_our_port or await self._peers.refuses_connections(self._broker.id):
                self._store.depose(epoch)


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()

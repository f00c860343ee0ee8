"""Every broker stands for controller, all the time. The store decides who wins."""

from typing import TYPE_CHECKING, Final

import trio

from odradek.broker.controller.active_controller import ActiveController
from odradek.broker.controller.broker_heartbeats import refuses_connections
from odradek.broker.metadata.store import ControllerEpoch
from odradek.coordinator.controller.image import BrokerInfo, MetadataDelta

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node

_PAUSE_AFTER_FAILURE_S: Final = 1  # lets another broker win, and keeps a broken store from being hammered


class ControllerElection:
    def __init__(self, node: "Node") -> None:
        self._node = node
        self.office: ActiveController | None = None
        self._standing = trio.CancelScope()
        self._may_stand = trio.Event()
        self._may_stand.set()

    def stand_aside(self, aside: bool) -> None:
        if not aside:
            self._may_stand.set()
        elif self._may_stand.is_set():
            self._may_stand = trio.Event()
            self._standing.cancel()

    def on_delta(self, delta: MetadataDelta) -> None:
        if self.office:
            self.office.unclean_recovery.on_delta(delta)

    async def run(self, registration: BrokerInfo, clean_shutdown_epoch: int) -> None:
        await self._depose_earlier_life(registration)
        while True:
            while not self._may_stand.is_set():
                await self._may_stand.wait()
            with trio.CancelScope() as self._standing:
                await self._stand(registration, clean_shutdown_epoch)

    async def _stand(self, registration: BrokerInfo, clean_shutdown_epoch: int) -> None:
        last_failure = None
        while True:
            term = await self._node.store.campaign(self._node.id)
            try:
                failure = await self._serve(term, registration, clean_shutdown_epoch)
            finally:
                term.resign()
            if failure != last_failure:  # a full disk fails each new term in the same way
                self._node.log.warning("Broker %d is no longer the controller: %s", self._node.id, failure)
            last_failure = failure
            await trio.sleep(_PAUSE_AFTER_FAILURE_S)

    async def _serve(self, term: ControllerEpoch, registration: BrokerInfo, clean_shutdown_epoch: int) -> str:
        """Return why the term ended."""
        office = None
        async with trio.open_nursery() as tasks:
            tasks.start_soon(_cancel_on, term.lost, tasks.cancel_scope)
            revision, _ = await self._node.store.load()
            await self._node.metadata.reach(revision)
            office = self.office = ActiveController(self._node, term, tasks)
            try:
                await office.run(registration, clean_shutdown_epoch)
            finally:
                self.office = None
                office.close()
            tasks.cancel_scope.cancel()
        return str(office.failure) if office and office.failure else f"epoch {term.epoch} has ended"

    async def _depose_earlier_life(self, registration: BrokerInfo) -> None:
        """After a crash, ZooKeeper would keep the dead process in office until its session timed out."""
        image = self._node.metadata.image
        if image.controller_id == self._node.id and self._node.settings["zookeeper.connect"]:
            epoch, listener = image.controller_epoch, self._node.inter_broker_listener
            has_our_port = image.brokers[self._node.id].endpoint(listener) == registration.endpoint(listener)
            if has_our_port or await refuses_connections(self._node, self._node.id):
                self._node.store.depose(epoch)


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()

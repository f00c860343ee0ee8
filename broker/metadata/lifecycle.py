"""Registers a broker, sends its heartbeats, and has it fenced before it stops. Kafka has `BrokerLifecycleManager`."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_channel import ControllerChannel
from odradek.broker.metadata.peers import Peers
from odradek.broker.metadata.store import Store, StoreError
from odradek.broker.network.client import Client
from odradek.broker.network.interfaces import ConnectionFailed, LoginFailed
from odradek.coordinator.controller.image import NO_CONTROLLER, BrokerInfo, MetadataDelta
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.broker_heartbeat import BrokerHeartbeatRequest, BrokerHeartbeatResponse
from odradek.wire.messages.broker_registration import BrokerRegistrationRequest, BrokerRegistrationResponse, Listener

SECURITY_PROTOCOLS: Final = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")  # by their numbers on the wire
NO_EPOCH: Final = -1

_DUPLICATE_PAUSE_S: Final = 0.05
_REDIAL_PAUSE_S: Final = 0.01


class CannotJoin(StoreError):
    """This broker has no place in the cluster. The message is one line, meant for the user."""


class BrokerLifecycle:
    def __init__(
        self,
        broker: BrokerContext,
        channel: ControllerChannel,
        peers: Peers,
        store: Store,
        is_controller: Callable[[], bool],
    ) -> None:
        self._broker = broker
        self._peers = peers
        self._store = store
        self._is_controller = is_controller
        self._channel = channel
        self._interval_s: float = broker.settings["broker.heartbeat.interval.ms"] / 1000
        self._session_s: float = broker.settings["broker.session.timeout.ms"] / 1000
        self.epoch = NO_EPOCH
        self._is_ready = False
        self._is_leaving = False
        self._pause = trio.CancelScope()
        self._client: Client | None = None
        self._answered_epoch = 0  # of the controller that last answered a heartbeat
        self._last_answer = (NO_CONTROLLER, 0.0)  # who gave it, and when

    @property
    def is_fenced(self) -> bool:
        return not self._broker.metadata.image.is_live(self._broker.id)

    @property
    def is_unregistered(self) -> bool:
        """Whether UnregisterBroker has removed this incarnation."""
        return self.epoch != NO_EPOCH and self._broker.id not in self._broker.metadata.image.brokers

    @property
    def _is_registered(self) -> bool:
        registered = self._broker.metadata.image.brokers.get(self._broker.id)
        return registered is not None and registered.epoch == self.epoch

    def controller_silence_s(self) -> float:
        """How long the controller in our cache has left us without an answer. 0 if it has yet to give its first."""
        controller_id, answered_at = self._last_answer
        return trio.current_time() - answered_at if controller_id == self._broker.metadata.image.controller_id else 0

    def on_delta(self, delta: MetadataDelta) -> None:
        if self._broker.id in delta.brokers or self.is_fenced != self._wants_fence:
            self._pause.cancel()

    def declare_ready(self) -> None:
        self._is_ready = True
        self._pause.cancel()

    def declare_leaving(self) -> None:
        self._is_leaving = True
        self._pause.cancel()

    async def register(self, registration: BrokerInfo, clean_shutdown_epoch: int) -> None:
        """Register, and wait until the cache shows it, so that nothing acts on what an earlier incarnation led."""
        request = _registration_request(self._broker.cluster_id, registration, clean_shutdown_epoch)
        # The controller holds on to an earlier incarnation until its connection closes or its session times out.
        deadline = math.inf
        while code := (response := await self._channel.call(partial(self._send_registration, request))).error_code:
            if code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED:
                raise CannotJoin(f"the ACLs deny broker {self._broker.id} ClusterAction: name its user in super.users")
            if code != ErrorCode.DUPLICATE_BROKER_REGISTRATION:
                raise CannotJoin(f"the controller refused broker {self._broker.id}: {ErrorCode(code).name}")
            deadline = min(deadline, trio.current_time() + 1.5 * self._session_s)
            if trio.current_time() > deadline:
                raise CannotJoin(self.id_is_taken())
            await trio.sleep(_DUPLICATE_PAUSE_S)
        brokers = self._broker.metadata.image.brokers
        await self._broker.metadata.until(
            lambda: self._broker.id in brokers and brokers[self._broker.id].epoch >= response.broker_epoch
        )
        self.epoch = response.broker_epoch

    async def keep_alive(self) -> None:
        """Send heartbeats. Returns only if another process takes this broker's id."""
        while self._is_registered:
            with self._channel.until_next_controller():
                try:
                    await self._beat()
                finally:
                    self._disconnect()
        if self.is_unregistered:
            self._broker.log.warning("Broker %d was unregistered, and leads nothing until it restarts", self._broker.id)
            await self._broker.metadata.until(lambda: not self.is_unregistered)

    def id_is_taken(self) -> str:
        holder = self._broker.metadata.image.brokers[self._broker.id].endpoints[0]
        return f"broker.id {self._broker.id} is in use by the running broker at {holder.host}:{holder.port}"

    @property
    def _wants_fence(self) -> bool:
        return self._is_leaving or not self._is_ready

    async def _send_registration(
        self, request: BrokerRegistrationRequest, controller_id: int
    ) -> BrokerRegistrationResponse:
        peers, version = self._peers, request.api.max_version
        # A controller with our id that is not us is an earlier incarnation, or a process that was given the same id.
        # Only ZooKeeper admits such a process. Without it, a lone broker needs no login or rights to ask itself.
        may_be_twin = controller_id == self._broker.id and self._broker.settings["zookeeper.connect"]
        try:
            if may_be_twin and not self._is_controller():
                with trio.move_on_after(self._session_s), await peers.connect(controller_id) as client:
                    return await client.request(request, version)
            return await peers.request(controller_id, request, version, self._session_s)
        except LoginFailed as failure:
            raise CannotJoin(f"broker {self._broker.id} cannot log in to broker {controller_id}: {failure}") from None

    async def _beat(self) -> None:
        while self._is_registered:
            self._pause = trio.CancelScope()  # made first: what happens during the request cuts the pause short
            await self._channel.call(self._send_heartbeat)
            with self._pause, trio.move_on_after(self._interval_s):
                await self._until_disconnected()
                await trio.sleep(_REDIAL_PAUSE_S)

    async def _send_heartbeat(self, controller_id: int) -> BrokerHeartbeatResponse:
        image = self._broker.metadata.image
        request = BrokerHeartbeatRequest(
            broker_id=self._broker.id,
            broker_epoch=self.epoch,
            current_metadata_offset=image.revision,
            want_fence=self._wants_fence,
            want_shut_down=self._is_leaving,
        )
        if controller_id == self._broker.id:
            return await self._peers.request(controller_id, request, 0)
        controller_epoch = image.controller_epoch
        try:
            with trio.move_on_after(self._session_s / 2):
                self._client = self._client or await self._peers.connect(controller_id)
                response = await self._client.request(request, 0)
                self._answered_epoch = controller_epoch
                self._last_answer = (controller_id, trio.current_time())
                return response
            raise ConnectionFailed(f"no answer to a heartbeat within {self._session_s / 2:g} s")
        except ConnectionFailed:
            self._disconnect()
            await self._depose_if_dead()
            raise

    async def _until_disconnected(self) -> None:
        if self._client is None:
            await trio.sleep_forever()
        else:
            with suppress(ConnectionFailed):
                await self._client.connection.receive_some(1)  # the controller never speaks first
            self._disconnect()

    async def _depose_if_dead(self) -> None:
        """End the controller's epoch if its port refuses, and it did answer before: our address may be wrong."""
        image, epoch = self._broker.metadata.image, self._answered_epoch
        if epoch == image.controller_epoch and await self._peers.refuses_connections(image.controller_id):
            self._store.depose(epoch)

    def _disconnect(self) -> None:
        if self._client:
            self._client.close()
            self._client = None


def _registration_request(cluster_id: str, broker: BrokerInfo, clean_shutdown_epoch: int) -> BrokerRegistrationRequest:
    return BrokerRegistrationRequest(
        broker_id=broker.id,
        cluster_id=cluster_id,
        incarnation_id=broker.incarnation,
        listeners=[
            Listener(
                name=endpoint.listener,
                host=endpoint.host,
                port=endpoint.port,
                security_protocol=SECURITY_PROTOCOLS.index(endpoint.protocol),
            )
            for endpoint in broker.endpoints
        ],
        rack=broker.rack,
        previous_broker_epoch=clean_shutdown_epoch,
    )

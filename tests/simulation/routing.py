"""What every simulated client needs: to find the right broker, and to give up on a slow one."""

from contextlib import suppress

import trio

from odradek.broker.network.client import Client, ConnectionFailed
from odradek.wire.errors import ErrorCode, FrameCutOff
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.simulation.network import HostNetwork

GROUP, TRANSACTION = 0, 1
PORT = 9092
TIMEOUT_S = 1.5
RETRIABLE = {
    ErrorCode.CONCURRENT_TRANSACTIONS,
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.KAFKA_STORAGE_ERROR,
    ErrorCode.LEADER_NOT_AVAILABLE,
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.NOT_ENOUGH_REPLICAS,
    ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode.NOT_LEADER_OR_FOLLOWER,
    ErrorCode.NETWORK_EXCEPTION,
    ErrorCode.OFFSET_NOT_AVAILABLE,
    ErrorCode.REQUEST_TIMED_OUT,
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode.UNSTABLE_OFFSET_COMMIT,
}


class Router:
    """It stays with a deposed leader until that fails it, but like a real client never goes back to one (KIP-320)."""

    def __init__(self, world, name, leader_epochs=None):
        """Routers that share their `leader_epochs` stand for one client."""
        self.world = world
        self.name = name
        self.network = HostNetwork(world.fabric, name)
        self.on_abandoned = None
        """Is given the broker, the connection and the request that it brought no answer to."""
        self._clients = {}
        self._leaders = {}
        self._leader_epochs = {} if leader_epochs is None else leader_epochs
        self._coordinators = {}

    async def ask(self, broker_id, request, version=None, timeout_s=TIMEOUT_S):
        """The response, or None if there was none in time."""
        client = None
        with trio.move_on_after(timeout_s), suppress(ConnectionFailed):
            client = await self._client_of(broker_id)
            return await client.request(request, request.api.max_version if version is None else version)
        if client and self.on_abandoned:
            self.on_abandoned(broker_id, client.connection, request)
        return None

    async def ask_in_a_row(self, broker_id, requests, version, longest_gap_s):
        """Send all on a new connection before reading any reply. Returns the responses that came in time."""
        responses = []
        with (
            trio.move_on_after(TIMEOUT_S + len(requests) * longest_gap_s),
            suppress(ConnectionFailed, FrameCutOff),
            await Client.connect(self.network, f"broker-{broker_id}", PORT, self.name) as client,
        ):
            for request in requests:
                await client.send(request, version)
                await self.world.pause(longest_gap_s)
            # Not `receive`, to which a reply out of order is one more failed connection. Here it must end the run.
            while client.in_flight and (payload := await client.next_payload()):
                responses.append(client.in_flight.pop_oldest().read_response(payload))
        return responses

    async def _client_of(self, broker_id):
        client = self._clients.get(broker_id)
        if client is None or client.is_closed:
            client = await Client.connect(self.network, f"broker-{broker_id}", PORT, self.name)
            self._clients[broker_id] = client
        return client

    async def leader_of(self, topic, partition):
        if self.known_leader_of(topic, partition) is None:
            metadata = await self.ask(self._any_broker(), MetadataRequest(topics=None), 7, timeout_s=0.5)
            for described in metadata.topics if metadata else ():
                for part in described.partitions:
                    place = described.name, part.partition_index
                    if part.leader_id >= 0 and part.leader_epoch >= self._leader_epochs.get(place, 0):
                        self._leaders[place] = part.leader_id, part.leader_epoch
                        self._leader_epochs[place] = part.leader_epoch
        return self.known_leader_of(topic, partition)

    def known_leader_of(self, topic, partition):
        leader, epoch = self._leaders.get((topic, partition), (None, None))
        return leader if epoch == self._leader_epochs.get((topic, partition)) else None

    async def ask_leader(self, topic, partition, request, version=None):
        leader = await self.leader_of(topic, partition)
        return None if leader is None else await self.ask(leader, request, version)

    async def coordinator_of(self, kind, key):
        if (kind, key) not in self._coordinators:
            found = await self.ask(self._any_broker(), FindCoordinatorRequest(key=key, key_type=kind), 2, timeout_s=0.5)
            if found and not found.error_code:
                self._coordinators[kind, key] = found.node_id
        return self._coordinators.get((kind, key))

    async def ask_coordinator(self, kind, key, request, version=None, timeout_s=TIMEOUT_S):
        coordinator = await self.coordinator_of(kind, key)
        return None if coordinator is None else await self.ask(coordinator, request, version, timeout_s)

    async def insist(self, attempt, error_of=lambda response: response.error_code):
        """Repeat ``attempt`` until it gets an answer that is final. Returns its error code and the response."""
        while True:
            response = await attempt()
            if response is not None and (error := error_of(response)) not in RETRIABLE:
                return ErrorCode(error), response
            await self.back_off()

    def forget_leaders(self):
        self._leaders.clear()

    def close(self):
        for client in self._clients.values():
            client.close()

    async def back_off(self):
        self.forget_leaders()
        self._coordinators.clear()
        await trio.sleep(self.world.random.uniform(0.05, 0.4))

    def _any_broker(self):
        return self.world.random.choice(list(self.world.machines))

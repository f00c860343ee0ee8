"""The client's side of a fetch session."""

from typing import Any

from odradek.conformance.created_resources import Undo
from odradek.conformance.drivers.partitions import Partition, fetch_request
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.messages.fetch import FetchRequest, FetchResponse, FetchTopic


class Session:
    def __init__(self, t: Probe, broker: int) -> None:
        self.t = t
        self.broker = broker
        self.id = self.epoch = 0

    def request(self, *changed: FetchTopic, **fields: Any) -> FetchRequest:
        self.epoch += 1
        return fetch_request(*changed, **{"session_id": self.id, "session_epoch": self.epoch - 1} | fields)

    async def fetch(self, *changed: FetchTopic, **fields: Any) -> FetchResponse:
        return await self.t.ask(self.request(*changed, **fields), self.broker)


async def open_session(t: Probe, *partitions: Partition) -> Session:
    session = Session(t, partitions[0].broker)
    session.id = t.expect(await session.fetch(*(each.at(0) for each in partitions))).session_id
    if session.id == 0:
        raise NotSupported("the target grants no fetch session")
    # Sessions stay in a cache of limited size, where they would crowd out those of real consumers.
    t.created.undo.append(Undo(fetch_request(session_id=session.id, session_epoch=-1), session.broker))
    return session

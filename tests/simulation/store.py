"""The metadata store as one broker sees it across a bad network."""

import trio

from odradek.broker.metadata.store import Rejected, Unknown


class StoreService:
    """The store's side: it is shared, and it outlives the brokers."""

    def __init__(self, store, random, tasks):
        self.store = store
        self.random = random
        self.tasks = tasks
        self.term = None
        self.unknown_rate = 0.0
        self._cut_off = set()
        self._healed = trio.Event()

    def cut_off(self, broker_id):
        self._cut_off.add(broker_id)

    def heal(self):
        self.unknown_rate = 0.0
        self._cut_off.clear()
        self._healed.set()
        self._healed = trio.Event()

    async def reach(self, broker_id):
        await trio.sleep(self.random.uniform(0.001, 0.01))
        while broker_id in self._cut_off:
            await self._healed.wait()


class StoreClient:
    """One life of one broker."""

    def __init__(self, service, broker_id):
        self.service = service
        self.broker_id = broker_id
        self.is_unplugged = False

    async def load(self):
        await self.service.reach(self.broker_id)
        return await self.service.store.load()

    async def watch(self, after_revision):
        commits = await self.service.store.watch(after_revision)
        await self.service.reach(self.broker_id)
        return commits

    async def campaign(self, node_id):
        await self.service.reach(self.broker_id)
        term = self.service.term = await self.service.store.campaign(node_id)
        return term

    def depose(self, epoch):
        if not self.is_unplugged:
            self.service.store.depose(epoch)

    async def commit(self, term, base, changes):
        service = self.service
        await service.reach(self.broker_id)
        if self.is_unplugged:
            raise Rejected("this broker is down")
        if service.random.random() >= service.unknown_rate:
            revision = await service.store.commit(term, base, changes)
            await service.reach(self.broker_id)
            return revision
        fate = service.random.choice(["lost", "applied", "applied late"])
        if fate == "applied":
            await self._commit_unheard(term, base, changes, 0)
        elif fate == "applied late":
            service.tasks.start_soon(self._commit_unheard, term, base, dict(changes), service.random.uniform(0, 0.5))
        raise Unknown(f"the commit was {fate}")

    async def _commit_unheard(self, term, base, changes, delay_s):
        await trio.sleep(delay_s)
        try:
            await self.service.store.commit(term, base, changes)
        except Rejected:
            return

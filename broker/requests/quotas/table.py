"""The quotas in force, and what each client has left of them. Kafka's counterpart is `ClientQuotaManager`."""

from __future__ import annotations

from collections.abc import Iterable

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.requests.quotas.allowance import Allowance
from odradek.broker.requests.quotas.entities import CONNECTIONS, IP, SECTION, Entity, Slot, candidates
from odradek.coordinator.controller.image import MetadataDelta

_FEWEST_SWEPT = 1000


class Quotas:
    def __init__(self, broker: BrokerContext) -> None:
        self._broker = broker
        self.rates: dict[str, dict[Entity, float]] = {}
        """By quota. It is empty while there is none, and then requests are not measured at all."""
        self._allowances: dict[Slot, Allowance] = {}
        self._sweep_above = _FEWEST_SWEPT
        broker.metadata.subscribe(self._follow)

    def of_client(self, quota: str, principal: str, client_id: str) -> Allowance | None:
        if quota not in self.rates:
            return None
        user = principal.partition(":")[2]
        return self._allowance(quota, candidates(user, client_id), {"user": user, "client-id": client_id})

    def of_address(self, host: str) -> Allowance | None:
        if CONNECTIONS not in self.rates:
            return None
        return self._allowance(CONNECTIONS, (((IP, host),), ((IP, None),)), {IP: host})

    def _allowance(self, quota: str, entities: Iterable[Entity], names: dict[str, str]) -> Allowance | None:
        rates = self.rates[quota]
        entity = next((entity for entity in entities if entity in rates), None)
        if entity is None:
            return None
        # A default is not shared: each user, client id or address that falls under it gets that much.
        holder = Slot(tuple((kind, names[kind]) for kind, _ in entity), quota)
        allowance = self._allowances.get(holder)
        if allowance is None:
            self._sweep()
            settings = self._broker.settings
            saved_s = (settings["quota.window.num"] - 1) * settings["quota.window.size.seconds"]
            allowance = self._allowances[holder] = Allowance(rates[entity], saved_s)
        allowance.rate = rates[entity]
        return allowance

    def _sweep(self) -> None:
        """Forget the allowances that are full.

        Clients choose their ids freely, and a full allowance is the same as none.
        """
        if len(self._allowances) > self._sweep_above:
            self._allowances = {holder: each for holder, each in self._allowances.items() if not each.is_full}
            self._sweep_above = max(_FEWEST_SWEPT, 2 * len(self._allowances))

    def _follow(self, delta: MetadataDelta) -> None:
        for section, key in delta.extras:
            if section == SECTION:
                entity, quota = Slot.from_key(key)
                stored = self._broker.metadata.image.extras.get(SECTION, {}).get(key)
                rates = self.rates.setdefault(quota, {})
                if stored is None:
                    rates.pop(entity, None)
                else:
                    rates[entity] = float(stored)
                if not rates:
                    del self.rates[quota]

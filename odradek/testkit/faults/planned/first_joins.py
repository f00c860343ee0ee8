"""Lets the instances that start together join a group together, as Kafka's initial rebalance delay would.

Otherwise the first is assigned all partitions and loses some a moment later, and no two runs are alike.
"""

from collections import defaultdict

import trio

from odradek.testkit.services.instance import Instance
from odradek.testkit.services.service import Service

_LONGEST_S = 1.5


class FirstJoins:
    def __init__(self) -> None:
        self._arrived: set[Instance] = set()
        self._released: defaultdict[Service, trio.Event] = defaultdict(trio.Event)

    async def wait_for_the_others(self, instance: Instance) -> None:
        """Hold a JoinGroup until each instance of the service has sent one. Later ones are not held."""
        released = self._released[instance.service]
        self._arrived.add(instance)
        if not released.is_set() and not self._arrived.issuperset(instance.service.running()):
            with trio.move_on_after(_LONGEST_S):
                await released.wait()
        released.set()

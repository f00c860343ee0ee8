"""How many sockets a process may have open, so that connections never take the descriptors of its other parts."""

import sys
from weakref import WeakSet

from odradek.storage.local_disk import descriptors_for_storage

_FOR_THE_PROCESS = 64  # standard streams, the event loop, the metadata store, imports and key files
_WITHOUT_A_LIMIT = 1 << 20


class SocketBudget:
    """Counts open sockets. Only accepting waits for it.

    Clients leave an eighth free. Half of that is for listeners that must stay reachable, such as the one between
    brokers, and the rest for the connections that the process itself makes.
    """

    def __init__(self, most: int | None = None) -> None:
        """By default, what the process's limit on descriptors leaves."""
        self._most = most
        self.open: WeakSet[object] = WeakSet()

    def room(self, *, is_protected: bool = False) -> int:
        """How many more connections a listener may accept."""
        most = self._most or descriptors_for_sockets()
        return most - most // (16 if is_protected else 8) - len(self.open)


SOCKETS_OF_THE_PROCESS = SocketBudget()  # one for all its clusters, as is the limit on descriptors


def descriptors_for_sockets() -> int:
    if sys.platform == "win32":
        return _WITHOUT_A_LIMIT
    else:  # noqa: RET505
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if allowed == resource.RLIM_INFINITY:
            return _WITHOUT_A_LIMIT
        return max(allowed - descriptors_for_storage() - _FOR_THE_PROCESS, allowed // 4)

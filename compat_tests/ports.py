"""Ports for servers that must come back at the same address after they are killed."""

import contextlib
import random
import socket

# Below every system's ephemeral range, so that no outgoing connection takes the port while its server is down.
_CANDIDATES = range(20_000, 32_000)


def free_ports(count: int) -> list[int]:
    """Consecutive loopback ports that nothing listens on."""
    for _ in range(100):
        first = random.SystemRandom().choice(_CANDIDATES)
        ports = list(range(first, first + count))
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in ports:
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return ports
    raise OSError(f"found no {count} free ports in a row")

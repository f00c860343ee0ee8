"""Ports for servers that must come back at the same address after they are killed."""

import atexit
import contextlib
import random
import socket

# Below every system's ephemeral range, so that no outgoing connection takes the port while its server is down.
_CANDIDATES = range(20_000, 32_000)

_claims = contextlib.ExitStack()
atexit.register(_claims.close)


def free_ports(count: int) -> list[int]:
    """Consecutive loopback ports that nothing listens on, and that no other call gets while this process lives.

    A port looks free until its server has started, and again whenever that is down. So the UDP port of the same number
    is held as a claim: it is in no server's way, other test processes see it, and it ends with this one.
    """
    for _ in range(100):
        first = random.SystemRandom().choice(_CANDIDATES)
        ports = list(range(first, first + count))
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in ports:
                held.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()
            _claims.push(held.pop_all())
            return ports
    raise OSError(f"found no {count} free ports in a row")

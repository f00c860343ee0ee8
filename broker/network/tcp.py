"""TCP on the machine's own sockets: listening, accepting and connecting."""

import errno
import logging
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from weakref import WeakSet

import trio
from trio.lowlevel import checkpoint_if_cancelled, wait_readable

from odradek.broker.network.descriptors import SOCKETS_OF_THE_PROCESS, SocketBudget
from odradek.broker.network.interfaces import (
    ALL_INTERFACES,
    Connection,
    ConnectionFailed,
    Listener,
    OwnTaskSelector,
    Selector,
)
from odradek.broker.network.occasional import OccasionalWarning
from odradek.broker.network.port_sharing import OF_THIS_SYSTEM, PortRules
from odradek.broker.network.tcp_connection import TcpConnection

log = logging.getLogger("odradek.network")

_BACKLOG = 4096  # the system may allow fewer
_MOST_ACCEPTS_PER_TURN = 128  # each may go on to a TLS handshake, of a millisecond or two
_ACCEPT_AGAIN_S = 0.1
_OWN_CONNECT_S = 0.1
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_NO_SUCH_FAMILY = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.EPROTONOSUPPORT)
_TRIES_FOR_A_FREE_PORT = 20


class TcpNetwork:
    def __init__(self, budget: SocketBudget = SOCKETS_OF_THE_PROCESS, rules: PortRules = OF_THIS_SYSTEM) -> None:
        self.budget = budget
        self._rules = rules
        self._listeners: WeakSet[TcpListener] = WeakSet()

    def bind(self, host: str, port: int) -> Listener:
        listener = TcpListener(host, port, self.budget, self._rules)
        self._listeners.add(listener)
        return listener

    async def connect(self, host: str, port: int) -> Connection:
        address = "127.0.0.1" if host == "localhost" else host  # resolving a name costs a thread
        try:
            for listener in self._listeners:
                if listener.port == port and listener.is_stopped_at(address):
                    # Asking the system would take 2 s on Windows.
                    raise ConnectionRefusedError(errno.ECONNREFUSED, "its broker is not running")
                if listener.port == port and (connection := listener.connect_past_backlog(address)):
                    return connection
            stream = await trio.open_tcp_stream(address, port)
        except (OSError, UnicodeError) as error:
            causes = error.__cause__.exceptions if isinstance(error.__cause__, ExceptionGroup) else (error,)
            refused = all(isinstance(cause, ConnectionRefusedError) for cause in causes)
            raise ConnectionFailed(f"cannot connect to {host}:{port}: {causes[0]}", refused=refused) from None
        try:
            return TcpConnection(socket.socket(fileno=stream.socket.detach()), self.budget)
        except OSError as error:
            raise ConnectionFailed(f"{host}:{port} closed the connection: {error}") from None

    def selector(self) -> Selector:
        if sys.platform == "linux":
            from odradek.broker.network.epoll_selector import EpollSelector

            return EpollSelector()
        else:  # noqa: RET505
            return OwnTaskSelector()


class TcpListener:
    """One port on every address of a host name.

    librdkafka tries the addresses of `localhost` in turn and reports all brokers down when one refuses, so IPv4 and
    IPv6 are both served wherever the machine has them.
    """

    def __init__(self, host: str, port: int, budget: SocketBudget, rules: PortRules) -> None:
        self.is_protected: Callable[[], bool] = lambda: False
        """Whether it may still accept when other listeners have run out of descriptors."""
        self.owed_descriptors: Callable[[], int] = lambda: 0
        """How many more its connections are about to need."""
        self._host = host
        self._budget = budget
        self._rules = rules
        self._is_stopped = False
        self._accepted: Callable[[Connection], None] | None = None
        self._shortages = OccasionalWarning(log)
        self._addresses = _addresses_of(host)
        for tries_left in reversed(range(_TRIES_FOR_A_FREE_PORT)):
            try:
                self._sockets = self._bind(port)
                break
            except OSError as error:  # a port that is free for IPv4 can be taken for IPv6
                if port or error.errno != errno.EADDRINUSE or not tries_left:
                    raise
        self.port: int = self._sockets[0].getsockname()[1]

    def _bind(self, port: int) -> list[socket.socket]:
        if port and self._rules.lets_addresses_overlap:
            _require_free(_addresses_of("localhost" if self._host in ALL_INTERFACES else "0.0.0.0"), port)
        return _bind_all(self._addresses, port)

    def is_stopped_at(self, host: str) -> bool:
        """Whether a connection to this host would come to this listener, and it has stopped listening."""
        ours = {self._host, *(address for _, address in self._addresses)}
        if self._is_stopped and self._host in ALL_INTERFACES:
            ours |= {"127.0.0.1", "::1", socket.gethostname()}
        return self._is_stopped and host in ours

    def listen(self) -> None:
        self._sockets = self._sockets or self._bind(self.port)
        self._is_stopped = False
        for bound in self._sockets:
            bound.listen(_BACKLOG)
            self._budget.open.add(bound)

    async def serve(self, accepted: Callable[[Connection], None]) -> None:
        self._accepted = accepted
        try:
            async with trio.open_nursery() as nursery:
                for bound in self._sockets:
                    nursery.start_soon(self._accept_on, bound, accepted)
        finally:
            self._accepted = None

    async def _accept_on(self, bound: socket.socket, accepted: Callable[[Connection], None]) -> None:
        while True:
            await wait_readable(bound)
            if shortage := await self._accept_waiting(bound, accepted):
                self._shortages.log("New connections to port %d must wait: %s", self.port, shortage)
                await trio.sleep(_ACCEPT_AGAIN_S)

    async def _accept_waiting(self, bound: socket.socket, accepted: Callable[[Connection], None]) -> str | None:
        """Accept many at once, since beside busy connections the next turn is far off. Returns what ran short."""
        for _ in range(_MOST_ACCEPTS_PER_TURN):
            await checkpoint_if_cancelled()
            if self._budget.room(is_protected=self.is_protected()) <= self.owed_descriptors():
                return "connections have all the descriptors that can be spared; raise `ulimit -n`"
            try:
                connection = TcpConnection(bound.accept()[0], self._budget)
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno in _SHORTAGES:
                    return error.strerror
                continue  # any other error concerns only the connection that caused it
            accepted(connection)
        return None

    def connect_past_backlog(self, host: str) -> Connection | None:
        """Connect from this very process while clients wait for descriptors, or return None. Raises OSError.

        Brokers of one process share their listeners with clients, and must not queue behind them.
        """
        if self._accepted is None or self._budget.room() > 0:
            return None
        ours = [(family, address) for family, address in self._addresses if address in (host, *ALL_INTERFACES)]
        if not ours or not (ours[0][1] == host or host == "127.0.0.1"):
            return None
        with socket.create_server((host, 0), family=ours[0][0]) as side_port, ExitStack() as on_failure:
            side_port.settimeout(_OWN_CONNECT_S)
            near = on_failure.enter_context(socket.create_connection(side_port.getsockname()[:2], _OWN_CONNECT_S))
            far = on_failure.enter_context(side_port.accept()[0])
            if far.getpeername() != near.getsockname():
                return None
            ends = TcpConnection(near, self._budget), TcpConnection(far, self._budget)
            on_failure.pop_all()
        self._accepted(ends[1])
        return ends[0]

    def stop_listening(self) -> None:
        self.close()
        self._is_stopped = True
        if not self._rules.drops_unless_listening:  # or clients would wait for their timeout
            with suppress(OSError):  # `listen` tries again, and reports it
                self._sockets = _bind_all(self._addresses, self.port)

    def close(self) -> None:
        self._is_stopped = False
        for bound in self._sockets:
            bound.close()
            self._budget.open.discard(bound)
        self._sockets = []


def _addresses_of(host: str) -> list[tuple[socket.AddressFamily, str]]:
    if host in ALL_INTERFACES:
        return [(socket.AF_INET, "0.0.0.0"), (socket.AF_INET6, "::")]
    if host == "localhost":
        return [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")]
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys((family, str(address[0])) for family, _, _, _, address in found))


def _require_free(addresses: list[tuple[socket.AddressFamily, str]], port: int) -> None:
    """Raise OSError if the port is in use at one of these addresses. Nothing listens there meanwhile."""
    for family, address in addresses:
        try:
            _bind(family, address, port).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise


def _bind_all(addresses: list[tuple[socket.AddressFamily, str]], port: int) -> list[socket.socket]:
    sockets: list[socket.socket] = []
    for index, (family, address) in enumerate(addresses, start=1):
        try:
            sockets.append(_bind(family, address, port))
            port = sockets[0].getsockname()[1]
        except OSError as error:
            if error.errno not in _NO_SUCH_FAMILY or (index == len(addresses) and not sockets):
                for bound in sockets:
                    bound.close()
                raise
    return sockets


def _bind(family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    bound = socket.socket(family, socket.SOCK_STREAM)
    try:
        if sys.platform != "win32":  # there it would let us take a port that is in use
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if family == socket.AF_INET6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        bound.setblocking(False)
        bound.bind((address, port))
    except OSError:
        bound.close()
        raise
    return bound

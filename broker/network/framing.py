"""Cutting a stream of bytes into frames."""

from odradek.broker.network.interfaces import Connection
from odradek.wire.errors import MalformedMessage
from odradek.wire.frames import SIZE

_READ_BYTES = 64 * 1024
_LARGE_READ_BYTES = 1024 * 1024
_HTTP_METHODS = (b"GET ", b"POST", b"PUT ", b"HEAD", b"OPTI", b"DELE", b"PATC", b"CONN", b"PRI ", b"HTTP")


class FrameReader:
    """Memory follows the bytes received, never the size that a frame announces."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._unread = memoryview(b"")

    @property
    def has_unread(self) -> bool:
        return len(self._unread) > 0

    async def next_payload(self, max_bytes: int) -> memoryview | None:
        """The next frame without its size, or None if the peer closed between frames. Raises MalformedMessage."""
        while len(self._unread) < SIZE.size:
            received = await self.connection.receive_some(_READ_BYTES)
            if not received:
                if self._unread:
                    raise MalformedMessage("the connection ended inside the size of a frame")
                return None
            self._unread = memoryview(bytes(self._unread) + received)
        (size,) = SIZE.unpack_from(self._unread)
        if not 0 <= size <= max_bytes:
            raise MalformedMessage(_explain_size(bytes(self._unread[: SIZE.size]), size, max_bytes))
        end = SIZE.size + size
        payload, self._unread = self._unread[SIZE.size : end], self._unread[end:]
        return payload if len(payload) == size else await self._complete(bytearray(payload), size)

    async def _complete(self, payload: bytearray, size: int) -> memoryview:
        while len(payload) < size:
            received = await self.connection.receive_some(min(size - len(payload), _LARGE_READ_BYTES))
            if not received:
                raise MalformedMessage(f"the connection ended after {len(payload)} of a frame's {size} bytes")
            payload += received
        return memoryview(payload)


def _explain_size(start: bytes, size: int, max_bytes: int) -> str:
    if start in _HTTP_METHODS:
        return "the peer speaks HTTP, and this is a Kafka connection"
    if start[:2] in (b"\x16\x03", b"\x15\x03"):
        return "the peer speaks TLS, and this is a plaintext connection; check security.protocol"
    if size < 0:
        return f"a frame announces the negative size {size}"
    return f"a frame announces {size} bytes, above the limit of {max_bytes} (socket.request.max.bytes)"

"""A network that makes a sound broker look faulty: it changes requests and answers on their way."""

from collections import deque

from odradek.broker.network.framing import FrameReader
from odradek.broker.network.tcp import TcpNetwork
from odradek.wire.declaration import Struct
from odradek.wire.frames import SIZE, read_request, read_response, request_frame, response_frame


class Fault:
    """A wrong behaviour in one API. `fields` are forced on every part of the answer that has them all."""

    def __init__(self, api, *, request=None, response=None, frame=None, **fields):
        self.api = api
        self.request = request or (lambda request, version: None)
        self.response = response or (lambda request, response, version: None)
        self.frame = frame or (lambda frame: frame)
        self.fields = fields


class Tampering(TcpNetwork):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    async def connect(self, host, port):
        return _Connection(await super().connect(host, port), self.fault)


class _Connection:
    """Expects each write to be one well-formed request."""

    def __init__(self, real, fault):
        self.close = real.close
        self._real = real
        self._fault = fault
        self._frames = FrameReader(real)
        self._sent = deque()
        self._unread = b""

    async def send(self, parts):
        header, request = read_request(b"".join(parts)[SIZE.size :])
        if request.api.name == self._fault.api:
            self._fault.request(request, header.version)
        self._sent.append((header, request))
        await self._real.send([request_frame(request, header.version, header.correlation_id, header.client_id)])

    async def receive_some(self, max_bytes):
        if not self._unread and (payload := await self._frames.next_payload(2**30)) is not None:
            self._unread = self._changed(payload)
        some, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return some

    def _changed(self, payload):
        header, request = self._sent.popleft()
        while header.correlation_id != SIZE.unpack_from(payload)[0]:  # acks=0 has no answer
            header, request = self._sent.popleft()
        if request.api.name != self._fault.api:
            return SIZE.pack(len(payload)) + payload
        _, response = read_response(request.api.response, header.version, payload)
        self._fault.response(request, response, header.version)
        for part in parts_with(response, *self._fault.fields):
            for name, value in self._fault.fields.items():
                setattr(part, name, value(getattr(part, name)) if callable(value) else value)
        return self._fault.frame(b"".join(response_frame(response, header.version, header.correlation_id)))


def parts_with(message, *names):
    """The message and the structures in its lists, as far as they have these fields."""
    if all(hasattr(message, name) for name in names):
        yield message
    for name in message.__struct_fields__:
        if isinstance(members := getattr(message, name), list):
            for member in members:
                if isinstance(member, Struct):
                    yield from parts_with(member, *names)

"""Envelope: a broker passes a command to the controller.

Kafka wraps the client's own request in it. Here the broker that met the client has already checked its rights, and
sends one of the commands of `coordinator/controller/commands.py`.
"""

import msgspec

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import Command
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.envelope import EnvelopeRequest, EnvelopeResponse

_commands: msgspec.msgpack.Decoder[Command] = msgspec.msgpack.Decoder(Command)
_LARGE_BYTES = 100_000  # some thousands of topics or partitions


@handles(EnvelopeRequest)
async def envelope(request: EnvelopeRequest, context: RequestContext) -> EnvelopeResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    try:
        command = _commands.decode(request.request_data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Refusal(ErrorCode.INVALID_REQUEST) from None
    reply = await context.services.election.active().execute(command, is_large=len(request.request_data) > _LARGE_BYTES)
    return EnvelopeResponse(response_data=msgspec.msgpack.encode(reply))

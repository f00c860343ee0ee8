"""AlterClientQuotas: set or remove quotas. Each entity's changes succeed or fail together."""

from odradek.broker.call import Call
from odradek.broker.dispatch import handles
from odradek.broker.quotas.entities import SECTION, Slot, check_value, read_entity
from odradek.broker.security.access import Operation, Resource
from odradek.broker.settings.setting import MAX_QUOTED
from odradek.coordinator.controller.commands import SetExtras
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.alter_client_quotas import (
    AlterClientQuotasRequest,
    AlterClientQuotasResponse,
    EntryData,
    ResponseEntryData,
)


@handles(AlterClientQuotasRequest)
async def alter_client_quotas(request: AlterClientQuotasRequest, call: Call) -> AlterClientQuotasResponse:
    results, values = [], {}
    try:
        call.require(Operation.ALTER_CONFIGS, Resource.cluster(), explain=True)
        for entry in request.entries:
            try:
                values.update(_values_to_store(entry))
                results.append(ResponseEntryData(entity=entry.entity, error_message=None))
            except Refusal as refusal:
                results.append(_refused(entry, refusal))
        if not request.validate_only:
            await call.node.controller.submit(SetExtras(SECTION, values))
    except Refusal as refusal:
        results = [_refused(entry, refusal) for entry in request.entries]
    return AlterClientQuotasResponse(entries=results)


def _values_to_store(entry: EntryData) -> dict[str, bytes | None]:
    entity = read_entity((part.entity_type, part.entity_name) for part in entry.entity)
    values: dict[str, bytes | None] = {}
    for change in entry.ops:
        key = Slot(entity, change.key).key
        if key in values:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Duplicate quota key {change.key[:MAX_QUOTED]}")
        if not change.remove:
            check_value(entity, change.key, change.value)
        values[key] = None if change.remove else repr(change.value).encode()
    return values


def _refused(entry: EntryData, refusal: Refusal) -> ResponseEntryData:
    return ResponseEntryData(entity=entry.entity, error_code=refusal.code, error_message=refusal.message)

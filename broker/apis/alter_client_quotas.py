"""AlterClientQuotas: set or remove quotas. Each entity's changes succeed or fail together."""

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.quotas.entities import SECTION, Entity, Slot, check_value, read_entity
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.broker.settings.setting import MAX_QUOTED
from odradek.coordinator.controller.commands import SetExtras
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.alter_client_quotas import (
    AlterClientQuotasRequest,
    AlterClientQuotasResponse,
    EntityData,
    OpData,
    ResponseEntryData,
)

_Names = tuple[tuple[str, str | None], ...]


@handles(AlterClientQuotasRequest)
async def alter_client_quotas(request: AlterClientQuotasRequest, context: RequestContext) -> AlterClientQuotasResponse:
    outcomes: dict[_Names, Refusal | None] = {}
    values, budget = {}, YieldBudget()
    try:
        context.require(Operation.ALTER_CONFIGS, Resource.cluster(), explain=True)
        async for entry in budget.over(request.entries):
            names = tuple(sorted({part.entity_type: part.entity_name for part in entry.entity}.items()))
            try:
                if names in outcomes:  # as in Kafka, its first entry still takes effect
                    raise Refusal(ErrorCode.INVALID_REQUEST, "Ignoring duplicate entity")
                values.update(_values_to_store(read_entity(dict(names)), entry.ops))
                outcomes[names] = None
            except Refusal as refusal:
                outcomes[names] = refusal.with_traceback(None)
        if not request.validate_only:
            await context.services.controller.submit(SetExtras(SECTION, values))
    except Refusal as refusal:
        return AlterClientQuotasResponse(
            entries=[_result(entry.entity, refusal) async for entry in budget.over(request.entries)]
        )
    results = [
        _result([EntityData(entity_type=kind, entity_name=name) for kind, name in names], outcome)
        async for names, outcome in budget.over(outcomes.items())
    ]
    return AlterClientQuotasResponse(entries=results)


def _values_to_store(entity: Entity, changes: list[OpData]) -> dict[str, bytes | None]:
    values: dict[str, bytes | None] = {}
    for change in changes:
        key = Slot(entity, change.key).key
        if key in values:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Duplicate quota key {change.key[:MAX_QUOTED]}")
        if not change.remove:
            check_value(entity, change.key, change.value)
        values[key] = None if change.remove else repr(change.value).encode()
    return values


def _result(entity: list[EntityData], refusal: Refusal | None) -> ResponseEntryData:
    if refusal is None:
        return ResponseEntryData(entity=entity, error_message=None)
    return ResponseEntryData(entity=entity, error_code=refusal.code, error_message=refusal.message)

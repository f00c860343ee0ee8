"""DescribeClientQuotas: the quotas of the entities that match a filter (KIP-546)."""

from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.quotas.entities import CLIENT_ID, IP, USER, Entity
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.broker.settings.setting import MAX_QUOTED
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.describe_client_quotas import (
    ComponentData,
    DescribeClientQuotasRequest,
    DescribeClientQuotasResponse,
    EntityData,
    EntryData,
    ValueData,
)

_EXACT, _DEFAULT, _ANY = range(3)


@handles(DescribeClientQuotasRequest)
async def describe_client_quotas(
    request: DescribeClientQuotasRequest, context: RequestContext
) -> DescribeClientQuotasResponse:
    try:
        context.require(Operation.DESCRIBE_CONFIGS, Resource.cluster())
        _check(request.components)
    except Refusal as refusal:
        return DescribeClientQuotasResponse(error_code=refusal.code, error_message=refusal.message, entries=None)
    found: dict[Entity, list[ValueData]] = {}
    for quota, rates in context.services.quotas.rates.items():
        for entity, rate in rates.items():
            if _matches(dict(entity), request):
                found.setdefault(entity, []).append(ValueData(key=quota, value=rate))
    return DescribeClientQuotasResponse(
        entries=[
            EntryData(entity=[EntityData(entity_type=kind, entity_name=name) for kind, name in entity], values=values)
            for entity, values in found.items()
        ]
    )


def _matches(names: dict[str, str | None], request: DescribeClientQuotasRequest) -> bool:
    if request.strict and len(names) != len(request.components):
        return False
    return all(
        wanted.entity_type in names and (wanted.match_type == _ANY or names[wanted.entity_type] == wanted.match)
        for wanted in request.components
    )


def _check(components: list[ComponentData]) -> None:
    kinds: list[str] = []
    for component in components:
        kind = component.entity_type
        if not kind:
            raise Refusal(ErrorCode.INVALID_REQUEST, "Invalid empty entity type.")
        if kind in kinds:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Entity type {kind} cannot appear more than once in the filter.")
        if kind not in (USER, CLIENT_ID, IP):
            raise Refusal(ErrorCode.UNSUPPORTED_VERSION, f"Unsupported entity type {kind[:MAX_QUOTED]}")
        if component.match_type not in (_EXACT, _DEFAULT, _ANY):
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Unknown match type {component.match_type}")
        if (component.match_type == _EXACT) == (component.match is None):
            name = ("EXACT", "DEFAULT", "SPECIFIED")[component.match_type]
            mistake = "set match string to null" if component.match is None else "also specified a match string"
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Request specified MATCH_TYPE_{name}, but {mistake}.")
        kinds.append(kind)
    if IP in kinds and len(kinds) > 1:
        raise Refusal(
            ErrorCode.INVALID_REQUEST,
            "Invalid entity filter component combination. "
            "IP filter component should not be used with user or clientId filter component.",
        )

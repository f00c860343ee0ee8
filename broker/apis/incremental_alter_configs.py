"""IncrementalAlterConfigs touches only the settings that it names, and can add to or take from a list (KIP-339)."""

from odradek.broker.apis.configs.altering import Change, Edit, alter
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.incremental_alter_configs import (
    AlterConfigsResourceResponse,
    IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
)


@handles(IncrementalAlterConfigsRequest)
async def incremental_alter_configs(
    request: IncrementalAlterConfigsRequest, context: RequestContext
) -> IncrementalAlterConfigsResponse:
    budget = YieldBudget()
    changes = [
        Change(
            resource.resource_type,
            resource.resource_name,
            [Edit(config.name, config.config_operation, config.value) for config in resource.configs],
        )
        async for resource in budget.over(request.resources)
    ]
    refusals = await alter(context, changes, replace=False, validate_only=request.validate_only)
    return IncrementalAlterConfigsResponse(
        responses=[
            AlterConfigsResourceResponse(
                error_code=refusal.code if refusal else ErrorCode.NONE,
                error_message=refusal.message if refusal else None,
                resource_type=change.resource_type,
                resource_name=change.name,
            )
            async for change, refusal in budget.over(zip(changes, refusals, strict=True))
        ]
    )

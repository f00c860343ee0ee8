"""AlterConfigs replaces all of a resource's overrides: whatever the request leaves out goes back to its default."""

from odradek.broker.apis.configs.altering import Change, Edit, Verb, alter
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_configs import AlterConfigsRequest, AlterConfigsResourceResponse, AlterConfigsResponse


@handles(AlterConfigsRequest)
async def alter_configs(request: AlterConfigsRequest, context: RequestContext) -> AlterConfigsResponse:
    budget = YieldBudget()
    changes = [
        Change(
            resource.resource_type,
            resource.resource_name,
            [Edit(config.name, Verb.SET, config.value) for config in resource.configs],
        )
        async for resource in budget.over(request.resources)
    ]
    refusals = await alter(context, changes, replace=True, validate_only=request.validate_only)
    return AlterConfigsResponse(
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

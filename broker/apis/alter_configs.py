"""AlterConfigs replaces all of a resource's overrides: whatever the request leaves out goes back to its default."""

from odradek.broker.call import Call
from odradek.broker.configs.altering import Change, Edit, Verb, alter
from odradek.broker.dispatch import handles
from odradek.broker.pacing import Pace
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_configs import AlterConfigsRequest, AlterConfigsResourceResponse, AlterConfigsResponse


@handles(AlterConfigsRequest)
async def alter_configs(request: AlterConfigsRequest, call: Call) -> AlterConfigsResponse:
    pace = Pace()
    changes = [
        Change(
            resource.resource_type,
            resource.resource_name,
            [Edit(config.name, Verb.SET, config.value) for config in resource.configs],
        )
        async for resource in pace.over(request.resources)
    ]
    refusals = await alter(call, changes, replace=True, validate_only=request.validate_only)
    return AlterConfigsResponse(
        responses=[
            AlterConfigsResourceResponse(
                error_code=refusal.code if refusal else ErrorCode.NONE,
                error_message=refusal.message if refusal else None,
                resource_type=change.resource_type,
                resource_name=change.name,
            )
            async for change, refusal in pace.over(zip(changes, refusals, strict=True))
        ]
    )

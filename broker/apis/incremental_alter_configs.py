"""IncrementalAlterConfigs touches only the settings that it names, and can add to or take from a list (KIP-339)."""

from odradek.broker.call import Call
from odradek.broker.configs.altering import Change, Edit, alter
from odradek.broker.dispatch import handles
from odradek.broker.pacing import Pace
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.incremental_alter_configs import (
    AlterConfigsResourceResponse,
    IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
)


@handles(IncrementalAlterConfigsRequest)
async def incremental_alter_configs(
    request: IncrementalAlterConfigsRequest, call: Call
) -> IncrementalAlterConfigsResponse:
    pace = Pace()
    changes = [
        Change(
            resource.resource_type,
            resource.resource_name,
            [Edit(config.name, config.config_operation, config.value) for config in resource.configs],
        )
        async for resource in pace.over(request.resources)
    ]
    refusals = await alter(call, changes, replace=False, validate_only=request.validate_only)
    return IncrementalAlterConfigsResponse(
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

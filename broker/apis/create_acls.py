"""CreateAcls: add access rules. Each succeeds or fails alone, and one that exists already succeeds."""

from odradek.broker.apis.helpers.acls import close_on_unknown, stored_acls
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation
from odradek.broker.security.acls import SECTION, Acl
from odradek.coordinator.controller.commands import SetExtras
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.create_acls import AclCreationResult, CreateAclsRequest, CreateAclsResponse


@handles(CreateAclsRequest)
async def create_acls(request: CreateAclsRequest, context: RequestContext) -> CreateAclsResponse:
    budget = YieldBudget()
    acls = [
        Acl(
            c.resource_type,
            c.resource_name,
            c.resource_pattern_type,
            c.principal,
            c.host,
            c.operation,
            c.permission_type,
        )
        async for c in budget.over(request.creations)
    ]
    close_on_unknown(acls)
    try:
        stored_acls(context, Operation.ALTER)
        if not all(acl.is_concrete for acl in acls):
            raise Refusal(ErrorCode.UNKNOWN_SERVER_ERROR)
        results = await budget.map(_check, acls)
        valid = [acl for acl, result in zip(acls, results, strict=True) if not result.error_code]
        await context.services.controller.submit(
            SetExtras(SECTION, {acl.key: b"1" async for acl in budget.over(valid)})
        )
    except Refusal as refusal:
        results = [AclCreationResult(error_code=refusal.code, error_message=refusal.message)] * len(acls)
    return CreateAclsResponse(results=results)


def _check(acl: Acl) -> AclCreationResult:
    try:
        acl.check()
    except Refusal as refusal:
        return AclCreationResult(error_code=refusal.code, error_message=refusal.message)
    return AclCreationResult()

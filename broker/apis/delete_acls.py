"""DeleteAcls: remove the access rules that match filters, and say which they were."""

import trio

from odradek.broker.apis.helpers.acls import close_on_unknown, stored_acls
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation
from odradek.broker.security.acls import SECTION, Acl, AclFilter, unknown_number
from odradek.coordinator.controller.commands import SetExtras
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.delete_acls import (
    DeleteAclsFilterResult,
    DeleteAclsMatchingAcl,
    DeleteAclsRequest,
    DeleteAclsResponse,
)


@handles(DeleteAclsRequest)
async def delete_acls(request: DeleteAclsRequest, context: RequestContext) -> DeleteAclsResponse:
    filters = [
        AclFilter(
            f.resource_type_filter,
            f.resource_name_filter,
            f.pattern_type_filter,
            f.principal_filter,
            f.host_filter,
            f.operation,
            f.permission_type,
        )
        async for f in YieldBudget().over(request.filters)
    ]
    close_on_unknown(filters)
    try:
        results = await _delete(filters, context)
    except Refusal as refusal:
        results = [DeleteAclsFilterResult(error_code=refusal.code, error_message=refusal.message)] * len(filters)
    return DeleteAclsResponse(filter_results=results)


async def _delete(filters: list[AclFilter], context: RequestContext) -> list[DeleteAclsFilterResult]:
    acls = stored_acls(context, Operation.ALTER)
    await context.services.controller.catch_up()  # or a rule just made through another broker would survive
    results: list[DeleteAclsFilterResult] = []
    doomed: dict[str, bytes | None] = {}
    room = context.broker.settings["socket.request.max.elements"]
    for wanted in filters:
        if unknown_number(wanted):
            results.append(
                DeleteAclsFilterResult(error_code=ErrorCode.INVALID_REQUEST, error_message="Unknown entryFilter.")
            )
            continue
        found = [acl for acl in acls if wanted.matches(acl)]
        if (room := room - len(found)) < 0:
            raise Refusal(ErrorCode.INVALID_REQUEST, "The filters match more ACLs than socket.request.max.elements.")
        doomed.update((acl.key, None) for acl in found)
        results.append(DeleteAclsFilterResult(error_message=None, matching_acls=[_describe(acl) for acl in found]))
        await trio.lowlevel.checkpoint()
    await context.services.controller.submit(SetExtras(SECTION, doomed))
    return results


def _describe(acl: Acl) -> DeleteAclsMatchingAcl:
    return DeleteAclsMatchingAcl(
        error_message=None,
        resource_type=acl.resource_type,
        resource_name=acl.name,
        pattern_type=acl.pattern_type,
        principal=acl.principal,
        host=acl.host,
        operation=acl.operation,
        permission_type=acl.permission,
    )

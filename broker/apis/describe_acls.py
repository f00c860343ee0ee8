"""DescribeAcls: the access rules that match a filter, grouped by the resource pattern that they guard."""

from odradek.broker.apis.helpers.acls import close_on_unknown, stored_acls
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation
from odradek.broker.security.acls import AclFilter
from odradek.wire.messages.describe_acls import (
    AclDescription,
    DescribeAclsRequest,
    DescribeAclsResource,
    DescribeAclsResponse,
)


@handles(DescribeAclsRequest)
async def describe_acls(request: DescribeAclsRequest, context: RequestContext) -> DescribeAclsResponse:
    wanted = AclFilter(
        request.resource_type_filter,
        request.resource_name_filter,
        request.pattern_type_filter,
        request.principal_filter,
        request.host_filter,
        request.operation,
        request.permission_type,
    )
    close_on_unknown([wanted])
    by_pattern: dict[tuple[int, str, int], list[AclDescription]] = {}
    for acl in filter(wanted.matches, stored_acls(context, Operation.DESCRIBE)):
        by_pattern.setdefault((acl.resource_type, acl.name, acl.pattern_type), []).append(
            AclDescription(
                principal=acl.principal, host=acl.host, operation=acl.operation, permission_type=acl.permission
            )
        )
    return DescribeAclsResponse(
        resources=[
            DescribeAclsResource(resource_type=kind, resource_name=name, pattern_type=pattern_type, acls=acls)
            for (kind, name, pattern_type), acls in by_pattern.items()
        ]
    )

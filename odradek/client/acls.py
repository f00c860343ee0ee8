"""Listing, creating and deleting access rules."""

from collections.abc import Sequence

from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.acls import Acl, AclFilter, PatternType, Permission
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import check
from odradek.wire.messages.create_acls import AclCreation, CreateAclsRequest, CreateAclsResponse
from odradek.wire.messages.delete_acls import DeleteAclsFilter, DeleteAclsRequest, DeleteAclsResponse
from odradek.wire.messages.describe_acls import DescribeAclsRequest, DescribeAclsResponse

EVERY_ACL = AclFilter(ResourceType.ANY, None, PatternType.ANY, None, None, Operation.ANY, Permission.ANY)


async def list_acls(cluster: ClusterClient, wanted: AclFilter = EVERY_ACL) -> list[Acl]:
    def read(response: DescribeAclsResponse) -> list[Acl]:
        check(response.error_code, "listing ACLs", response.error_message)
        return sorted(
            Acl(
                on.resource_type,
                on.resource_name,
                on.pattern_type,
                one.principal,
                one.host,
                one.operation,
                one.permission_type,
            )
            for on in response.resources
            for one in on.acls
        )

    request = DescribeAclsRequest(
        resource_type_filter=wanted.resource_type,
        resource_name_filter=wanted.name,
        pattern_type_filter=wanted.pattern_type,
        principal_filter=wanted.principal,
        host_filter=wanted.host,
        operation=wanted.operation,
        permission_type=wanted.permission,
    )
    return await cluster.at_controller(request, read)


async def create_acls(cluster: ClusterClient, acls: Sequence[Acl]) -> None:
    """Create rules. One that exists already is no error. If one is refused, the others may still have been made."""

    def read(response: CreateAclsResponse) -> None:
        for acl, result in zip(acls, response.results, strict=False):
            check(result.error_code, f"the ACL of {acl.principal!r} on {acl.name!r}", result.error_message)

    creations = [
        AclCreation(
            resource_type=acl.resource_type,
            resource_name=acl.name,
            resource_pattern_type=acl.pattern_type,
            principal=acl.principal,
            host=acl.host,
            operation=acl.operation,
            permission_type=acl.permission,
        )
        for acl in acls
    ]
    await cluster.at_controller(CreateAclsRequest(creations=creations), read)


async def delete_acls(cluster: ClusterClient, filters: Sequence[AclFilter | Acl]) -> list[Acl]:
    """Delete the rules that match any of the filters, and return them. A rule matches only itself."""

    def read(response: DeleteAclsResponse) -> list[Acl]:
        deleted = set()
        for result in response.filter_results:
            check(result.error_code, "deleting ACLs", result.error_message)
            for one in result.matching_acls:
                check(one.error_code, f"the ACL of {one.principal!r} on {one.resource_name!r}", one.error_message)
                resource = one.resource_type, one.resource_name, one.pattern_type
                deleted.add(Acl(*resource, one.principal, one.host, one.operation, one.permission_type))
        return sorted(deleted)

    asked = [
        DeleteAclsFilter(
            resource_type_filter=wanted.resource_type,
            resource_name_filter=wanted.name,
            pattern_type_filter=wanted.pattern_type,
            principal_filter=wanted.principal,
            host_filter=wanted.host,
            operation=wanted.operation,
            permission_type=wanted.permission,
        )
        for wanted in filters
    ]
    return await cluster.at_controller(DeleteAclsRequest(filters=asked), read)

"""The checks that the three ACL APIs share. Kafka's counterpart is `AclApis`."""

from collections.abc import Iterable

from odradek.broker.requests.context import CloseConnection, RequestContext
from odradek.broker.security.access import Operation, Resource
from odradek.broker.security.acls import Acl, AclFilter
from odradek.wire.errors import ErrorCode, Refusal


def close_on_unknown(rules: Iterable[Acl | AclFilter]) -> None:
    """Close the connection if a rule has an UNKNOWN part. To Kafka such a request is malformed."""
    for rule in rules:
        if 0 in (rule.resource_type, rule.pattern_type, rule.operation, rule.permission):
            raise CloseConnection("it sent an ACL with an UNKNOWN type, operation or permission")


def stored_acls(context: RequestContext, operation: Operation) -> Iterable[Acl]:
    """All ACLs. Raises Refusal unless the caller may do this to the cluster and ACLs are switched on."""
    context.require(operation, Resource.cluster(), explain=True)
    if context.services.authorizer is None:
        raise Refusal(ErrorCode.SECURITY_DISABLED, "No Authorizer is configured on the broker")
    return context.services.authorizer.acls.values()

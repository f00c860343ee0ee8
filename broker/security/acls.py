"""Access rules as the ACL APIs state them and as the metadata keeps them."""

from enum import IntEnum
from ipaddress import ip_network
from typing import NamedTuple

import msgspec

from odradek.broker.security.access import Operation, Resource, ResourceType
from odradek.broker.settings.setting import MAX_QUOTED
from odradek.wire.errors import ErrorCode, Refusal

SECTION = "acls"
WILDCARD = "*"
_ANY = 1  # in all four enumerations


class PatternType(IntEnum):
    UNKNOWN = 0
    ANY = 1
    MATCH = 2
    LITERAL = 3
    PREFIXED = 4


class Permission(IntEnum):
    UNKNOWN = 0
    ANY = 1
    DENY = 2
    ALLOW = 3


class Acl(NamedTuple):
    resource_type: int
    name: str
    pattern_type: int
    principal: str
    host: str
    operation: int
    permission: int

    @property
    def key(self) -> str:
        """A rule is its own key in the metadata, so creating it twice makes one."""
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_key(cls, key: str) -> "Acl":
        return msgspec.json.decode(key, type=cls)

    @property
    def is_concrete(self) -> bool:
        """ANY and MATCH are for filters."""
        numbers = (self.resource_type, self.pattern_type, self.operation, self.permission)
        return _ANY not in numbers and self.pattern_type != PatternType.MATCH

    def covers(self, name: str) -> bool:
        if self.pattern_type == PatternType.PREFIXED:
            return name.startswith(self.name)
        return self.name in (name, WILDCARD)

    def check(self) -> None:
        """Raises the Refusal for a rule that could never apply."""
        if unknown := unknown_number(self):
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Invalid {unknown} UNKNOWN")
        if self.resource_type == ResourceType.CLUSTER and self.name != Resource.cluster().name:
            raise Refusal(ErrorCode.INVALID_REQUEST, "The only valid name for the CLUSTER resource is kafka-cluster")
        if not self.name:
            raise Refusal(ErrorCode.INVALID_REQUEST, "Invalid empty resource name")
        if ":" not in self.principal:
            raise Refusal(
                ErrorCode.INVALID_REQUEST,
                f"Could not parse principal from `{self.principal[:MAX_QUOTED]}` "
                "(no colon is present separating the principal type from the principal name)",
            )
        if not self.host:
            raise Refusal(ErrorCode.INVALID_REQUEST, "Host pattern cannot be null or empty")
        if "/" in self.host:
            try:
                ip_network(self.host, strict=False)
            except ValueError:
                raise Refusal(ErrorCode.INVALID_REQUEST, f"Invalid CIDR notation '{self.host[:MAX_QUOTED]}'") from None


class AclFilter(NamedTuple):
    """None and ANY match everything. MATCH finds the rules that apply to a name, whatever their pattern."""

    resource_type: int
    name: str | None
    pattern_type: int
    principal: str | None
    host: str | None
    operation: int
    permission: int

    def matches(self, acl: Acl) -> bool:
        if self.pattern_type == PatternType.MATCH:
            names_it = self.name is None or acl.covers(self.name)
        else:
            names_it = self.pattern_type in (_ANY, acl.pattern_type) and self.name in (None, acl.name)
        return (
            names_it
            and self.resource_type in (_ANY, acl.resource_type)
            and self.principal in (None, acl.principal)
            and self.host in (None, acl.host)
            and self.operation in (_ANY, acl.operation)
            and self.permission in (_ANY, acl.permission)
        )


def unknown_number(rule: Acl | AclFilter) -> str | None:
    """Kafka's name for the first part whose number means nothing."""
    parts = {
        "resourceType": (rule.resource_type, ResourceType),
        "patternType": (rule.pattern_type, PatternType),
        "operation": (rule.operation, Operation),
        "permissionType": (rule.permission, Permission),
    }
    return next((name for name, (number, kind) in parts.items() if not 0 < number < len(kind)), None)

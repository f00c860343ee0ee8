"""Decides by the ACLs, as Kafka's StandardAuthorizer does: a denial beats a permission, and all else is denied."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from ipaddress import ip_address, ip_network

from odradek.broker.security.access import Operation, Resource, ResourceType
from odradek.broker.security.acls import SECTION, WILDCARD, Acl, PatternType, Permission
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import MetadataDelta, MetadataImage

_EVERYONE = "User:*"
_MAX_DECISIONS_KEPT = 50_000
_LONGEST_NAME_KEPT = 255
# Whoever may use a thing may see it. A denial implies nothing.
_IMPLIED_BY = {
    Operation.DESCRIBE: (Operation.READ, Operation.WRITE, Operation.DELETE, Operation.ALTER),
    Operation.DESCRIBE_CONFIGS: (Operation.ALTER_CONFIGS,),
}
# What a client asks of the cluster in order to use topics. The other operations on it are an administrator's.
_EVERYDAY = (Operation.CREATE, Operation.DELETE, Operation.IDEMPOTENT_WRITE)
# Whoever may create or describe another user's token can log in as that user.
_ADMINISTERED = (ResourceType.CLUSTER, ResourceType.USER, ResourceType.DELEGATION_TOKEN)

_Question = tuple[str, str, Operation, ResourceType, str | None]  # principal and host first; no name stands for any


class Authorizer:
    """Answers whether a principal may do an operation. It costs a few look-ups, however many ACLs there are."""

    def __init__(self, settings: Settings, image: MetadataImage, log: logging.Logger) -> None:
        self._image = image
        self._log = log
        self._super_users = {name.strip() for name in (settings["super.users"] or "").split(";")}
        self._open_by_default: bool = settings["allow.everyone.if.no.acl.found"]
        self._all_may_administer: bool = settings["allow.everyone.to.administer.cluster"]
        self.acls: dict[str, Acl] = {}
        self.changes = 0
        """Rises whenever a decision may have changed."""
        self._by_pattern: dict[tuple[int, int, str], dict[str, Acl]] = {}
        self._prefix_lengths: Counter[int] = Counter()
        self._decisions: dict[_Question, bool] = {}

    def allows(self, principal: str, host: str, operation: Operation, resource: Resource) -> bool:
        if principal in self._super_users:
            return True
        question = (principal, host, operation, resource.type, resource.name)
        allowed = self._decisions.get(question)
        if allowed is None:
            allowed = self._decide(principal, host, operation, resource)
            if len(resource.name) <= _LONGEST_NAME_KEPT:
                self._remember(question, allowed)
            if not allowed:
                what = f"{operation.name} on {resource.type.name}"
                self._log.debug("%r at %s is denied %s %r", principal, host, what, resource.name[:255])
        return allowed

    def allows_any(self, principal: str, host: str, operation: Operation, kind: ResourceType) -> bool:
        """Whether there is some resource of this kind on which the operation is allowed."""
        question = (principal, host, operation, kind, None)
        if question not in self._decisions:
            names = self._promising_names(principal, host, kind)
            self._remember(question, any(self.allows(principal, host, operation, Resource(kind, n)) for n in names))
        return self._decisions[question]

    def _promising_names(self, principal: str, host: str, kind: ResourceType) -> Iterator[str]:
        """No rule names a resource with a NUL in it, so such a name stands for all that have no rule of their own."""
        yield "\0"
        for acl in _concerning(self.acls.values(), principal, host):
            if acl.resource_type == kind and acl.permission == Permission.ALLOW:
                yield acl.name + "\0" if acl.pattern_type == PatternType.PREFIXED else acl.name

    def _decide(self, principal: str, host: str, operation: Operation, resource: Resource) -> bool:
        rules = self._rules_on(resource)
        if not rules:
            administers = resource.type in _ADMINISTERED and operation not in _EVERYDAY
            return self._open_by_default and (self._all_may_administer or not administers)
        allowed = False
        for acl in _concerning(rules, principal, host):
            is_named = acl.operation in (operation, Operation.ALL)
            if acl.permission == Permission.DENY:
                if is_named:
                    return False
            elif is_named or acl.operation in _IMPLIED_BY.get(operation, ()):
                allowed = True
        return allowed

    def _rules_on(self, resource: Resource) -> list[Acl]:
        kind, name = resource.type, resource.name
        patterns = [(kind, PatternType.LITERAL, name), (kind, PatternType.LITERAL, WILDCARD)]
        patterns += [(kind, PatternType.PREFIXED, name[:size]) for size in self._prefix_lengths if size <= len(name)]
        return [acl for pattern in patterns for acl in self._by_pattern.get(pattern, {}).values()]

    def _remember(self, question: _Question, allowed: bool) -> None:
        if len(self._decisions) >= _MAX_DECISIONS_KEPT:
            self._decisions.clear()
        self._decisions[question] = allowed

    def follow(self, delta: MetadataDelta) -> None:
        for section, key in delta.extras:
            if section == SECTION:
                self._decisions.clear()
                self.changes += 1
                exists = key in self._image.extras.get(SECTION, {})
                if exists and key not in self.acls:
                    self._add(key)
                elif not exists and key in self.acls:
                    self._remove(key)

    def _add(self, key: str) -> None:
        acl = self.acls[key] = Acl.from_key(key)
        self._by_pattern.setdefault((acl.resource_type, acl.pattern_type, acl.name), {})[key] = acl
        if acl.pattern_type == PatternType.PREFIXED:
            self._prefix_lengths[len(acl.name)] += 1

    def _remove(self, key: str) -> None:
        acl = self.acls.pop(key)
        pattern = (acl.resource_type, acl.pattern_type, acl.name)
        del self._by_pattern[pattern][key]
        if not self._by_pattern[pattern]:
            del self._by_pattern[pattern]
        if acl.pattern_type == PatternType.PREFIXED:
            self._prefix_lengths[len(acl.name)] -= 1
            if not self._prefix_lengths[len(acl.name)]:
                del self._prefix_lengths[len(acl.name)]


def _concerning(acls: Iterable[Acl], principal: str, host: str) -> Iterator[Acl]:
    return (acl for acl in acls if acl.principal in (principal, _EVERYONE) and _host_matches(acl.host, host))


@lru_cache(maxsize=1024)
def _host_matches(pattern: str, host: str) -> bool:
    """Addresses are compared as numbers, since Java writes ::1 as 0:0:0:0:0:0:0:1."""
    if pattern in (WILDCARD, host):
        return True
    try:
        return ip_address(host) in ip_network(pattern, strict=False)
    except ValueError:
        return False

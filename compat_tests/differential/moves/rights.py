"""ACLs that take effect. A script's user begins with all rights on its names, and loses some for a while."""

from compat_tests.differential.script import GROUPS
from compat_tests.differential.world import TRANSACTIONAL_IDS

_ALL, _READ, _WRITE, _CREATE, _DELETE, _ALTER, _DESCRIBE, _DESCRIBE_CONFIGS, _ALTER_CONFIGS = (
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    10,
    11,
)
_DENY, _ANY = 2, 1
_RESOURCES = (
    (
        2,
        ("@a", "@a", "@b", "@c", "@none"),
        (_READ, _WRITE, _CREATE, _DELETE, _ALTER, _DESCRIBE_CONFIGS, _ALTER_CONFIGS),
    ),
    (3, GROUPS, (_READ, _DELETE)),
    (5, TRANSACTIONAL_IDS, (_WRITE,)),
)


def deny(world):
    kind, names, operations = world.pick(_RESOURCES[0], *_RESOURCES)
    resource = {"resource_type": kind, "resource_name": world.pick(*names), "resource_pattern_type": world.pick(3, 4)}
    rule = {"operation": world.pick(_ALL, _DESCRIBE, *operations), "permission_type": _DENY}
    who = {"principal": world.usually(f"User:{world.user}", "User:*"), "host": world.usually("*", "127.0.0.1", "::2")}
    world.denied.append(resource)
    return "CreateAcls", {"creations": [resource | rule | who]}


def allow_again(world):
    if not world.denied:
        return deny(world)
    resource = world.denied.pop(0)
    anybody = {"principal_filter": None, "host_filter": None, "pattern_type_filter": _ANY, "operation": _ANY}
    named = {"resource_type_filter": resource["resource_type"], "resource_name_filter": resource["resource_name"]}
    return "DeleteAcls", {"filters": [anybody | named | {"permission_type": _DENY}]}


MOVES = {deny: 0.02, allow_again: 0.025}
"""Each with its weight, as a share of the theme's."""

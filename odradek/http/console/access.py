"""Lists and changes ACLs, SCRAM users and quotas."""

from enum import IntEnum
from typing import Annotated, Literal

import msgspec

from odradek.broker.security.access import Operation, ResourceType
from odradek.broker.security.acls import Acl, PatternType, Permission
from odradek.client import acls as acl_requests
from odradek.client import quotas as quota_requests
from odradek.client import users as user_requests
from odradek.client.errors import Failure
from odradek.commands.fields import Name
from odradek.http.console.client import client_of
from odradek.http.console.paging import Control, Json, Listing, Text, key_of, page_of
from odradek.http.console.survey import Unavailable
from odradek.http.site import Site
from odradek.wire.errors import ErrorCode

_ENUMS: dict[str, type[IntEnum]] = {
    "resource_type": ResourceType,
    "pattern_type": PatternType,
    "operation": Operation,
    "permission": Permission,
}
_CHOICES = {
    field: {one.name: one.value for one in members if one.name not in ("UNKNOWN", "ANY", "MATCH")}
    for field, members in _ENUMS.items()
}


class OnAcl(Control, kw_only=True):
    """The fields of `Acl`, with names in place of numbers."""

    resource_type: str
    name: Name
    pattern_type: str
    principal: Name
    host: Name
    operation: str
    permission: str

    def as_acl(self) -> Acl:
        fields = msgspec.structs.asdict(self)
        for field, choices in _CHOICES.items():
            if fields[field] not in choices:
                raise Unavailable(f"The {field.replace('_', ' ')} must be one of {', '.join(choices)}.")
            fields[field] = choices[fields[field]]
        return Acl(**fields)


class OnUser(Control, kw_only=True):
    user: Name
    mechanism: str


class SetPassword(OnUser, kw_only=True):
    password: Name


class ChangeQuota(Control, kw_only=True):
    entity: dict[Literal["user", "client-id", "ip"], Text | None]
    """None names the default."""
    quota: Name
    value: Annotated[float, msgspec.Meta(gt=0)] | None


async def acls(query: Listing, site: Site) -> Json:
    try:
        found = await acl_requests.list_acls(await client_of(site))
    except Failure as failure:
        if failure.code == ErrorCode.SECURITY_DISABLED:
            return {"has_authorizer": False}
        raise
    rows = [
        {field: _ENUMS[field](value).name if field in _ENUMS else value for field, value in acl._asdict().items()}
        for acl in found
        if query.matching([acl.principal, acl.name])
    ]
    page = _page(rows, query, "resource_type", "name", "pattern_type", "principal", "host", "operation", "permission")
    return page | {"has_authorizer": True, "choices": {name: list(it) for name, it in _CHOICES.items()}}


async def create_acl(change: OnAcl, site: Site) -> None:
    await acl_requests.create_acls(await client_of(site), [change.as_acl()])


async def delete_acl(change: OnAcl, site: Site) -> None:
    await acl_requests.delete_acls(await client_of(site), [change.as_acl()])


async def users(query: Listing, site: Site) -> Json:
    found = await user_requests.list_users(await client_of(site))
    rows = [
        {"user": name, "mechanism": mechanism, "iterations": iterations}
        for name in query.matching(found)
        for mechanism, iterations in found[name].items()
    ]
    return _page(rows, query, "user", "mechanism")


async def set_password(change: SetPassword, site: Site) -> None:
    await user_requests.set_password(await client_of(site), change.user, change.password, change.mechanism)


async def delete_user(change: OnUser, site: Site) -> None:
    await user_requests.delete_credential(await client_of(site), change.user, change.mechanism)


async def quotas(query: Listing, site: Site) -> Json:
    rows = [
        {"entity": dict(entity), "text": quota_requests.entity_text(entity), "quota": quota, "value": value}
        for entity, values in (await quota_requests.list_quotas(await client_of(site))).items()
        for quota, value in values.items()
        if query.matching([quota_requests.entity_text(entity), quota])
    ]
    return _page(rows, query, "text", "quota")


async def change_quota(change: ChangeQuota, site: Site) -> None:
    entity = tuple(sorted(change.entity.items()))
    await quota_requests.alter_quotas(await client_of(site), entity, {change.quota: change.value})


def _page(rows: list[Json], query: Listing, *order: str) -> Json:
    shown, paging = page_of(rows, query.page, lambda row: key_of(*(row[column] for column in order)))
    return paging | {"rows": shown}

"""The console's routes. Its files say nothing of the cluster, so they need no token. Every query does."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from odradek.broker.hosting.errors import HostError
from odradek.client.errors import Failure
from odradek.http.commands import parse_body
from odradek.http.console import access, changes, client_metrics, cluster, groups, records, tokens, topics, transactions
from odradek.http.console.paging import Control, Listing, Query
from odradek.http.console.schema_queries import OfId, OfSubject, answered_by
from odradek.http.console.search import Browse
from odradek.http.console.survey import Unavailable
from odradek.http.exchange import read_body
from odradek.http.replies import HttpError, json_reply
from odradek.http.site import Endpoint, Site
from odradek.registry.errors import RegistryError
from odradek.testkit.control.registry import CommandFailed
from odradek.testkit.control.waiting import NotYet
from odradek.testkit.journal import picture
from odradek.wire.errors import Refusal, UnencodableMessage

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

# With Trusted Types required and no policy allowed, the browser refuses to parse any string as HTML.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

_NEEDS_TEST_CONTROLS = (
    "This can disturb clients or lose data, and the data folder lasts: start with --allow-test-controls or --ephemeral."
)

Answer = Callable[[Any, Site], Awaitable[object]]

_QUERIES: dict[str, tuple[type[Query], Answer]] = {
    "about": (Query, cluster.about),
    "traffic": (Query, cluster.traffic),
    "brokers": (Query, cluster.brokers),
    "topics": (Listing, topics.topics),
    "partitions": (topics.OfPartitions, topics.partitions),
    "settings": (topics.OfTopic, topics.settings),
    "records": (Browse, records.browse),
    "record": (records.OfRecord, records.record),
    "export": (Browse, records.export),
    "placement": (records.OfKey, records.placement),
    "groups": (Listing, groups.groups),
    "group": (groups.OfGroup, groups.group),
    "plan-reset": (changes.PlanReset, changes.plan_reset),
    "transactions": (Listing, transactions.transactions),
    "acls": (Listing, access.acls),
    "users": (Listing, access.users),
    "quotas": (Listing, access.quotas),
    "tokens": (Listing, tokens.tokens),
    "telemetry": (Listing, client_metrics.clients),
    "pushed": (client_metrics.OfInstance, client_metrics.values),
    "subjects": (Listing, answered_by("subjects")),
    "subject": (OfSubject, answered_by("subject")),
    "schema": (OfId, answered_by("by_id")),
}
_CHANGES: dict[str, tuple[type[Query], Answer]] = {
    "create-topic": (changes.CreateTopic, changes.create_topic),
    "grow-topic": (changes.GrowTopic, changes.grow_topic),
    "empty-topic": (changes.EmptyTopic, changes.empty_topic),
    "delete-topic": (changes.OnTopic, changes.delete_topic),
    "change-setting": (changes.ChangeSetting, changes.change_setting),
    "write-record": (changes.WriteRecord, changes.write_record),
    "reset-offsets": (changes.ResetOffsets, changes.reset_offsets),
    "delete-group": (changes.OnGroup, changes.delete_group),
    "abort-open": (transactions.AbortOpen, transactions.abort_open),
    "abort-hanging": (transactions.AbortHanging, transactions.abort_hanging),
    "create-acl": (access.OnAcl, access.create_acl),
    "delete-acl": (access.OnAcl, access.delete_acl),
    "set-password": (access.SetPassword, access.set_password),
    "delete-user": (access.OnUser, access.delete_user),
    "change-quota": (access.ChangeQuota, access.change_quota),
}


async def mount(site: Site) -> None:
    site.add("GET", "/", _file(_STATIC / "index.html"), public=True)
    for path in sorted(_STATIC.rglob("*.*")):
        if path.suffix in _MEDIA_TYPES and path.name != "index.html":
            name = path.relative_to(_STATIC).as_posix()
            site.add("GET", f"/console/{name}", _file(path), public=True)
    for path in (picture.SCRIPT, picture.STYLE):
        site.add("GET", f"/console/{path.name}", _file(path), public=True)
    for name, (shape, answer) in (_QUERIES | _CHANGES).items():
        site.add("POST", f"/console/api/{name}", _query(site, shape, answer))


def _file(path: Path) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(path.read_bytes(), 200, {"Content-Security-Policy": _POLICY}, _MEDIA_TYPES[path.suffix])

    return endpoint


def _query(site: Site, shape: type[Query], answer: Answer) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        if issubclass(shape, Control) and not site.allows_test_controls:
            raise HttpError("forbidden", _NEEDS_TEST_CONTROLS)
        query = parse_body(shape, await read_body(request))
        try:
            result = await answer(query, site)
        except (
            CommandFailed,
            Failure,
            HostError,
            NotYet,
            Refusal,
            RegistryError,
            Unavailable,
            UnencodableMessage,
        ) as error:
            raise HttpError("refused", str(error)) from None
        if result is None:  # a change, which the page's next query must see
            await site.host.settle()
        return json_reply(result)

    return endpoint

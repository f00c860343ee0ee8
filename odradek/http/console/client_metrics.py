"""Queries on client telemetry: the subscriptions, the clients that have pushed, and what one of them pushed last."""

from odradek.broker.requests.hooks import TelemetryPush
from odradek.broker.requests.telemetry.subscriptions import CLIENT_METRICS_RESOURCE
from odradek.http.console.paging import Json, Listing, Needle, key_of, page_of
from odradek.http.console.survey import Survey, Unavailable
from odradek.http.site import Site
from odradek.testkit.telemetry.otlp import NotOtlp, read_points
from odradek.wire.uuids import uuid_text


class OfInstance(Listing, kw_only=True):
    instance: Needle


async def clients(query: Listing, site: Site) -> Json:
    configs = Survey(site.host).image.configs
    latest = [push for push in _latest_pushes(site).values() if query.matching([push.client_id])]
    pushes, paging = page_of(latest, query.page, lambda push: key_of(push.client_id, push.client_instance_id.hex()))
    return paging | {
        "rows": [_described(push) for push in pushes],
        "subscriptions": [
            {"name": name, "configs": configs[kind, name]}
            for kind, name in sorted(key for key in configs if key[0] == CLIENT_METRICS_RESOURCE)
        ],
    }


async def values(query: OfInstance, site: Site) -> Json:
    push = next((one for key, one in _latest_pushes(site).items() if uuid_text(key) == query.instance), None)
    if push is None:
        raise Unavailable("No push of this client is kept.")
    try:
        points = await site.host.env.disk.offload(lambda: list(read_points(push.data)))
    except NotOtlp:
        raise Unavailable("The last push of this client is not OTLP.") from None
    matching = (point for point in points if query.matching([point.name]))
    shown, paging = page_of(matching, query.page, lambda point: key_of(point.name, str(point.labels)))
    return paging | _described(push) | {"rows": [point._asdict() for point in shown]}


def _latest_pushes(site: Site) -> dict[bytes, TelemetryPush]:
    return {push.client_instance_id: push for push in reversed(site.harness.client_metrics.newest_first(0))}


def _described(push: TelemetryPush) -> Json:
    instance = uuid_text(push.client_instance_id)
    return {"client_id": push.client_id, "instance": instance, "broker": push.broker_id, "received": push.received_ms}

"""Queries on records: a page of them, one whole, a download, and the partition of a key."""

from contextlib import aclosing

import msgspec
import trio

from odradek.commands.record_json import record_as_json
from odradek.coordinator.internal_records import decode_internal
from odradek.http.console.content import content
from odradek.http.console.decoding import Part
from odradek.http.console.paging import Json, Natural, Query
from odradek.http.console.search import Browse, Cut, Found, Search
from odradek.http.console.survey import Survey, Unavailable
from odradek.http.site import Site
from odradek.wire.records.partitioner import PARTITIONERS

_PREVIEW_BYTES, _WHOLE_BYTES = 2048, 1024 * 1024
_PREVIEW_HEADERS, _WHOLE_HEADERS = 20, 1000
_REPLY_BYTES = 4 * 1024 * 1024
_KEY_SEARCH_S = 2
_KEY_SAMPLE = 200


class OfRecord(Query, kw_only=True):
    topic: str
    partition: Natural
    offset: Natural


class OfKey(Query, kw_only=True):
    topic: str
    key: bytes | None = None


async def browse(query: Browse, site: Site) -> Json:
    search, now_ms = Search(query, site), site.host.env.clock.now_ms()
    await search.place()
    rows = [_shown(search, found, _PREVIEW_BYTES, _PREVIEW_HEADERS) async for found in search.records()]
    return search.as_json() | {"rows": rows, "now": now_ms}


async def record(query: OfRecord, site: Site) -> Json:
    """One record, or under `absent` why there is none."""
    index, offset = query.partition, query.offset
    search = Search(Browse(topic=query.topic, partition=index, offset=offset, until={index: offset + 1}), site)
    await search.place()
    rows = [_shown(search, found, _WHOLE_BYTES, _WHOLE_HEADERS) async for found in search.records()]
    if search.missing:
        raise Unavailable(f"Partition {index} cannot be read: {search.missing[index]}.")
    log = search.logs[index]
    if rows:
        return rows[0] | {"stable": log.last_stable_offset}
    if offset < log.start_offset:
        return {"absent": f"It was deleted: the partition starts at offset {log.start_offset}."}
    if offset >= log.high_watermark:
        return {"absent": f"The partition has only reached offset {log.high_watermark}, its high watermark."}
    return {"absent": "Compaction has removed it, or the offset is that of a transaction's marker."}


async def export(query: Browse, site: Site) -> Json:
    """Whole records as lines of JSON, which `odradek produce --json` reads."""
    search, lines = Search(query, site), bytearray()
    await search.place()
    async with aclosing(search.records()) as records:
        async for found in records:
            line = {"topic": query.topic, "partition": found.partition} | record_as_json(found.record, exact_names=True)
            parts = zip(("key", "value"), found.decoded, strict=True)
            if decoded := {name: msgspec.Raw(part.json) for name, part in parts if part and part.json}:
                line["decoded"] = decoded
            lines += msgspec.json.encode(line) + b"\n"
            if len(lines) > _REPLY_BYTES:
                break
    return search.as_json() | {"lines": lines.decode(), "count": lines.count(b"\n")}


async def placement(query: OfKey, site: Site) -> Json:
    """Where a new record belongs: the partitions that have its key, and what the topic's producers would choose."""
    survey = Survey(site.host)
    if query.topic not in survey.image.topics:
        return {"exists": False, "similar": survey.similar_topics(query.topic)}
    count = len(survey.topic(query.topic).partitions)
    if query.key is None or count == 1:
        return {"exists": True, "partitions": count}
    same_key, is_complete = await _newest(site, query.topic, query.key)
    keyed = [] if same_key else [one for one in (await _newest(site, query.topic))[0] if one[0]]
    return {
        "exists": True,
        "partitions": count,
        "found_in": sorted({index for _, index in same_key}),
        "is_complete": is_complete,
        "choices": {name: choose(query.key, count) for name, choose in PARTITIONERS.items()},
        "fitting": [name for name, choose in PARTITIONERS.items() if all(choose(k, count) == at for k, at in keyed)],
        "has_keys": bool(keyed),
    }


async def _newest(site: Site, topic: str, key: bytes | None = None) -> tuple[list[tuple[bytes, int]], bool]:
    """The keys and partitions of the newest records, and whether the search covered the whole topic."""
    deadline = trio.current_time() + _KEY_SEARCH_S
    keys: list[tuple[bytes, int]] = []
    cut: Cut | None = None
    while True:
        search = Search(
            Browse(topic=topic, backwards=True, from_newest=True, cut=cut, key=key, limit=_KEY_SAMPLE), site
        )
        await search.place()
        keys += [(found.record.key or b"", found.partition) async for found in search.records()]
        if not search.left or len(keys) >= _KEY_SAMPLE or trio.current_time() > deadline:
            return keys, not search.left and not search.missing
        cut = search.end


def _shown(search: Search, found: Found, most_bytes: int, most_headers: int) -> Json:
    record = found.record
    internal = decode_internal(search.topic.name, record.key, record.value)
    headers = [(name[:most_bytes], value) for name, value in record.headers[:most_headers]]
    cut = msgspec.structs.replace(record, headers=headers)
    still_open = search.logs[found.partition].open_transactions if found.outcome == "uncommitted" else []
    return record_as_json(cut, lambda name, data: {name: content(data, most_bytes)}) | {
        "partition": found.partition,
        "decoded": internal and content(msgspec.json.encode(internal.as_json()), most_bytes),
        "key_decoded": _decoded(found.decoded[0], most_bytes),
        "value_decoded": _decoded(found.decoded[1], most_bytes),
        "header_count": len(record.headers),
        "has_exact_names": all(name == name.encode(errors="replace").decode() for name, _ in headers),
        "transaction": found.outcome,
        "transaction_start": next((it.first_offset for it in still_open if it.producer_id == found.producer_id), None),
    }


def _decoded(part: Part | None, most_bytes: int) -> Json | None:
    return part and {"schema_id": part.schema_id, "content": content(part.json, most_bytes), "error": part.error}

"""The schema registry's subjects and versions, and the difference between two versions."""

import difflib
import time
from typing import Any

import trio

from odradek.commands.registry_apis import SCHEMAS_TOPIC
from odradek.http.console.paging import Json, Listing, key_of, page_of
from odradek.http.console.schema_queries import OfId, OfSubject
from odradek.http.console.survey import Survey, Unavailable
from odradek.http.site import Site
from odradek.registry import formats
from odradek.registry.catalog import Catalog
from odradek.registry.entities import LATEST, SchemaVersion, as_json
from odradek.registry.errors import RegistryError, schema_not_found, subject_not_found
from odradek.registry.formats.json_text import dump, indented
from odradek.registry.operations import lookups
from odradek.testkit.schemas.hosted import registry_of

_MOST_LINES = 20_000
_DIFFERENCE_S = 1
_CONTEXT_LINES = 3


async def subjects(query: Listing, site: Site) -> Json:
    def look(catalog: Catalog) -> Json:
        names, place = page_of(query.matching(filter(catalog.has_subject, catalog.subjects)), query.page)
        rows = [_summary(lookups.version_of(catalog, name, LATEST)) | _level(catalog, name) for name in names]
        return place | {"rows": rows}

    if not _has_schemas(site):
        return page_of([], 0)[1] | {"rows": []}
    survey = Survey(site.host)
    (log,) = (await survey.logs([(survey.topic(SCHEMAS_TOPIC), 0)])).values()
    cause = str(log) if isinstance(log, Unavailable) else None  # the registry then serves what it read last
    return await registry_of(site.harness).store.compute(look) | {"cause": cause}


async def subject(query: OfSubject, site: Site) -> Json:
    def look(catalog: Catalog) -> tuple[Json, SchemaVersion, SchemaVersion | None]:
        def numbered(number: int | None) -> SchemaVersion:
            return lookups.version_of(catalog, query.subject, number or LATEST, deleted=bool(number))

        chosen, other = numbered(query.version), numbered(query.against) if query.against else None
        every = lookups.versions_of(catalog, query.subject, deleted=True)
        versions, place = page_of(every, query.page, lambda one: key_of(2**31 - one.version))  # newest first
        found = place | _level(catalog, query.subject) | {"rows": list(map(_summary, versions))}
        if other:
            found |= {"backward": _reasons(catalog, chosen, other, "new", "old")}
            found |= {"forward": _reasons(catalog, other, chosen, "old", "new")}
        return found, chosen, other

    def texts() -> Json:
        lines = _lines(chosen)
        shown = {"chosen": _summary(chosen) | {"references": [as_json(it) for it in chosen.references]}}
        if other is None:
            return shown | {"text": "\n".join(lines[:_MOST_LINES]), "is_cut": len(lines) > _MOST_LINES}
        old_lines = _lines(other)
        difference = _difference(old_lines[:_MOST_LINES], lines[:_MOST_LINES])
        return shown | {"difference": difference, "is_cut": max(len(lines), len(old_lines)) > _MOST_LINES}

    if not _has_schemas(site):
        raise subject_not_found(query.subject)
    found, chosen, other = await registry_of(site.harness).store.compute(look)
    return found | await trio.to_thread.run_sync(texts)


async def by_id(query: OfId, site: Site) -> Json:
    def look(catalog: Catalog) -> Json:
        if query.id.isascii() and query.id.isdigit():
            return _summary(lookups.version_by_id(catalog, int(query.id), query.subject))
        return _summary(lookups.version_by_guid(catalog, query.id))

    if not _has_schemas(site):
        raise schema_not_found(query.id)
    return await registry_of(site.harness).store.read(look)


def _has_schemas(site: Site) -> bool:
    site.host.best_informed()  # which refuses if no broker runs: whether there are any is then unknown
    return site.harness.has_schemas


def _summary(version: SchemaVersion) -> Json:
    shown = ("subject", "version", "id", "guid", "schema_type", "deleted")
    return {name: getattr(version, name) for name in shown}


def _level(catalog: Catalog, subject: str) -> Json:
    return {"compatibility": catalog.config_of(subject).compatibility_level}


def _lines(version: SchemaVersion) -> list[str]:
    """The schema, and then all else that can make two versions differ."""
    fields = as_json(version.content())
    lines = indented(fields.pop("schema")).rstrip("\n").split("\n")
    for name in ("references", "metadata", "ruleSet"):
        if name in fields:
            lines += ["", *f"{name}: {indented(dump(fields[name]))}".split("\n")]
    return lines


def _reasons(catalog: Catalog, reader: SchemaVersion, writer: SchemaVersion, *names: str) -> Json:
    """Why one version cannot read the other's records. `reasons` is None if that cannot be told."""
    try:
        found = lookups.parsed(catalog, reader).incompatibilities(lookups.parsed(catalog, writer))
    except (RegistryError, formats.InvalidSchema, formats.MissingLibraries) as error:
        return {"reasons": None, "error": str(error)}
    return {"reasons": [reason.description(*names) for reason in found]}


class _Matcher(difflib.SequenceMatcher):  # type: ignore[type-arg]
    """Takes what is left as changed when its time is up. Matching can take cubic time."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new, autojunk=len(new) > 2000)
        self._deadline = time.thread_time() + _DIFFERENCE_S

    def find_longest_match(self, *bounds: Any) -> difflib.Match:
        return super().find_longest_match(*bounds) if time.thread_time() < self._deadline else difflib.Match(0, 0, 0)


def _difference(old: list[str], new: list[str]) -> list[list[tuple[str, str]]]:
    """The changed places, each as lines with a sign: "-", "+" or " "."""
    places = []
    for group in _Matcher(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        lines = []
        for change, old_start, old_end, new_start, new_end in group:
            lines += [(" " if change == "equal" else "-", line) for line in old[old_start:old_end]]
            lines += [("+", line) for line in new[new_start:new_end] if change != "equal"]
        places.append(lines)
    return places

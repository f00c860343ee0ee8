"""The queries that `schemas` answers. They stand apart so that the registry is loaded only when one is asked."""

from collections.abc import Awaitable, Callable
from importlib import import_module

from odradek.http.console.paging import Natural, Needle, Page, Query
from odradek.http.site import Site


class OfSubject(Query, kw_only=True):
    """A version of a subject, by default its latest, and the one to compare it with."""

    subject: Needle
    version: Natural | None = None
    against: Natural | None = None
    page: Page = 0


class OfId(Query, kw_only=True):
    """`subject` is that of the record that has the id, which says what context it is of."""

    id: Needle
    subject: Needle | None = None


def answered_by(function: str) -> Callable[[Query, Site], Awaitable[object]]:
    return lambda query, site: getattr(import_module("odradek.http.console.schemas"), function)(query, site)

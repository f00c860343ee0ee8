"""Lists the delegation tokens. Their HMACs are not in the metadata, and the console never derives one."""

from odradek.coordinator.controller.tokens import stored_tokens
from odradek.http.console.paging import Json, Listing, TimeSlice, key_of, page_of
from odradek.http.console.survey import Survey
from odradek.http.site import Site


async def tokens(query: Listing, site: Site) -> Json:
    image, time_slice = Survey(site.host).image, TimeSlice()
    found = []
    for token_id, token in stored_tokens(image):
        if query.matching([token_id, *token.principals]):
            found.append((token.issued_ms, token_id, token))
        await time_slice.yield_if_used()
    shown, paging = page_of(found, query.page, lambda one: key_of(*one[:2]))
    advanced_ms = image.ageing.total_ms
    rows = [
        {
            "id": token_id,
            "owner": token.owner,
            "requester": token.requester,
            "renewers": token.renewers,
            "issued": issued_ms,
            "expires": token.expiry_ms - advanced_ms,
            "latest_expiry": token.max_ms - advanced_ms,
            "has_expired": token.expiry_ms - advanced_ms < site.host.env.clock.now_ms(),
        }
        for issued_ms, token_id, token in shown
    ]
    return paging | {"rows": rows}

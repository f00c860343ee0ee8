"""Issue a token with which others can log in as its owner (KIP-48)."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Detail, Int16, Int32, Int64, Request, Response, Since, Struct, answers, message


class CreatableRenewers(Struct, kw_only=True):
    principal_type: str = ""
    principal_name: str = ""


@message(key=38, versions=(1, 3), flexible_since=2)
class CreateDelegationTokenRequest(Request["CreateDelegationTokenResponse"], kw_only=True):
    owner_principal_type: Annotated[str | None, Since(3)] = ""
    owner_principal_name: Annotated[str | None, Since(3)] = ""
    renewers: Annotated[list[CreatableRenewers], Detail()] = []
    max_lifetime_ms: Int64 = 0


@answers(CreateDelegationTokenRequest)
class CreateDelegationTokenResponse(Response, kw_only=True):
    error_code: Int16 = 0
    principal_type: str = ""
    principal_name: str = ""
    token_requester_principal_type: Annotated[str, Since(3)] = ""
    token_requester_principal_name: Annotated[str, Since(3)] = ""
    issue_timestamp_ms: Int64 = 0
    expiry_timestamp_ms: Int64 = 0
    max_timestamp_ms: Int64 = 0
    token_id: str = ""
    hmac: bytes = b""
    throttle_time_ms: Int32 = 0

"""List delegation tokens, with their HMACs."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Detail, Int16, Int32, Int64, Request, Response, Since, Struct, answers, message


class DescribeDelegationTokenOwner(Struct, kw_only=True):
    principal_type: str = ""
    principal_name: str = ""


@message(key=41, versions=(1, 3), flexible_since=2)
class DescribeDelegationTokenRequest(Request["DescribeDelegationTokenResponse"], kw_only=True):
    owners: Annotated[list[DescribeDelegationTokenOwner] | None, Detail()] = []


class DescribedDelegationTokenRenewer(Struct, kw_only=True):
    principal_type: str = ""
    principal_name: str = ""


class DescribedDelegationToken(Struct, kw_only=True):
    principal_type: str = ""
    principal_name: str = ""
    token_requester_principal_type: Annotated[str, Since(3)] = ""
    token_requester_principal_name: Annotated[str, Since(3)] = ""
    issue_timestamp: Int64 = 0
    expiry_timestamp: Int64 = 0
    max_timestamp: Int64 = 0
    token_id: str = ""
    hmac: bytes = b""
    renewers: list[DescribedDelegationTokenRenewer] = []


@answers(DescribeDelegationTokenRequest)
class DescribeDelegationTokenResponse(Response, kw_only=True):
    error_code: Int16 = 0
    tokens: list[DescribedDelegationToken] = []
    throttle_time_ms: Int32 = 0

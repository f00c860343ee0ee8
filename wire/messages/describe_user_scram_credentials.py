"""Which SCRAM mechanisms users have credentials for."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Int8, Int16, Int32, Request, Response, Role, Struct, answers, message


class UserName(Struct, kw_only=True):
    name: Annotated[str, Role.USER] = ""


@message(key=50, versions=(0, 0), flexible_since=0)
class DescribeUserScramCredentialsRequest(Request["DescribeUserScramCredentialsResponse"], kw_only=True):
    users: list[UserName] | None = []


class CredentialInfo(Struct, kw_only=True):
    mechanism: Int8 = 0
    iterations: Int32 = 0


class DescribeUserScramCredentialsResult(Struct, kw_only=True):
    user: Annotated[str, Role.USER] = ""
    error_code: Int16 = 0
    error_message: str | None = ""
    credential_infos: list[CredentialInfo] = []


@answers(DescribeUserScramCredentialsRequest)
class DescribeUserScramCredentialsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    results: list[DescribeUserScramCredentialsResult] = []

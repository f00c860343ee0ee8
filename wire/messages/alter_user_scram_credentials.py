"""Set or delete SCRAM credentials. The client salts the password itself."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import Int8, Int16, Int32, Request, Response, Role, Struct, answers, message


class ScramCredentialDeletion(Struct, kw_only=True):
    name: Annotated[str, Role.USER] = ""
    mechanism: Int8 = 0


class ScramCredentialUpsertion(Struct, kw_only=True):
    name: Annotated[str, Role.USER] = ""
    mechanism: Int8 = 0
    iterations: Int32 = 0
    salt: bytes = b""
    salted_password: bytes = b""


@message(key=51, versions=(0, 0), flexible_since=0)
class AlterUserScramCredentialsRequest(Request["AlterUserScramCredentialsResponse"], kw_only=True):
    deletions: list[ScramCredentialDeletion] = []
    upsertions: list[ScramCredentialUpsertion] = []


class AlterUserScramCredentialsResult(Struct, kw_only=True):
    user: Annotated[str, Role.USER] = ""
    error_code: Int16 = 0
    error_message: str | None = ""


@answers(AlterUserScramCredentialsRequest)
class AlterUserScramCredentialsResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    results: list[AlterUserScramCredentialsResult] = []

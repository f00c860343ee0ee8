"""Change the finalized levels of features (KIP-584)."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    Detail,
    Int8,
    Int16,
    Int32,
    Request,
    Response,
    Since,
    Struct,
    Until,
    answers,
    message,
)


class FeatureUpdateKey(Struct, kw_only=True):
    feature: str = ""
    max_version_level: Int16 = 0
    allow_downgrade: Annotated[bool, Until(0)] = False
    upgrade_type: Annotated[Int8, Since(1)] = 1


@message(key=57, versions=(0, 2), flexible_since=0)
class UpdateFeaturesRequest(Request["UpdateFeaturesResponse"], kw_only=True):
    timeout_ms: Int32 = 60000
    feature_updates: Annotated[list[FeatureUpdateKey], Detail()] = []
    validate_only: Annotated[bool, Since(1)] = False


class UpdatableFeatureResult(Struct, kw_only=True):
    feature: str = ""
    error_code: Int16 = 0
    error_message: str | None = ""


@answers(UpdateFeaturesRequest)
class UpdateFeaturesResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = ""
    results: Annotated[list[UpdatableFeatureResult], Until(1)] = []

"""A broker announces itself to the controller and gets its broker epoch."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import (
    BrokerId,
    Int16,
    Int32,
    Int64,
    Request,
    Response,
    Since,
    Struct,
    Uint16,
    Uuid,
    answers,
    message,
)
from odradek.wire.uuids import ZERO_UUID


class Listener(Struct, kw_only=True):
    name: str = ""
    host: str = ""
    port: Uint16 = 0
    security_protocol: Int16 = 0


class Feature(Struct, kw_only=True):
    name: str = ""
    min_supported_version: Int16 = 0
    max_supported_version: Int16 = 0


@message(key=62, versions=(0, 4), flexible_since=0)
class BrokerRegistrationRequest(Request["BrokerRegistrationResponse"], kw_only=True):
    broker_id: BrokerId = 0
    cluster_id: str = ""
    incarnation_id: Uuid = ZERO_UUID
    listeners: list[Listener] = []
    features: list[Feature] = []
    rack: str | None = ""
    is_migrating_zk_broker: Annotated[bool, Since(1)] = False
    log_dirs: Annotated[list[Uuid], Since(2)] = []
    previous_broker_epoch: Annotated[Int64, Since(3)] = -1


@answers(BrokerRegistrationRequest)
class BrokerRegistrationResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    broker_epoch: Int64 = -1

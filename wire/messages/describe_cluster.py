"""The cluster's id, controller and brokers."""

from __future__ import annotations

from typing import Annotated

from odradek.wire.declaration import BrokerId, Int8, Int16, Int32, Request, Response, Since, Struct, answers, message


@message(key=60, versions=(0, 2), flexible_since=0)
class DescribeClusterRequest(Request["DescribeClusterResponse"], kw_only=True):
    include_cluster_authorized_operations: bool = False
    endpoint_type: Annotated[Int8, Since(1)] = 1
    include_fenced_brokers: Annotated[bool, Since(2)] = False


class DescribeClusterBroker(Struct, kw_only=True):
    broker_id: BrokerId = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None
    is_fenced: Annotated[bool, Since(2)] = False


@answers(DescribeClusterRequest)
class DescribeClusterResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    endpoint_type: Annotated[Int8, Since(1)] = 1
    cluster_id: str = ""
    controller_id: BrokerId = -1
    brokers: list[DescribeClusterBroker] = []
    cluster_authorized_operations: Int32 = -(2**31)

"""DescribeConfigs gives each setting's value and source, and on request every other place that sets it.

Clients lean on the source: kafka-configs lists a topic's overrides by it, and sarama takes only DEFAULT for a default.
"""

import trio

from odradek.broker.apis.configs.kinds import KINDS
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import DENIED, Operation
from odradek.broker.settings.setting import Kind
from odradek.broker.settings.topic import Described
from odradek.broker.settings.values import Source
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.describe_configs import (
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
    DescribeConfigsResponse,
    DescribeConfigsResult,
    DescribeConfigsSynonym,
)

_ENTRIES_PER_TURN = 2000
# A few bytes of request ask for kilobytes of answer, so the answer needs a limit of its own: about 27,000 topics.
_MAX_ENTRIES = 1_000_000
# Kafka's broker leaves these to a plug-in, so it does not know their types, and hides their values.
_OF_THE_AUTHORIZER = ("super.users", "allow.everyone.if.no.acl.found")


@handles(DescribeConfigsRequest)
async def describe_configs(request: DescribeConfigsRequest, context: RequestContext) -> DescribeConfigsResponse:
    results = []
    entries = next_turn = 0
    # Topics share most of their entries, and each of those is shaped once. Holding it keeps its id from being reused.
    shaped: dict[int, tuple[Described, DescribeConfigsResourceResult]] = {}
    unknown_type = next((each.resource_type for each in request.resources if each.resource_type not in KINDS), None)
    for resource in request.resources:
        result = DescribeConfigsResult(resource_type=resource.resource_type, resource_name=resource.resource_name)
        try:
            if unknown_type is not None:  # as in Kafka, it fails every resource of the request
                raise Refusal(ErrorCode.INVALID_REQUEST, f"Unknown resource type {unknown_type}")
            if entries > _MAX_ENTRIES:
                raise Refusal(ErrorCode.INVALID_REQUEST, f"One request describes at most {_MAX_ENTRIES} settings.")
            keys = frozenset(resource.configuration_keys or ())
            for entry in _describe(resource, keys, context):
                entries += 1
                if not keys or entry.name in keys:
                    if id(entry) not in shaped:
                        shaped[id(entry)] = entry, _shape(entry, request)
                    result.configs.append(shaped[id(entry)][1])
        except Refusal as refusal:
            result.error_code, result.error_message = refusal.code, refusal.message or ""
        results.append(result)
        if entries + len(results) > next_turn + _ENTRIES_PER_TURN:
            next_turn = entries + len(results)
            await trio.lowlevel.checkpoint()
    results.sort(key=lambda result: result.error_code in DENIED.values())  # as in Kafka, the denied ones come last
    return DescribeConfigsResponse(results=results)


def _describe(resource: DescribeConfigsResource, keys: frozenset[str], context: RequestContext) -> list[Described]:
    kind = KINDS[resource.resource_type]
    context.require(Operation.DESCRIBE_CONFIGS, kind.guarded_by(resource.resource_name), explain=True)
    return kind.describe(context.broker, resource.resource_name, keys)


def _shape(entry: Described, request: DescribeConfigsRequest) -> DescribeConfigsResourceResult:
    setting = None if entry.name in _OF_THE_AUTHORIZER else entry.setting
    secret = setting is None or setting.kind is Kind.PASSWORD  # a name that we do not know may hold anything
    return DescribeConfigsResourceResult(
        name=entry.name,
        value=None if secret else entry.value,
        read_only=setting is None or not setting.dynamic,
        is_default=entry.source is Source.DEFAULT,
        config_source=entry.source,
        is_sensitive=secret,
        synonyms=[
            DescribeConfigsSynonym(name=origin.name, value=None if secret else origin.text, source=origin.source)
            for origin in (entry.synonyms if request.include_synonyms else ())
        ],
        config_type=setting.kind if setting else Kind.UNKNOWN,
        documentation=setting.doc if setting and request.include_documentation else None,
    )

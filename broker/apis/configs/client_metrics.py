"""The settings of subscriptions to client metrics (KIP-714). A subscription exists while it has any."""

from collections.abc import Collection, Mapping

from odradek.broker.apis.configs.kind import ResourceKind
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.requests.telemetry.subscriptions import CLIENT_METRICS_RESOURCE, SETTINGS, read_subscription
from odradek.broker.settings.setting import as_text
from odradek.broker.settings.topic import Described
from odradek.broker.settings.values import Origin, Source
from odradek.wire.errors import ErrorCode, Refusal


class ClientMetrics(ResourceKind):
    """As in Kafka, APPEND and SUBTRACT are refused even for the two lists."""

    def names(self, broker: BrokerContext) -> list[str]:
        return [name for kind, name in broker.metadata.image.configs if kind == CLIENT_METRICS_RESOURCE]

    def describe(self, broker: BrokerContext, name: str, keys: Collection[str]) -> list[Described]:
        described = super().describe(broker, name, keys)
        configs = broker.metadata.image.configs.get((CLIENT_METRICS_RESOURCE, name), {})
        for key, setting in SETTINGS.items():
            if key in configs:
                value, source = as_text(setting.parse(configs[key])), Source.CLIENT_METRICS
                described.append(Described(key, value, source, [Origin(key, value, source)], setting))
            else:
                described.append(Described(key, as_text(setting.default), Source.DEFAULT, [], setting))
        return described

    def check_alterable(self, broker: BrokerContext, name: str) -> None:
        if not name:
            raise Refusal(ErrorCode.INVALID_REQUEST, "Subscription name can't be empty")

    def validate(self, broker: BrokerContext, name: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        read_subscription(after)

"""The kinds of resource, by the number that the config APIs give them."""

from odradek.broker.apis.configs.brokers import Brokers
from odradek.broker.apis.configs.client_metrics import ClientMetrics
from odradek.broker.apis.configs.groups import Groups
from odradek.broker.apis.configs.kind import ResourceKind
from odradek.broker.apis.configs.topics import Topics
from odradek.broker.requests.telemetry.subscriptions import CLIENT_METRICS_RESOURCE
from odradek.coordinator.controller.image import BROKER_RESOURCE, TOPIC_RESOURCE
from odradek.coordinator.groups.settings import GROUP_RESOURCE

BROKER_LOGGER_RESOURCE = 8

KINDS: dict[int, ResourceKind] = {
    TOPIC_RESOURCE: Topics("topic"),
    BROKER_RESOURCE: Brokers("broker"),
    BROKER_LOGGER_RESOURCE: ResourceKind("broker logger"),
    CLIENT_METRICS_RESOURCE: ClientMetrics("client metrics subscription"),
    GROUP_RESOURCE: Groups("group"),
}

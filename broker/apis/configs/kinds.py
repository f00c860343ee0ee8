"""The kinds of resource, by the number that the config APIs give them."""

from odradek.broker.apis.configs.brokers import Brokers
from odradek.broker.apis.configs.groups import Groups
from odradek.broker.apis.configs.kind import ResourceKind
from odradek.broker.apis.configs.topics import Topics
from odradek.coordinator.controller.image import BROKER_RESOURCE, TOPIC_RESOURCE
from odradek.coordinator.groups.settings import GROUP_RESOURCE

BROKER_LOGGER_RESOURCE = 8
CLIENT_METRICS_RESOURCE = 16

KINDS: dict[int, ResourceKind] = {
    TOPIC_RESOURCE: Topics("topic"),
    BROKER_RESOURCE: Brokers("broker"),
    BROKER_LOGGER_RESOURCE: ResourceKind("broker logger"),
    CLIENT_METRICS_RESOURCE: ResourceKind("client metrics subscription"),
    GROUP_RESOURCE: Groups("group"),
}

"""Reading and changing the settings of one resource."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from odradek.conformance.created_resources import Undo
from odradek.conformance.drivers.topics import Configs, new_topic
from odradek.conformance.probe import Probe
from odradek.conformance.settings import topic_overrides
from odradek.wire.messages import alter_configs, incremental_alter_configs
from odradek.wire.messages.alter_configs import AlterConfigsRequest
from odradek.wire.messages.describe_configs import (
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
    DescribeConfigsResult,
)
from odradek.wire.messages.incremental_alter_configs import IncrementalAlterConfigsRequest

TOPIC, BROKER, GROUP = 2, 4, 32
SET, DELETE, APPEND, SUBTRACT = 0, 1, 2, 3
FROM_TOPIC, FROM_BROKER, FROM_CLUSTER, FROM_FILE, FROM_DEFAULT, FROM_GROUP = 1, 2, 3, 4, 5, 8

Change = tuple[int, str, str | None]


@dataclass
class Resource:
    t: Probe
    type: int
    name: str

    async def describe(self, keys: list[str] | None = None, **fields: Any) -> DescribeConfigsResult:
        resource = DescribeConfigsResource(resource_type=self.type, resource_name=self.name, configuration_keys=keys)
        return self.t.only((await self.t.ask(DescribeConfigsRequest(resources=[resource], **fields))).results)

    async def entry(self, key: str, **fields: Any) -> DescribeConfigsResourceResult:
        return self.t.only(self.t.expect(await self.describe([key], **fields)).configs)

    async def values_from(self, source: int) -> dict[str, str | None]:
        return {
            each.name: each.value
            for each in self.t.expect(await self.describe()).configs
            if each.config_source == source
        }

    async def until_overrides(self, expected: Configs, source: int = FROM_TOPIC) -> None:
        """Those that every topic of the run is given do not count, unless they are expected."""
        usual = topic_overrides(self.t.target.settings).items() - expected.items()

        async def overrides() -> Configs:
            return {key: value for key, value in (await self.values_from(source)).items() if (key, value) not in usual}

        await self.t.becomes("overrides", overrides, expected)

    def replacement(self, configs: Configs) -> alter_configs.AlterConfigsResource:
        listed = [alter_configs.AlterableConfig(name=name, value=value) for name, value in configs.items()]
        return alter_configs.AlterConfigsResource(resource_type=self.type, resource_name=self.name, configs=listed)

    async def replace_all(self, configs: Configs, **fields: Any) -> alter_configs.AlterConfigsResourceResponse:
        return self.t.only(
            (await self.t.ask(AlterConfigsRequest(resources=[self.replacement(configs)], **fields))).responses
        )

    def change_request(self, *changes: Change, **fields: Any) -> IncrementalAlterConfigsRequest:
        listed = [
            incremental_alter_configs.AlterableConfig(config_operation=operation, name=name, value=value)
            for operation, name, value in changes
        ]
        resource = incremental_alter_configs.AlterConfigsResource(
            resource_type=self.type, resource_name=self.name, configs=listed
        )
        return IncrementalAlterConfigsRequest(resources=[resource], **fields)

    async def change(self, *changes: Change, **fields: Any) -> incremental_alter_configs.AlterConfigsResourceResponse:
        return self.t.only((await self.t.ask(self.change_request(*changes, **fields))).responses)

    async def set_for_now(self, key: str, value: str, before: str | None = None) -> None:
        """Set a setting until the check ends. Then it is `before` again, or not set."""
        self.t.created.undo.append(Undo(self.change_request((DELETE if before is None else SET, key, before))))
        self.t.expect(await self.change((SET, key, value)))


async def topic_settings(t: Probe, configs: Configs | None = None) -> Resource:
    """Create a topic, and return the resource that holds its settings."""
    return Resource(t, TOPIC, (await new_topic(t, configs=configs)).name)

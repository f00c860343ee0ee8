"""Short forms of the config requests."""

from odradek.wire.messages import alter_configs, describe_configs, incremental_alter_configs

TOPIC, BROKER, GROUP = 2, 4, 32
SET, DELETE, APPEND, SUBTRACT = range(4)


def describe(client, kind, name, keys=None, version=None):
    resource = describe_configs.DescribeConfigsResource(resource_type=kind, resource_name=name, configuration_keys=keys)
    request = describe_configs.DescribeConfigsRequest(
        resources=[resource], include_synonyms=True, include_documentation=True
    )
    return client.request(request, version).results[0]


def entry(client, kind, name, key):
    (found,) = describe(client, kind, name, [key]).configs
    return found


def overrides(client, topic):
    return {found.name: found.value for found in describe(client, TOPIC, topic).configs if found.config_source == 1}


def edit_request(kind, name, *edits, validate_only=False):
    configs = [
        incremental_alter_configs.AlterableConfig(name=key, config_operation=verb, value=value)
        for key, verb, value in edits
    ]
    resource = incremental_alter_configs.AlterConfigsResource(resource_type=kind, resource_name=name, configs=configs)
    return incremental_alter_configs.IncrementalAlterConfigsRequest(resources=[resource], validate_only=validate_only)


def edit(client, kind, name, *edits, validate_only=False):
    (response,) = client.request(edit_request(kind, name, *edits, validate_only=validate_only)).responses
    return response.error_code, response.error_message


def replace(client, kind, name, values):
    configs = [alter_configs.AlterableConfig(name=key, value=value) for key, value in values.items()]
    resource = alter_configs.AlterConfigsResource(resource_type=kind, resource_name=name, configs=configs)
    (response,) = client.request(alter_configs.AlterConfigsRequest(resources=[resource])).responses
    return response.error_code, response.error_message

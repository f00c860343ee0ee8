"""What wurstmeister's image adds: topics to create, and values that it gets from commands."""

import re

from odradek.broker.settings.setting import BadSetting
from odradek.cli.images.container import Container
from odradek.commands.state import SeedTopic

_COMMANDS = ("HOSTNAME_COMMAND", "PORT_COMMAND", "BROKER_ID_COMMAND", "RACK_COMMAND", "CUSTOM_INIT_SCRIPT")
_IN_PLACE_OF_OUTPUT = {"_{HOSTNAME_COMMAND}": "localhost", "_{PORT_COMMAND}": "0"}  # 0 advertises the port bound
_TOPIC = re.compile(r"([^:]+)(?::([0-9]{1,9})?(?::([0-9]{1,4})?(?::([^:]*))?)?)?")


def replace_commands(container: Container) -> None:
    """Run none of the commands, and put this machine's address where their output would go."""
    variables = container.variables
    if commands := [variable for variable in _COMMANDS if container.take(variable)]:
        container.warnings.append(f"{container.where(', '.join(commands))}: Odradek runs no command of a variable")
    for placeholder, text in _IN_PLACE_OF_OUTPUT.items():
        variables |= {variable: value.replace(placeholder, text) for variable, value in variables.items()}
    if "HOSTNAME_COMMAND" in commands and "KAFKA_LISTENERS" not in variables:
        variables.setdefault("KAFKA_ADVERTISED_HOST_NAME", "localhost")


def declared_topics(container: Container) -> dict[str, SeedTopic]:
    """Read KAFKA_CREATE_TOPICS, a list of NAME:PARTITIONS:REPLICAS:CLEANUP_POLICY."""
    listed = container.take("KAFKA_CREATE_TOPICS")
    # Each of its characters separates. The image's manual writes a line break as $'\n'.
    separators = container.variables.get("KAFKA_CREATE_TOPICS_SEPARATOR", ",").replace("$'\\n'", "\n")
    container.take("KAFKA_CREATE_TOPICS_SEPARATOR")
    topics = {}
    for item in filter(None, re.split(f"[\\s\"'{re.escape(separators)}]", listed)):
        found = _TOPIC.fullmatch(item)
        if found is None:
            where = container.where("KAFKA_CREATE_TOPICS")
            raise BadSetting(f"{where}: expected NAME:PARTITIONS:REPLICAS, with an optional :POLICY, got {item!r}")
        name, partitions, replicas, policy = found.groups()
        config = {"cleanup.policy": policy} if policy else {}
        topics[name] = SeedTopic(
            partitions=int(partitions or -1), replication_factor=int(replicas or -1), config=config
        )
    return topics

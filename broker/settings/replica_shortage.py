"""Names the setting to change when a topic that the brokers make needs more replicas than there are brokers."""

from collections.abc import Iterator

from odradek.broker.settings.values import Settings
from odradek.coordinator.coordinators import COORDINATORS, CoordinatorType


def starts_small(settings: Settings, coordinator: CoordinatorType) -> bool:
    """Whether the coordinator's topic makes do with the brokers that run.

    With ZooKeeper nobody knows how many brokers are still to come, so Kafka's defaults hold unless told otherwise.
    """
    may = not settings["zookeeper.connect"] or settings["internal.topics.start.small"]
    return may and not settings.is_set(f"{coordinator.settings_prefix}.replication.factor")


def shortage_of(settings: Settings, coordinator: CoordinatorType, brokers: int) -> str | None:
    """Say why the coordinator's topic cannot be made on this many brokers, if it cannot."""
    name = f"{coordinator.settings_prefix}.replication.factor"
    if starts_small(settings, coordinator) or settings[name] <= brokers:
        return None
    return _advice(f"Every {coordinator.name} hangs, since {coordinator.topic}", settings, name, brokers)


def shortages(settings: Settings, brokers: int) -> Iterator[str]:
    """Warnings for a cluster that will not have more brokers than these."""
    yield from filter(None, (shortage_of(settings, coordinator, brokers) for coordinator in COORDINATORS))
    if settings[name := "default.replication.factor"] > brokers:
        yield _advice("A topic without a replication factor of its own", settings, name, brokers)


def _advice(subject: str, settings: Settings, name: str, brokers: int) -> str:
    running = "1 broker runs" if brokers == 1 else f"{brokers} brokers run"
    return (
        f"{subject} cannot be made: it needs {settings[name]} replicas, and {running}. "
        f"Set {name}={brokers}, or run more brokers"
    )

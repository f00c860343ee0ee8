"""Odradek: a Kafka broker in Python.

Names are loaded on first use, so that importing the package costs next to nothing. PYTEST_DONT_REWRITE keeps
pytest from warning, because of our plugin, when a program imports the package before it starts pytest.
"""

TYPE_CHECKING = False  # type checkers know this name, and `typing` is slow to import
if TYPE_CHECKING:
    from odradek.cluster.broker_handle import BrokerHandle
    from odradek.cluster.cluster import Cluster
    from odradek.cluster.controls.faults import Fault
    from odradek.cluster.controls.records import Record
    from odradek.cluster.controls.services import Service
    from odradek.cluster.errors import ClusterError, ClusterTimeout
    from odradek.commands.client_metrics import ClientMetric
    from odradek.commands.findings import Finding
    from odradek.commands.journal import JournalEntry

__all__ = [
    "BrokerHandle",
    "ClientMetric",
    "Cluster",
    "ClusterError",
    "ClusterTimeout",
    "Fault",
    "Finding",
    "JournalEntry",
    "Record",
    "Service",
]

_HOMES = {
    "BrokerHandle": "cluster.broker_handle",
    "ClientMetric": "commands.client_metrics",
    "Cluster": "cluster.cluster",
    "ClusterError": "cluster.errors",
    "ClusterTimeout": "cluster.errors",
    "Fault": "cluster.controls.faults",
    "Finding": "commands.findings",
    "JournalEntry": "commands.journal",
    "Record": "cluster.controls.records",
    "Service": "cluster.controls.services",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'odradek' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"odradek.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

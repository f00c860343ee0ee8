"""Odradek: a Kafka broker in Python.

Names are loaded on first use, so that importing the package costs next to nothing. PYTEST_DONT_REWRITE keeps
pytest from warning, because of our plugin, when a program imports the package before it starts pytest.
"""

TYPE_CHECKING = False  # type checkers know this name, and `typing` is slow to import
if TYPE_CHECKING:
    from odradek.broker.control.finding_commands import Finding
    from odradek.broker.control.journal_commands import JournalEntry
    from odradek.broker_handle import BrokerHandle
    from odradek.cluster import Cluster
    from odradek.controls.faults import Fault
    from odradek.controls.records import Record
    from odradek.errors import ClusterError, ClusterTimeout

__all__ = ["BrokerHandle", "Cluster", "ClusterError", "ClusterTimeout", "Fault", "Finding", "JournalEntry", "Record"]

_HOMES = {
    "BrokerHandle": "broker_handle",
    "Cluster": "cluster",
    "ClusterError": "errors",
    "ClusterTimeout": "errors",
    "Fault": "controls.faults",
    "Finding": "broker.control.finding_commands",
    "JournalEntry": "broker.control.journal_commands",
    "Record": "controls.records",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'odradek' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"odradek.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

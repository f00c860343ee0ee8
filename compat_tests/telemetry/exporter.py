"""Makes the reference Kafka offer telemetry."""

from pathlib import Path

from compat_tests.clients.builds import java_classes

EXPORTER_SETTINGS = {"metric.reporters": "DiscardingExporter"}


def exporter_classes():
    return java_classes(Path(__file__).with_name("DiscardingExporter.java"))

"""Odradek beside Apache Kafka, on this machine. Run `python -m benchmarks --help`."""

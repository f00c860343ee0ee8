"""Grades a Kafka client library: a small worker meets the explorer's faults, and the history checker judges it."""

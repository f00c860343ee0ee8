"""Performs a test's commands over the protocol, on a Kafka that runs already and that others may use too."""

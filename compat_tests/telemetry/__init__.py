"""Client telemetry with real clients, and the plug-in without which Kafka offers none."""

"""Streams groups (KIP-1071): the broker knows a Kafka Streams application's topology, and assigns its tasks."""

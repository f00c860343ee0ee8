"""Real clients and Kafka's own tools against a running broker: Odradek, or Apache Kafka to check the tests."""

"""The commands that work with any Kafka: topics, produce, consume, groups and dump-log."""

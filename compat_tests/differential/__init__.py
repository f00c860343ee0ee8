"""The same generated requests at Apache Kafka and at Odradek, with the answers compared. See docs/conformance.md."""

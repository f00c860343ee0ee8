"""Committed offsets: how far each group has read in each partition. Kafka's counterpart is `OffsetMetadataManager`."""

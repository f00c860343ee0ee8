"""A proxy in front of any Kafka cluster, which shows what clients and brokers say to each other."""

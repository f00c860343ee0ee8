"""The Kafka client of the command line, built on the one-connection `broker.network.client`. Not a public API."""

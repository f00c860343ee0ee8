"""What the command line needs of a Kafka client, built on the one-connection `broker.client`. Not a public API."""

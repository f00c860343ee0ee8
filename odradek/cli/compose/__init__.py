"""Standing in for the Kafka, ZooKeeper and registry services of a compose file."""

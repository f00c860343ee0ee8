"""Reading a container's variables as the Kafka images of Apache, Confluent, Bitnami and wurstmeister do."""

"""Small applications on the frameworks that people build on Kafka."""

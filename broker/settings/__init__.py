"""Settings under Kafka's names, each declared once: the tables drive parsing, DescribeConfigs and the manual."""

"""The output of Kafka's own tools, for the scripts that read it. `spelling.prints_like_kafka` says when it is due."""

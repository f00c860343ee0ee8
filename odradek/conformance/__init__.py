"""`odradek conform`: grades any broker against what Apache Kafka does, in raw protocol."""

"""Odradek: a Kafka broker in Python."""

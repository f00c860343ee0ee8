"""Logging in: the mechanisms, and the exchange of Kafka's requests that carries them."""

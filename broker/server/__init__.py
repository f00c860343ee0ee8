"""Accepting connections, logging clients in, and answering each connection's requests in order."""

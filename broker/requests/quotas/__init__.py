"""Limits on how much a client may use, kept by making it wait (KIP-13, KIP-124, KIP-219, KIP-599, KIP-612)."""

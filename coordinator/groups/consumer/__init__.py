"""The consumer protocol of KIP-848: the broker assigns, and each member moves towards its share at its own pace."""

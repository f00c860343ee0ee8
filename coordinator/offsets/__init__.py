"""Committed offsets: where each group has got to in each partition."""

"""Bytes to typed messages and back. No I/O, no clock."""

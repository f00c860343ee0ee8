"""The client programs that are written in Python."""

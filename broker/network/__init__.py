"""Sockets, frames and the life of one connection."""

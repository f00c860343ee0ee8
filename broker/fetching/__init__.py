"""Serving Fetch: sessions, long polls, and reading for consumers and for followers."""

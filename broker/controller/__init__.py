"""The active controller: its election, its one writer, brokers' heartbeats and unclean recovery."""

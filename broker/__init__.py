"""All that runs under trio: listeners, handlers, replication and the coordinators' runtime."""

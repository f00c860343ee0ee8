"""The checks, one module per area. Every module here is loaded, and its name starts the ids of its checks."""

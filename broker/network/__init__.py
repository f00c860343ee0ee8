"""TCP, TLS, frames, the limits on buffers, and a client for one connection."""

"""Numbers about running brokers: what is counted as requests pass, and what is read off their state when asked."""

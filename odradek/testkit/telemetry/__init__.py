"""The metrics that clients have pushed: kept as they came, and decoded when a test reads them."""

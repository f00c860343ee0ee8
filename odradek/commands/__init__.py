"""All that a test can do to a cluster, as plain data. `odradek.testkit.control` performs it."""

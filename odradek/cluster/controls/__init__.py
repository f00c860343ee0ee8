"""The methods of `Cluster` that tests use, by subject. Each only turns its arguments into a command."""

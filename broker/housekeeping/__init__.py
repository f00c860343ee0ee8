"""The background care of logs: syncing, rolling, retention, compaction and checkpoints."""

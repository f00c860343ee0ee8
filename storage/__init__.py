"""Partition logs in Kafka's on-disk format. Start at `log.py`, then `log_state.py` and `log_dir.py`."""

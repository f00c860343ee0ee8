"""Partition logs in Kafka's on-disk format. Start at `folder.py` and `log.py`."""

"""The group coordinator. `shard.py` ties the parts together; each of the two group protocols has a folder."""

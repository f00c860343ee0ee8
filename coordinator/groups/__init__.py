"""The group coordinator. `group_type.py` says what a type of group is, and each type has a folder."""

"""The steps that several handlers share, or that are too long for one."""

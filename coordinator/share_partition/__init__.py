"""A share partition: which records of one partition a share group has in flight, and who holds them (KIP-932)."""

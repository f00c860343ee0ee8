"""The share coordinator: it keeps what each share group has done with each partition's records (KIP-932)."""

"""The partition leader's side of share groups: sessions, locks, and the writes to the share coordinator."""

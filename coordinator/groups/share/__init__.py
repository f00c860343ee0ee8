"""Share groups, whose members read the same partitions side by side (KIP-932).

A partition has no owner, so a member never has to give one up before another may have it.
"""

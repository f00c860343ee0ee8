"""The requests by which a member joins, stays in and leaves a group that the broker assigns.

In each, member epoch 0 joins and a negative one leaves.
"""

HEARTBEAT_APIS = ("ConsumerGroupHeartbeat", "ShareGroupHeartbeat", "StreamsGroupHeartbeat")

"""What `Cluster` raises."""


class ClusterError(Exception):
    """The cluster could not start, or could not do what it was asked. The message says why."""


class ClusterTimeout(ClusterError, TimeoutError):
    """A wait ran out of time. The message says what was seen instead."""

"""The exceptions by which a check ends without passing."""


class Failed(Exception):
    """The target broke the rule."""


class Hung(Failed):
    """The target did not answer in time."""


class Disconnected(Failed):
    """The target closed the connection instead of answering."""


class NotSupported(Exception):
    """The target does not claim to have what the check is about."""


class CouldNotRun(Exception):
    """The check did not get as far as its rule."""


class NoConnection(CouldNotRun):
    """A broker that the target lists let nobody in. That says nothing of the rule, but the run is no success."""

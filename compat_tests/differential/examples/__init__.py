"""For each explanation, a script with made-up answers that it excuses, and near misses that it must not."""

from compat_tests.differential.examples import admin, groups, handovers, records, shares_and_streams
from compat_tests.differential.examples.made_up import EXAMPLES, Script

__all__ = ["EXAMPLES", "Script", "admin", "groups", "handovers", "records", "shares_and_streams"]

"""The differences that are meant. Each quotes its row of docs/compatibility.md."""

from compat_tests.differential.explained import admin, groups, handovers, reads, shares, streams, writes
from compat_tests.differential.explained.registry import EXPLANATIONS, explanation_of

__all__ = ["EXPLANATIONS", "admin", "explanation_of", "groups", "handovers", "reads", "shares", "streams", "writes"]

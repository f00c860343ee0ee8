"""The rules on what a service does with its client, as opposed to how the client uses the protocol."""

from collections.abc import Callable, Iterable

from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.testkit.findings.commits import Commits
from odradek.testkit.findings.consumers import Consumers
from odradek.testkit.findings.duplicates import Duplicates
from odradek.testkit.findings.facts import ClusterFacts
from odradek.testkit.findings.ledger import Ledger
from odradek.testkit.findings.locks import Locks
from odradek.testkit.findings.members import MEMBER_APIS
from odradek.testkit.findings.polling import Polling
from odradek.testkit.findings.reads import Reads
from odradek.testkit.findings.traffic import Step
from odradek.testkit.journal.shares import SHARE_APIS

_COMMIT_APIS = ("OffsetCommit", "TxnOffsetCommit")


class WorkRules:
    def __init__(self, ledger: Ledger, now_ms: Callable[[], int], facts: ClusterFacts) -> None:
        consumers, self._reads = Consumers(now_ms), Reads(facts)
        commits = Commits(ledger, facts, consumers, self._reads)
        locks = Locks(ledger, facts)
        self.polling = Polling(ledger, now_ms, consumers, facts, self._reads)
        self.duplicates = Duplicates(ledger, facts)
        self.on_request: list[tuple[Iterable[str], Step]] = [
            (_COMMIT_APIS, commits.asked),
            (MEMBER_APIS, self.polling.asked),
            (["ShareFetch"], locks.asked),
        ]
        """Each step after the names of its APIs."""
        self.on_response: list[tuple[Iterable[str], Step]] = [
            (_COMMIT_APIS, commits.answered),
            (["JoinGroup", "SyncGroup", *HEARTBEAT_APIS], consumers.answered),
            (["Heartbeat", *HEARTBEAT_APIS], self.polling.answered),
            (["Fetch"], self._reads.answered),
            (SHARE_APIS, locks.answered),
            (["ShareGroupHeartbeat"], locks.heartbeat_answered),
        ]

    def forget_logs(self) -> None:
        self._reads.clear()
        self.duplicates.clear()

    def clear(self) -> None:
        """Forget what would become a finding later."""
        self.polling.clear()
        self.duplicates.clear()

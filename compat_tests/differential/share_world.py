"""What the generator knows of a script's share groups. Like the rest of the world, it need not be right."""

from odradek.wire.errors import ErrorCode

_SESSION_IS_GONE = (ErrorCode.SHARE_SESSION_NOT_FOUND, ErrorCode.INVALID_SHARE_SESSION_EPOCH)
_RENEW = 4
_LOADING_MS = 600


class ShareWorld:
    def __init__(self):
        self.epochs = {}  # by group and member
        self.sessions = {}  # the next epoch, by member
        self.fetching = {}  # the partitions that each member's session may have
        self.loaded = set()
        self.held = {}  # ranges of offsets, by member, topic id and partition

    def learn(self, step, answer):
        if step.api == "ShareGroupHeartbeat":
            self._after_heartbeat((step.body["group_id"], step.body["member_id"]), answer)
        elif step.api in ("ShareFetch", "ShareAcknowledge"):
            self._after_session_request(step, step.body["member_id"], answer)

    def comparable(self, fetch):
        """Complete a ShareFetch so that both brokers must answer it alike.

        It forgets every partition that it does not name, since the brokers give turns differently. It waits unless
        its partition is known to be loaded, or its answer would race with the load.
        """
        named = dict(by_partition(fetch["topics"]))
        others = [each for each in self.fetching.get(fetch["member_id"], ()) if each not in named]
        return fetch | {
            "max_wait_ms": 0 if named and self.loaded.issuperset(named) else _LOADING_MS,
            "forgotten_topics_data": [{"topic_id": topic_id, "partitions": [index]} for topic_id, index in others],
        }

    def _after_heartbeat(self, member, answer):
        if answer["error_code"] == ErrorCode.UNKNOWN_MEMBER_ID or answer["member_epoch"] == -1:
            self.epochs.pop(member, None)
        elif not answer["error_code"]:
            self.epochs[member] = answer["member_epoch"]

    def _after_session_request(self, step, member, answer):
        epoch, asked = step.body["share_session_epoch"], dict(by_partition(step.body["topics"]))
        if step.api == "ShareFetch":  # even one that is refused may have changed its session
            self.fetching[member] = list(dict.fromkeys([*self.fetching.get(member, ()), *asked]))
        if answer["error_code"] in _SESSION_IS_GONE or epoch == -1:
            self.sessions.pop(member, None)
            self.loaded.clear()
        elif not answer["error_code"]:
            self.sessions[member] = epoch + 1
            if step.api == "ShareFetch" and 0 not in (step.body["max_records"], step.body.get("max_bytes")):
                self.loaded.update(place for place, _ in by_partition(answer["responses"]))
            for place, partition in asked.items():
                for batch in partition.get("acknowledgement_batches", ()):
                    if _RENEW not in batch["acknowledge_types"]:
                        self._let_go((member, *place), batch["first_offset"], batch["last_offset"])
        for place, partition in by_partition(answer["responses"]):
            if partition["error_code"]:
                self.loaded.discard(place)
            if acquired := [
                (each["first_offset"], each["last_offset"]) for each in partition.get("acquired_records", ())
            ]:
                self.held[member, *place] = sorted({*self.held.get((member, *place), ()), *acquired})

    def _let_go(self, key, first, last):
        pieces = [piece for a, b in self.held.get(key, ()) for piece in ((a, min(b, first - 1)), (max(a, last + 1), b))]
        self.held[key] = [(a, b) for a, b in pieces if a <= b]


def by_partition(topics):
    return [((topic["topic_id"], each["partition_index"]), each) for topic in topics for each in topic["partitions"]]

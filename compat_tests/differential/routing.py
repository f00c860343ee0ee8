"""Which of several brokers a request is meant for. Brokers are counted from 0."""

from compat_tests.differential.script import nodes, topic_of

_GROUP, _TRANSACTION = 0, 1
_INDEXES = ("index", "partition", "partition_index")
_LISTS_OF_INDEXES = ("partition_indexes", "partitions")


class Router:
    def __init__(self, side):
        self._side = side
        self._coordinators = {}
        self._sessions = {}
        self.leaders = {}
        """By topic and partition."""

    def broker_for(self, step):
        """Return the coordinator or leader of the first thing that the request names, unless it is to go astray."""
        count = len(self._side.target.addresses)
        if count == 1:
            return 0
        if step.api == "Fetch" and step.body.get("session_id") in self._sessions:
            broker = self._sessions[step.body["session_id"]]
        elif key := _coordinator_key(step):
            broker = self._coordinator(*key)
        else:
            broker = self.leaders.get(_first_partition(step.body), 0)
        broker = self._sessions[f"s{step.number}"] = (broker + step.astray) % count
        return broker

    def _coordinator(self, key_type, key):
        if (key_type, key) not in self._coordinators:
            found = self._side.ask("FindCoordinator", 3, 0, key_type=key_type, key=key)
            self._coordinators[key_type, key] = max(found.node_id - 1, 0)
        return self._coordinators[key_type, key]


def _coordinator_key(step):
    if step.api == "Produce":
        return None
    for node in nodes(step.body):
        for key_type, names in (
            (_GROUP, ("group_id", "group_ids", "groups_names", "groups")),
            (_TRANSACTION, ("transactional_id", "v3_and_below_transactional_id", "transactional_ids")),
        )[step.api == "AddOffsetsToTxn" :]:
            for value in filter(None, map(node.get, names)):
                if isinstance(key := value[0] if isinstance(value, list) else value, str):
                    return key_type, key
    return None


def _first_partition(body):
    for topic in nodes(body):
        for first in (topic[name][0] for name in ("partition_data", *_LISTS_OF_INDEXES) if topic.get(name)):
            index = next(first[name] for name in _INDEXES if name in first) if isinstance(first, dict) else first
            return topic.get("topic") or topic_of(topic), index
    return None

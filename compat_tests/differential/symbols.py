"""From a step to the request for one broker, and from its response to an answer that can be compared."""

import re
from functools import cache
from hashlib import md5

from compat_tests.differential.batches import build_records, describe_records
from compat_tests.differential.script import BY_NAME, UNKNOWN_ID, fields_of, values_of
from odradek.wire.fields import ArrayOf
from odradek.wire.uuids import ZERO_UUID

_UUID_SUFFIX = re.compile(r"(.*)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PRODUCER_FIELDS = ("producer_id", "v3_and_below_producer_id", "producer_id_filters")
_HAND_OUT_NUMBERS = ("InitProducerId", "EndTxn", "Fetch")
_UNBOUND_NUMBERS = 2_000_000_000
_SCRIPT_TIME_MS = 100_000

_TIMES = ("timestamp", "log_append_time_ms", "last_timestamp", "transaction_start_time_ms")
_MESSAGES = (
    "error_message",
    "batch_index_error_message",
    "acknowledge_error_message",
    "documentation",
    "status_detail",
)
# Facts of the machine and the run. All that is compared is whether there is one.
_LOCAL = (
    *("host", "port", "cluster_id", "client_host", "log_dir", "total_bytes", "usable_bytes"),
    *("finalized_features_epoch", "replica_directory_id", "last_fetch_timestamp", "last_caught_up_timestamp"),
)
# What these lists hold of other scripts, which run at the same time, is left out.
_SHARED = {
    ("Metadata", "topics"): "name",
    ("DescribeTopicPartitions", "topics"): "name",
    ("DescribeLogDirs", "topics"): "name",
    ("ElectLeaders", "replica_election_results"): "topic",
    ("ListGroups", "groups"): "group_id",
    ("ListTransactions", "transaction_states"): "transactional_id",
    ("ListConfigResources", "config_resources"): "resource_name",
    ("DescribeUserScramCredentials", "results"): "user",
}

_fields_of = cache(fields_of)


def _is_handed_out(step):
    return step.api == "JoinGroup" and step.version >= 4 and step.body.get("group_instance_id") is None


class Symbols:
    def __init__(self, prefix, base_ms):
        self.prefix, self.base_ms = prefix, base_ms
        self.real = {}
        self._symbols = {}

    def bind(self, symbol, kind, value):
        self.real[symbol] = value
        self._symbols[kind, value] = symbol

    def bind_topic(self, name, topic_id):
        """`topic_id` is None if there is no such topic now."""
        symbol = "#" + name.removeprefix(self.prefix)
        old = self.real.pop(symbol, None)
        if old is not None and old != topic_id:
            self.bind(f"{symbol}-old", "topic", old)
        if topic_id is not None:
            self.bind(symbol, "topic", topic_id)

    def request(self, step):
        return self._out(step.body, BY_NAME[step.api].request, "", step.version)

    def _out(self, value, kind, name, version):
        if value is None:
            return None
        if isinstance(kind, ArrayOf):
            return [self._out(element, kind.element, name, version) for element in value]
        if isinstance(kind, type):
            fields = [field for field in _fields_of(kind, version) if field.name in value]
            return kind(**{f.name: self._out(value[f.name], f.type, f.name, version) for f in fields})
        if kind == "records":
            return build_records(value, self)
        if name == "topic_id":
            return self.real.get(value, md5(value.encode()).digest()) if value else ZERO_UUID
        if name in _PRODUCER_FIELDS or name == "session_id":
            return self.number(value)
        if name == "timestamp":
            return self.time(value)
        if name == "member_id":
            return self.real.get(value, value)
        if isinstance(value, str):
            return value.replace("@", self.prefix)
        if isinstance(value, tuple):  # bytes that hold a name
            return value[0](*(name.replace("@", self.prefix) for name in value[1:]))
        return value

    def number(self, value):
        if isinstance(value, int):
            return value
        if value not in self.real:
            self.bind(value, value[0], _UNBOUND_NUMBERS + int(value[1:]))
        return self.real[value]

    def time(self, value):
        return self.base_ms + value if value > 0 else value

    def answer(self, step, response):
        return self._in(response, type(response), "", step)

    def _in(self, value, kind, name, step):
        if value is None:
            return None
        if isinstance(kind, ArrayOf):
            if key := _SHARED.get((step.api, name)):
                value = [each for each in value if self._is_own(getattr(each, key), step)]
            elif (step.api, name) == ("DescribeClientQuotas", "entries"):
                value = [each for each in value if any(self.prefix in (part.entity_name or "") for part in each.entity)]
            return [self._in(element, kind.element, name, step) for element in value]
        if isinstance(kind, type):
            fields = _fields_of(kind, step.version)
            answer = {f.name: self._in(getattr(value, f.name), f.type, f.name, step) for f in fields}
            if answer.get("error_code") and "producer_id" in answer and value.producer_id == 0:
                answer["producer_id"] = 0  # the default, not the first producer
            return answer
        if kind == "records":
            return describe_records(value, self)
        if name in _MESSAGES:
            return value and "(text)"
        if name in _LOCAL:
            return value if value in ("", -1, 0) else f"({name})"
        if name in _TIMES:
            return self.relative_time(value)
        if name == "topic_id":
            return self._topic(value, step)
        if name in ("producer_id", "session_id"):
            return self.numbered(name[0], value, step.number if step.api in _HAND_OUT_NUMBERS else "?")
        if name in ("member_id", "leader") and isinstance(value, str):
            return self._member(value, step)
        return value.replace(self.prefix, "@") if isinstance(value, str) else value

    def _is_own(self, name, step):
        return not name or self.prefix in name or repr(name) in str(step.body)

    def relative_time(self, value):
        if self.base_ms < value < self.base_ms + _SCRIPT_TIME_MS:
            return value - self.base_ms
        return "(clock)" if value > 10**12 else value

    def numbered(self, kind, value, step_number="?"):
        if value < 0 or (value == 0 and kind == "s"):
            return value
        if (kind, value) not in self._symbols:
            if step_number == "?" or f"{kind}{step_number}" in self.real:
                return value
            self.bind(f"{kind}{step_number}", kind, value)
        return self._symbols[kind, value]

    def _topic(self, value, step):
        if "Share" in step.api:  # these echo ids that no topic has, in any order
            for symbol in values_of(step.body, "topic_id"):
                if value == md5(symbol.encode()).digest():
                    return symbol
        return "" if value == ZERO_UUID else self._symbols.get(("topic", value), UNKNOWN_ID)

    def _member(self, value, step):
        if ("member", value) not in self._symbols:
            if made_up := _UUID_SUFFIX.fullmatch(value):
                stem = made_up[1].replace(self.prefix, "@")
                count = 1 + sum(symbol.startswith(f"{stem}~") for symbol in self.real)
                self.bind(f"{stem}~{count}", "member", value)
            elif len(value) == 22 and _is_handed_out(step):
                # A KIP-848 group forgets an id that it hands out and takes any, so use one that always sorts the same.
                self.bind(f"k{step.number}~1", "member", value)
                self.bind(f"k{step.number}~1", "member", f"k{step.number}")
            elif len(value) == 22 and step.api.endswith(("Group", "Groups", "Heartbeat", "GroupDescribe")):
                self.bind(f"c{step.number}~1", "member", value)
        return self._symbols.get(("member", value), value)

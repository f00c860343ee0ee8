"""Checking the settings that a broker is started with: what stops the start, and what only earns a warning."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.connection_limits import check_connection_limits, listener_limit
from odradek.broker.settings.group_table import GROUP_SETTINGS, HEARTBEATS_AND_SESSIONS
from odradek.broker.settings.implied import with_implied
from odradek.broker.settings.listeners import controller_listener_names, read_listeners
from odradek.broker.settings.names import closest, dotted, may_be_shown
from odradek.broker.settings.protections import check_protections, idle_protections
from odradek.broker.settings.secured_listeners import check_security
from odradek.broker.settings.security_preset import with_security_preset
from odradek.broker.settings.security_table import without_prefix
from odradek.broker.settings.setting import SECRET_NAME, BadSetting, refuse_stray_secret
from odradek.broker.settings.text import require_decodable
from odradek.broker.settings.topic_table import TOPIC_SETTINGS
from odradek.broker.settings.unused import UNUSED_NAMES, check_unused_value, does_not_apply, is_retired
from odradek.broker.settings.values import Settings

_MAX_UNKNOWN_REPORTED = 20


def _is_on(text: str) -> bool:
    return text.lower() not in ("", "false")


def _lists_several(text: str) -> bool:
    return len([item for item in text.split(",") if item.strip()]) > 1


_USE_ZOOKEEPER = "Odradek has no KRaft quorum: use --brokers N, or zookeeper.connect for several processes"

# Ignoring one of these would leave somebody believing in protection, or in a cluster, that is not there.
_LACKING: dict[str, tuple[Callable[[str], bool], str]] = {
    "create.topic.policy.class.name": (bool, "names a Java policy, which Odradek cannot run"),
    "alter.config.policy.class.name": (bool, "names a Java policy, which Odradek cannot run"),
    "client.quota.callback.class": (bool, "names Java code for quotas, which Odradek cannot run"),
    "zookeeper.ssl.crl.enable": (_is_on, "asks for a check of revoked certificates, which Odradek lacks"),
    "zookeeper.ssl.ocsp.enable": (_is_on, "asks for a check of revoked certificates, which Odradek lacks"),
    "remote.log.storage.system.enable": (_is_on, "asks for tiered storage, which Odradek lacks"),
    "controller.quorum.voters": (_lists_several, f"lists several voters. {_USE_ZOOKEEPER}"),
    "controller.quorum.bootstrap.servers": (_lists_several, f"lists several controllers. {_USE_ZOOKEEPER}"),
    "process.roles": (
        lambda text: bool(text) and {role.strip() for role in text.split(",")} != {"broker", "controller"},
        f"makes this node one part of a larger cluster. {_USE_ZOOKEEPER}",
    ),
}

_IN_ORDER = (
    ("log.cleaner.min.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms"),
    ("group.min.session.timeout.ms", "group.max.session.timeout.ms"),
    ("replica.fetch.wait.max.ms", "replica.lag.time.max.ms"),
    ("group.share.max.size", "group.share.max.share.sessions"),
    *((row.lowest, row.inherits) for row in GROUP_SETTINGS.values() if row.lowest and row.inherits),
    *((row.inherits, row.highest) for row in GROUP_SETTINGS.values() if row.inherits and row.highest),
)


class Entry(NamedTuple):
    """One setting as somebody gave it. `location` says where, for messages: a file and line, or a flag."""

    name: str
    text: str
    location: str = ""

    def require_decodable(self) -> None:
        """Raise BadSetting if the file had bytes that are not text in this value. Call it if the value is used."""
        try:
            require_decodable(self.text)
        except UnicodeError:
            raise BadSetting(_at(self, f"the value of {self.name} is not UTF-8 text: save the file as UTF-8")) from None


class Reviewed(NamedTuple):
    config: dict[str, str]
    warnings: list[str]


def review(entries: Iterable[Entry], security_preset: str | None = None) -> Reviewed:
    """Merge the entries, the last one winning. Raises BadSetting with one line that says where the fault is."""
    given = {entry.name: entry for entry in entries}
    for name, entry in given.items():
        if name in BROKER_SETTINGS or without_prefix(name) or listener_limit(name):
            entry.require_decodable()
    config = {name: entry.text.strip() for name, entry in given.items()}
    try:
        config = with_implied(config)
        if security_preset is not None:
            config = with_security_preset(config, security_preset)
        settings = Settings(config)
        for name in config.keys() & UNUSED_NAMES:
            refuse_stray_secret(name, config[name])
        _refuse_what_we_lack(settings)
        if security_preset is not None and all(each.protocol == "PLAINTEXT" for each in read_listeners(settings)):
            raise BadSetting(f"security {security_preset} needs a listener named PLAINTEXT to secure", "listeners")
        check_together(settings)
        for name, text in config.items():
            if does_not_apply(name):
                check_unused_value(name, text)
    except BadSetting as error:
        if error.name not in given:
            raise
        entry = given[error.name]
        raise BadSetting(_at(entry, f"{error}{_hint(entry.text)}"), error.name) from None
    return Reviewed(config, [*_unused(settings), *idle_protections(settings, given), *_unknown(given)])


def check_together(settings: Settings) -> None:
    """Raises BadSetting for values that are each allowed and contradict one another."""
    check_connection_limits(settings)
    for lower, upper in _IN_ORDER:
        if settings[lower] > settings[upper]:
            blamed = upper if settings.is_set(upper) else lower
            raise BadSetting(f"{lower} ({settings[lower]}) must not exceed {upper} ({settings[upper]})", blamed)
    for heartbeat, session in (map("group.{}".format, pair) for pair in HEARTBEATS_AND_SESSIONS):
        if settings[heartbeat] >= settings[session]:
            blamed = session if settings.is_set(session) else heartbeat
            raise BadSetting(f"{heartbeat} must be less than {session}", blamed)
    if settings["log.retention.ms"] == 0:
        name = next(settings.origins("log.retention.ms")).name
        raise BadSetting(f"{name} must be -1, for no limit, or at least 1", name)
    ids = {int(settings.static[name]) for name in ("broker.id", "node.id") if name in settings.static}
    if len(ids) > 1:
        raise BadSetting("broker.id and node.id are two names for one setting, and they differ", "node.id")
    for name in ("log.dirs", "log.dir", "broker.rack", "zookeeper.connect"):
        if _hint(settings.static.get(name, "")):  # as these take any text, nothing else would catch the slip
            raise BadSetting(f"{name} is {settings.static[name]!r}", name)
    if not any(settings["log.dirs"]):
        raise BadSetting("log.dirs names no folder", "log.dirs")


def _refuse_what_we_lack(settings: Settings) -> None:
    for name, (asks_for_it, reason) in _LACKING.items():
        if name in settings.static and asks_for_it(settings.static[name]):
            raise BadSetting(f"{name} {reason}", name)
    voter, at, _ = settings.static.get("controller.quorum.voters", "").partition("@")
    if at and voter.strip() != str(settings["broker.id"]) and "process.roles" not in settings.static:
        raise BadSetting(f"controller.quorum.voters names another node. {_USE_ZOOKEEPER}", "controller.quorum.voters")
    check_protections(settings)
    check_security(settings, read_listeners(settings))


def _hint(text: str) -> str:
    if " #" in text or "\t#" in text:
        return " (a comment needs a line of its own)"
    if text[:1] in ('"', "'", "\u201c", "\u2018"):
        return " (write the value without quotes)"
    return ""


def _at(entry: Entry, message: str) -> str:
    return f"{entry.location}: {message}" if entry.location else message


def _unused(settings: Settings) -> list[str]:
    """At most one warning, which names all that is valid for Kafka and has no effect here."""
    names = [name for name in settings.static if name not in BROKER_SETTINGS and not without_prefix(name)]
    listeners = [listener.name for listener in read_listeners(settings)]
    prefixed = {name: found[0] for name in settings.static if (found := without_prefix(name))}
    parts = {
        "settings for a listener that does not exist": [name for name in prefixed if prefixed[name] not in listeners],
        "settings that do not apply to Odradek": [
            name for name in names if does_not_apply(name) and not listener_limit(name)
        ],
        "settings that Kafka has retired": [name for name in names if is_retired(name)],
        "the KRaft controller's listener": controller_listener_names(settings),
        "all folders of log.dirs but the first": [folder for folder in settings["log.dirs"] if folder][1:],
    }
    said = [f"{what} ({', '.join(items)})" for what, items in parts.items() if items]
    return [f"Left unused: {'; '.join(said)}"] if said else []


def _unknown(given: Mapping[str, Entry]) -> list[str]:
    unknown = []
    follows_secret = False
    for name, entry in given.items():
        if name in BROKER_SETTINGS or does_not_apply(name) or is_retired(name):
            follows_secret = bool(SECRET_NAME.search(name))
        else:
            unknown.append((entry, follows_secret))
            follows_secret = follows_secret or bool(SECRET_NAME.search(name))
    warnings = [_at(entry, _ignored(entry, after)) for entry, after in unknown[:_MAX_UNKNOWN_REPORTED]]
    if len(unknown) > _MAX_UNKNOWN_REPORTED:
        warnings.append(f"{len(unknown) - _MAX_UNKNOWN_REPORTED} more unknown settings are ignored")
    return warnings


def _ignored(entry: Entry, follows_secret: bool) -> str:
    """A line of a file that follows a secret, and resembles no setting, may be the rest of that secret."""
    suggestion = _suggestion(dotted(entry.name))
    if may_be_shown(entry.name, entry.text) and (suggestion or not follows_secret or not entry.location):
        return f"unknown setting {entry.name!r} is ignored{suggestion}"
    return f"an unknown setting is ignored, and not shown as it may be part of a secret{suggestion}"


def _suggestion(name: str) -> str:
    topic_setting = TOPIC_SETTINGS.get(name)
    if topic_setting and topic_setting.falls_back_to and name not in BROKER_SETTINGS:
        return f"; that is a topic's setting, did you mean {topic_setting.falls_back_to[0][0]}?"
    meant = closest(name, [*BROKER_SETTINGS, *UNUSED_NAMES])
    return f"; did you mean {meant}?" if meant else ""

"""The settings of brokers. The broker named "" holds the dynamic values of the whole cluster."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import dropwhile

from odradek.broker.apis.configs.kind import ResourceKind
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.connection_limits import check_changed_limits, listener_limit
from odradek.broker.settings.review import check_together
from odradek.broker.settings.setting import MAX_QUOTED, SECRET_NAME, BadSetting, Kind, Setting, as_text
from odradek.broker.settings.topic import Described
from odradek.broker.settings.unused import KEPT_WITHOUT_EFFECT, does_not_apply, login_timer
from odradek.broker.settings.values import Origin, Settings, Source
from odradek.coordinator.controller.image import BROKER_RESOURCE
from odradek.wire.errors import ErrorCode, Refusal

_KNOWN = BROKER_SETTINGS | KEPT_WITHOUT_EFFECT
_ID = re.compile(r"[+-]?[0-9]{1,10}")
# We fold these pairs into one value, and Kafka reports each name by itself.
_NOT_SYNONYMS = ("broker.id", "log.dirs", "zookeeper.connection.timeout.ms")


class Brokers(ResourceKind):
    def names(self, broker: BrokerContext) -> list[str]:
        return [str(broker.id) for broker in broker.metadata.image.live_brokers()]

    def describe(self, broker: BrokerContext, name: str, keys: Collection[str]) -> list[Described]:
        settings = broker.settings
        if not name:
            cluster_wide = settings.texts(Source.DYNAMIC_CLUSTER)
            return [_entry(key, [Origin(key, text, Source.DYNAMIC_CLUSTER)]) for key, text in cluster_wide.items()]
        _require_own_id(broker, name, noun="Broker", expected=f"{broker.id} or empty string,")
        listed = {key for key, setting in BROKER_SETTINGS.items() if not setting.internal}
        listed.update(settings.texts(Source.DYNAMIC_CLUSTER), settings.texts(Source.DYNAMIC_BROKER))
        listed.update(key for key in settings.static if key in _KNOWN or listener_limit(key))
        if keys:
            listed = {key for key in keys if key in listed or key in KEPT_WITHOUT_EFFECT}
        return [_entry(key, with_kafkas_synonyms(key, settings.origins(key))) for key in sorted(listed)]

    def check_alterable(self, broker: BrokerContext, name: str) -> None:
        if name:
            _require_own_id(broker, name, noun="Node", expected=f"{broker.id},")

    def stored_name(self, name: str) -> str:
        return name and str(int(name))

    def list_default(self, key: str, verb: str) -> tuple[str, ...]:
        if key not in _KNOWN:
            raise Refusal(ErrorCode.INVALID_CONFIG, f"Unknown config name: {key[:MAX_QUOTED]}")
        if _KNOWN[key].kind is not Kind.LIST:
            raise Refusal(ErrorCode.INVALID_CONFIG, f"Config value {verb.lower()} is not allowed for config key: {key}")
        return tuple(_KNOWN[key].default or ())

    def validate(self, broker: BrokerContext, name: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        changed = {key: text for key, text in after.items() if before.get(key) != text}
        fixed = [key for key in changed if not _may_be_stored(key)]
        if fixed:
            names = ", ".join(fixed)[:MAX_QUOTED]
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Cannot update these configs dynamically: [{names}]")
        try:
            for key in changed:
                if setting := _KNOWN.get(key) or login_timer(key):
                    _check_value(setting, changed[key])
            check_changed_limits(changed)
            check_together(_as_it_would_be(broker, name, after))
        except BadSetting as error:
            raise Refusal(ErrorCode.INVALID_REQUEST, str(error)) from None
        if not name and (timers := ", ".join(key for key in changed if login_timer(key))):
            message = f"Cannot update these configs at default cluster level, broker id must be specified: [{timers}]"
            raise Refusal(ErrorCode.INVALID_REQUEST, message)
        # The controller decides who stays electable by this number, so all brokers must agree on it (KIP-966).
        if name and "min.insync.replicas" in changed:
            raise Refusal(
                ErrorCode.INVALID_CONFIG, "Broker-level min.insync.replicas cannot be altered while ELR is enabled."
            )
        if idle := [key[:100] for key in changed if key not in BROKER_SETTINGS and not listener_limit(key)]:
            broker.log.warning("A client asks for broker settings that have no effect here: %r", idle[:20])


def _check_value(setting: Setting, text: str) -> None:
    """Refuse a bad value. A list of choices may repeat one in a topic's setting, but not in a change to a broker's."""
    value = setting.parse(text)
    if isinstance(value, tuple) and setting.rule and 0 < len(value) < len(text.rstrip(",").split(",")):
        raise BadSetting(f"Configuration '{setting.name}' values must not be duplicated.", setting.name)


def with_kafkas_synonyms(name: str, origins: Iterable[Origin]) -> list[Origin]:
    """Trim a setting's synonyms to those that Kafka lists.

    Kafka lists nothing before the first origin of this very name, so no hours unless the milliseconds are set.
    """
    if name in _NOT_SYNONYMS:
        return [origin for origin in origins if origin.name == name]
    return list(dropwhile(lambda origin: origin.name != name, origins))


def _may_be_stored(key: str) -> bool:
    """Whether a setting may go into the metadata.

    Like Kafka, we keep a name that nobody knows, as if for a plug-in. But the metadata holds no passwords.
    """
    if key in _KNOWN:
        return _KNOWN[key].dynamic
    return bool(listener_limit(key) or login_timer(key)) or (not does_not_apply(key) and not SECRET_NAME.search(key))


def _entry(name: str, origins: list[Origin]) -> Described:
    setting = _KNOWN.get(name) or listener_limit(name) or login_timer(name)
    if name in KEPT_WITHOUT_EFFECT:
        origins = [*origins, Origin(name, as_text(KEPT_WITHOUT_EFFECT[name].default), Source.DEFAULT)]
    if not origins:
        return Described(name, None, Source.DEFAULT, [], setting)
    value = origins[0].text
    if setting and value is not None:
        with suppress(BadSetting):  # the static value of a setting that has no effect was never checked
            value = as_text(setting.parse(value))
    return Described(name, value, origins[0].source, origins, setting)


def _require_own_id(broker: BrokerContext, name: str, *, noun: str, expected: str) -> None:
    """Refuse another broker's id.

    Only the broker itself knows its static settings, so clients send these requests to it.
    """
    if not _ID.fullmatch(name):
        raise Refusal(ErrorCode.INVALID_REQUEST, f"{noun} id must be an integer, but it is: {name[:MAX_QUOTED]}")
    if int(name) != broker.id:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"Unexpected broker id, expected {expected} but received {name}")


def _as_it_would_be(broker: BrokerContext, name: str, overrides: Mapping[str, str]) -> Settings:
    configs = broker.metadata.image.configs
    settings = Settings(broker.settings.static)
    if name:
        settings.set_dynamic(configs.get((BROKER_RESOURCE, ""), {}), overrides)
    else:
        settings.set_dynamic(overrides, {})
    return settings

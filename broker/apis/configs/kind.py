"""What the four config APIs need to know about a kind of resource."""

from collections.abc import Collection, Mapping

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.security.access import Resource
from odradek.broker.settings.setting import MAX_QUOTED, Kind, Setting
from odradek.broker.settings.topic import Described
from odradek.wire.errors import ErrorCode, Refusal


class ResourceKind:
    """A type of resource whose settings can be described and altered. This base has none, and subclasses add them."""

    def __init__(self, noun: str) -> None:
        self.noun = noun

    def guarded_by(self, name: str) -> Resource:
        """The resource whose ACLs decide who may read and change these settings."""
        return Resource.cluster()

    def names(self, broker: BrokerContext) -> list[str]:
        return []

    def describe(self, broker: BrokerContext, name: str, keys: Collection[str]) -> list[Described]:
        """At least the settings named in `keys`, or with no keys, all of them."""
        if not name:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"{self.noun.capitalize()} name must not be empty")
        return []

    def check_alterable(self, broker: BrokerContext, name: str) -> None:
        if not name:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"Default {self.noun} resources are not allowed.")

    def list_default(self, key: str, verb: str) -> tuple[str, ...]:
        """What APPEND and SUBTRACT start from where there is no override. Refuses a setting that is not a list."""
        return default_of_list(None, key, verb)

    def validate(self, broker: BrokerContext, name: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        for key in after:
            raise Refusal(ErrorCode.INVALID_CONFIG, f"Unknown {self.noun} config name: {key[:MAX_QUOTED]}")

    def stored_name(self, name: str) -> str:
        return name


def default_of_list(setting: Setting | None, key: str, verb: str) -> tuple[str, ...]:
    if setting is None or setting.kind is not Kind.LIST:
        raise Refusal(ErrorCode.INVALID_CONFIG, f"Can't {verb} to key {key[:MAX_QUOTED]} because its type is not LIST.")
    return tuple(setting.default or ())

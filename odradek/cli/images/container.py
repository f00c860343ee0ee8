"""What an image's start script sees, and the settings that it has worked out so far."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from odradek.broker.settings.listeners import ListenerSpec, parse_listeners, read_listeners
from odradek.broker.settings.properties import read_text
from odradek.broker.settings.review import Entry
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.commands.state import SeedTopic

# Apache's image took its scripts from Confluent's, and the two read variables alike.
Image = Literal["confluent", "bitnami", "wurstmeister"]

_ABOUT_LISTENERS = (
    *("listeners", "advertised.listeners", "listener.security.protocol.map", "controller.listener.names"),
    *("inter.broker.listener.name", "security.inter.broker.protocol"),
)


class Files(Protocol):
    def find(self, path: str) -> str | None:
        """The name by which the user knows a file of the container, or None if there is no such file."""

    def read(self, path: str) -> str:
        """The text of a file of the container. Raises BadSetting."""


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except (OSError, ValueError):
        return False


class OwnFiles:
    """The files of a process that is itself in the container, or in none."""

    def __init__(self, *, is_in_image: bool) -> None:
        self._is_in_image = is_in_image

    def find(self, path: str) -> str | None:
        """Outside our image, /opt holds a Kafka that is installed there, whose settings and data are not for us."""
        return path if is_file(Path(path)) and (self._is_in_image or not path.startswith("/opt/")) else None

    def read(self, path: str) -> str:
        return read_text(Path(path), "a text file")


class Start(NamedTuple):
    """What a command that starts the broker in place of the image's script gives it."""

    settings_file: str = ""
    overrides: Sequence[Entry] = ()


class Container:
    def __init__(self, variables: Mapping[str, str], files: Files, image: Image | None = None, place: str = "") -> None:
        """`image` is None if nothing names it. `place` begins each message, such as a file and a service."""
        self.variables = dict(variables)
        self.files = files
        self.image = image
        self.place = place
        self.start = Start()
        self.settings_file = ""
        """The mounted file that has been read, by its path in the container."""
        self.entries: dict[str, Entry] = {}
        self.topics: dict[str, SeedTopic] = {}
        self.taken: set[str] = set()
        self.warnings: list[str] = []

    @property
    def config(self) -> dict[str, str]:
        return {name: entry.text for name, entry in self.entries.items()}

    def where(self, variable: str) -> str:
        return ", ".join(filter(None, (self.place, variable)))

    def take(self, variable: str, default: str = "") -> str:
        """The value of a variable that the image reads itself. As in the scripts, an empty one counts as unset."""
        if variable in self.variables:
            self.taken.add(variable)
        return self.variables.get(variable, "").strip() or default

    def text_of(self, name: str) -> str:
        return self.entries[name].text if name in self.entries else ""

    def put(self, name: str, text: str, variable: str = "") -> None:
        earlier = self.entries[name].location if name in self.entries and not variable else ""
        self.entries[name] = Entry(name, text, earlier or self.where(variable))

    def put_default(self, name: str, text: str, variable: str = "") -> None:
        if text and name not in self.entries:
            self.put(name, text, variable)

    def drop(self, names: Iterable[str]) -> None:
        for name in list(names):
            self.entries.pop(name, None)

    def addresses(self, setting: str) -> dict[str, tuple[str, int]]:
        try:
            return parse_listeners(setting, self.text_of(setting))
        except BadSetting as error:
            raise self.located(error) from None

    def listeners(self) -> list[ListenerSpec]:
        try:
            return read_listeners(
                Settings({name: self.text_of(name) for name in _ABOUT_LISTENERS if name in self.entries})
            )
        except BadSetting as error:
            raise self.located(error) from None

    def located(self, error: BadSetting) -> BadSetting:
        """The error with the variable, or else the place, that it is about."""
        location = self.entries[error.name].location if error.name in self.entries else self.place
        return BadSetting(f"{location}: {error}" if location else str(error), error.name)

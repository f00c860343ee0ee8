"""A JAAS file, as `-Djava.security.auth.login.config` names it, turned into the settings that say the same."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from odradek.broker.security.jaas import LoginModule, read_sections, write_options
from odradek.broker.settings.listeners import read_listeners
from odradek.broker.settings.properties import read_text
from odradek.broker.settings.review import Entry
from odradek.broker.settings.secured_listeners import mechanisms_of
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import require_decodable
from odradek.broker.settings.values import Settings

LOGIN_CONFIG = "java.security.auth.login.config"
_JAVA_OPTIONS = ("JAVA_TOOL_OPTIONS", "EXTRA_ARGS", "KAFKA_OPTS")  # in the order in which they reach the JVM


def system_properties(variables: Mapping[str, str]) -> dict[str, str]:
    """The `-Dname=value` that Kafka's scripts would pass to Java."""
    words = (
        word
        for name in _JAVA_OPTIONS
        for word in re.findall(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""", variables.get(name, ""))
    )
    pairs = (re.sub("[\"']", "", word).partition("=") for word in words)
    return {name[2:]: value for name, _, value in pairs if name.startswith("-D")}


class JaasFile:
    """The file that the system properties name. It is read only if a login needs it."""

    def __init__(self, properties: Mapping[str, str], read: Callable[[str], str] | None = None) -> None:
        """`read` gives the text of a path, for paths that are a container's."""
        self._properties = properties
        self._read = read or (lambda path: read_text(Path(path), "a JAAS file"))
        self.path = re.sub(r"^=?(file:(//)?)?", "", properties.get(LOGIN_CONFIG, ""))
        self._sections: dict[str, list[LoginModule]] | None = None

    def broker_entries(self, config: Mapping[str, str]) -> Iterator[Entry]:
        """The logins that the file adds to a broker's settings. As in Kafka, a prefixed `sasl.jaas.config` beats it."""
        if not self.path:
            return
        settings = Settings(config)
        for listener in read_listeners(settings):
            if listener.protocol.startswith("SASL"):
                yield from self._listener_entries(settings, listener.name)
        is_wanted = self._properties.get("zookeeper.sasl.client", "true").lower() != "false"
        if settings["zookeeper.connect"] and is_wanted and not settings["zookeeper.sasl.username"]:
            for module in self._section(self._properties.get("zookeeper.sasl.clientconfig", "Client"))[:1]:
                options = self._options(module)
                if not options.keys() >= {"username", "password"}:
                    raise BadSetting(f"{self.path}: the login to ZooKeeper needs a username and a password")
                yield from (
                    Entry(f"zookeeper.sasl.{name}", options[name], self.path) for name in ("username", "password")
                )

    def client_login(self, mechanism: str) -> str | None:
        """The `sasl.jaas.config` of a client."""
        modules = self._section("KafkaClient") if self.path else []
        return next((write_options(mechanism, self._options(each)) for each in modules if each.serves(mechanism)), None)

    def _listener_entries(self, settings: Settings, listener: str) -> Iterator[Entry]:
        prefix, mechanisms = f"listener.name.{listener.lower()}", mechanisms_of(settings, listener)
        for mechanism in mechanisms:
            name = f"{prefix}.{mechanism.lower()}.sasl.jaas.config"
            if name in settings.static:
                continue
            modules = self._section(f"{listener.lower()}.KafkaServer") or self._section("KafkaServer")
            options: dict[str, str] = {}
            for module in reversed([each for each in modules if each.serves(mechanism)]):  # the first counts
                options |= self._options(module)
            if options:
                yield Entry(name, write_options(mechanism, options), self.path)
            elif mechanism == "PLAIN" and modules and len(mechanisms) > 1 and "sasl.jaas.config" not in settings.static:
                # Kafka starts, and lets nobody in with it.
                others = ",".join(other for other in mechanisms if other != mechanism)
                yield Entry(f"{prefix}.sasl.enabled.mechanisms", others, self.path)

    def _section(self, name: str) -> list[LoginModule]:
        if self._sections is None:
            text = self._read(self.path)
            try:
                self._sections = read_sections(text)
            except BadSetting as error:
                raise BadSetting(f"{self.path} {error}") from None
        return self._sections.get(name, [])

    def _options(self, module: LoginModule) -> dict[str, str]:
        """Its options, with each `${name}` replaced by that system property, as Java does."""

        def expand(found: re.Match[str]) -> str:
            if found[1] not in self._properties:
                raise BadSetting(f"{self.path}: a value holds ${{...}}, and KAFKA_OPTS sets no such property with -D")
            return self._properties[found[1]]

        try:
            return {
                require_decodable(name): re.sub(r"\$\{([^{}]*)\}", expand, require_decodable(value))
                for name, value in module.options.items()
            }
        except UnicodeError as error:
            raise BadSetting(f"{self.path} {error}") from None

"""Gathers the brokers' settings from where the command line points: a properties file, variables, or compose files."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from odradek.broker.settings.review import Entry, Reviewed, review
from odradek.broker.settings.setting import BadSetting
from odradek.cli.logs import announce, log

if TYPE_CHECKING:
    from odradek.cli.declared import DeclaredRegistry
    from odradek.commands.state import SeedTopic

_MAX_NAMES_SHOWN = 5


class Gathered(msgspec.Struct, kw_only=True):
    config: dict[str, str]
    warnings: list[str]
    broker_config: dict[int, dict[str, str]] = {}  # of every broker, if a compose file has several
    topics: dict[str, SeedTopic] = {}
    registry: DeclaredRegistry | None = None


class Sources(msgspec.Struct, kw_only=True):
    """Its methods raise BadSetting."""

    sets: list[Entry]
    security: str | None
    jaas_file: str | None

    def from_properties(self, name: str | None) -> Gathered:
        config, warnings = self._review(_read_file(name), os.environ)
        if any(variable.startswith("KAFKA_") for variable in os.environ):
            from odradek.cli.images.names import unread_variables

            if unread := unread_variables(os.environ):
                more = f" and {len(unread) - _MAX_NAMES_SHOWN} more" if len(unread) > _MAX_NAMES_SHOWN else ""
                warnings.append(f"Set and unused without --from-env: {', '.join(unread[:_MAX_NAMES_SHOWN])}{more}")
        return Gathered(config=config, warnings=warnings)

    def from_environment(self, name: str | None) -> Gathered:
        from odradek.cli.images.own_environment import read_environment
        from odradek.cli.images.reading import left_unused

        container = read_environment(os.environ, _read_file(name))
        config, warnings = self._review(list(container.entries.values()), container.variables)
        if unused := left_unused(container):
            log.info("Variables that are left unused: %s", ", ".join(unused))
        return Gathered(config=config, warnings=[*container.warnings, *warnings], topics=container.topics)

    def from_compose(self, names: Sequence[str], services: Sequence[str], port: int | None) -> Gathered:
        from odradek.cli.compose.stand_in import stand_in_for

        stand_in = stand_in_for([Path(name) for name in names], services, port)
        announce(stand_in.report)
        gathered = Gathered(config={}, warnings=stand_in.warnings, registry=stand_in.registry)
        for broker_id, container in stand_in.brokers.items():
            try:
                config, warnings = self._review(
                    list(container.entries.values()), container.variables, container.files.read
                )
            except BadSetting:
                for warning in stand_in.warnings:  # an unset variable may be the cause
                    log.warning("%s", warning)
                raise
            gathered.broker_config[broker_id] = config
            gathered.warnings += [*container.warnings, *warnings]
            gathered.topics = container.topics | gathered.topics
        first, *others = gathered.broker_config.values()
        if others:
            gathered.config = _shared(first, others)
        else:
            gathered.config, gathered.broker_config = first, {}
        return gathered

    def _review(
        self, entries: list[Entry], variables: Mapping[str, str], read: Callable[[str], str] | None = None
    ) -> Reviewed:
        """Review the entries and `--set`, with the logins of a JAAS file."""
        entries = [*entries, *self.sets]
        reviewed = review(entries, self.security)
        may_name_file = any("java.security.auth.login.config" in text for text in variables.values())
        if not self.jaas_file and (self.security or not may_name_file):
            return reviewed
        from odradek.broker.security.jaas_file import LOGIN_CONFIG, JaasFile, system_properties

        properties = system_properties(variables)
        file = JaasFile(properties | {LOGIN_CONFIG: self.jaas_file}) if self.jaas_file else JaasFile(properties, read)
        logins = list(file.broker_entries(reviewed.config))
        if self.jaas_file and not logins:
            log.warning("%s is unused: it has no section for a SASL listener that lacks a login", self.jaas_file)
        return review([*entries, *logins], self.security) if logins else reviewed


def is_compose_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def _read_file(name: str | None) -> list[Entry]:
    if name is None:
        return []
    from odradek.broker.settings.properties import read_settings

    return list(read_settings(Path(name)))


def _shared(first: dict[str, str], others: list[dict[str, str]]) -> dict[str, str]:
    """The settings that all brokers have, with free ports. A broker that is added later gets these."""
    from odradek.broker.settings.listeners import parse_listeners

    shared = {name: text for name, text in first.items() if all(other.get(name) == text for other in others)}
    shared["listeners"] = ",".join(f"{name}://localhost:0" for name in parse_listeners("listeners", first["listeners"]))
    return shared

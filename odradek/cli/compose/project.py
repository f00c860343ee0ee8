"""The services of one or more compose files, with `.env`, `include` and `extends` followed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from odradek.broker.settings.setting import BadSetting
from odradek.cli.compose.env_file import read_env_file
from odradek.cli.compose.interpolation import Interpolator
from odradek.cli.compose.service import Layer, Service
from odradek.cli.compose.yaml_tree import Replacing, read_tree

_MAX_INCLUDES = 100
_MAX_EXTENDS = 20


class Project:
    def __init__(self, paths: Sequence[Path], variables: Mapping[str, str]) -> None:
        """Later files are merged over earlier ones, as with `docker compose -f A -f B`. Raises BadSetting."""
        self.name = ", ".join(map(str, paths))
        self._layers: dict[str, list[Layer]] = {}
        self._sources: dict[tuple[str, str], Layer] = {}
        self._trees: dict[Path, dict[str, Any]] = {}
        self._includes = 0
        self.interpolate = _with_env_files(Interpolator(variables), _dot_env(paths[0].parent))
        for path in paths:
            self._add_file(path, paths[0].parent, self.interpolate)
        self.services = [
            Service(name, f"{self.name}, service {name}", layers, self._sources)
            for name, layers in self._layers.items()
        ]

    def _tree(self, path: Path) -> dict[str, Any]:
        if path not in self._trees:
            self._trees[path] = read_tree(path)
        return self._trees[path]

    def _add_file(self, path: Path, folder: Path, interpolate: Interpolator) -> None:
        tree = self._tree(path)
        for item in _list(tree.get("include")):
            self._include(path, item if isinstance(item, dict) else {"path": item}, interpolate)
        for kind in ("secrets", "configs"):
            for name, fields in _mapping(path, kind, tree.get(kind)).items():
                self._sources[kind, name] = Layer(_mapping(path, name, fields), folder, interpolate)
        for name, fields in _mapping(path, "services", tree.get("services")).items():
            if isinstance(fields, Replacing):
                self._layers.pop(name, None)
                if fields.value is None:
                    continue
            self._layers.setdefault(name, []).extend(self._extended(path, name, folder, interpolate))

    def _include(self, path: Path, options: dict[str, Any], outer: Interpolator) -> None:
        self._includes += 1
        if self._includes > _MAX_INCLUDES:
            raise BadSetting(f"{path}: more than {_MAX_INCLUDES} files are included, or a file includes itself")
        files, env_files, folders = (
            [path.parent / _text(path, "include", each, outer) for each in _list(options.get(key))]
            for key in ("path", "env_file", "project_directory")
        )
        for file in files:
            folder = folders[0] if folders else files[0].parent
            self._add_file(file, folder, _with_env_files(outer, env_files or _dot_env(folder)))

    def _extended(self, path: Path, name: str, folder: Path, interpolate: Interpolator) -> list[Layer]:
        """The service's own layer, after those of the services that it extends."""
        layers: list[Layer] = []
        while len(layers) < _MAX_EXTENDS:
            services = _mapping(path, "services", self._tree(path).get("services"))
            if name not in services:
                raise BadSetting(f"{path} has no service {name!r} to extend")
            layers.insert(0, Layer(_mapping(path, f"service {name}", services[name]), folder, interpolate))
            base = layers[0].fields.get("extends")
            if base is None:
                return layers
            options = base if isinstance(base, dict) else {"service": base}
            name = _text(path, "extends", options.get("service"), interpolate)
            if options.get("file"):
                path = folder / _text(path, "extends", options["file"], interpolate)
                folder = path.parent
        raise BadSetting(f"{path}: service {name} extends itself, or more than {_MAX_EXTENDS} others")


def _dot_env(folder: Path) -> list[Path]:
    return [path] if (path := folder / ".env").is_file() else []


def _with_env_files(outer: Interpolator, paths: list[Path]) -> Interpolator:
    """The outer variables, such as the shell's, beat those of the files."""
    from_files: dict[str, str] = {}
    for path in paths:
        from_files |= read_env_file(path, outer)
    return Interpolator({**from_files, **outer.variables}, outer.unset)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _mapping(path: Path, what: str, value: Any) -> dict[str, Any]:
    value = value.value if isinstance(value, Replacing) else value
    if value is not None and not isinstance(value, dict):
        raise BadSetting(f"{path}, {what}: expected lines of NAME: VALUE")
    return value or {}


def _text(path: Path, what: str, value: Any, interpolate: Interpolator) -> str:
    try:
        if not isinstance(value, str):
            raise BadSetting("expected the name of a file or a service")
        return interpolate(value)
    except BadSetting as error:
        raise BadSetting(f"{path}, {what}: {error}") from None

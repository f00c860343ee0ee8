"""One service of a compose project. A part is read when it is asked for, so a fault elsewhere stops nothing."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from odradek.broker.settings.properties import INVISIBLE, read_text
from odradek.broker.settings.setting import BadSetting
from odradek.cli.compose.env_file import read_env_file
from odradek.cli.compose.interpolation import Interpolator
from odradek.cli.compose.yaml_tree import Replacing
from odradek.cli.images.container import is_file

_PORTS = r"([0-9]{1,5})(?:-([0-9]{1,5}))?"
_SHORT_PORT = re.compile(rf"(?:(?:(.*):)?(?:{_PORTS})?:)?{_PORTS}(?:/(\w+))?")
_SHORT_VOLUME = re.compile(r"((?:[A-Za-z]:[\\/])?[^:]*):(/[^:]*)(?::.*)?")


class Layer(NamedTuple):
    """What one file says of a service, with the folder that its paths start from."""

    fields: Mapping[str, Any]
    folder: Path
    interpolate: Interpolator


class Published(NamedTuple):
    host: str
    ports: range  # to choose from. It is empty for any free port


class Service:
    """Its properties raise BadSetting."""

    def __init__(self, name: str, place: str, layers: list[Layer], sources: Mapping[tuple[str, str], Layer]) -> None:
        """Later `layers` beat earlier ones. `sources` are the project's secrets and configs, by kind and name."""
        self.name = name
        self.place = place
        self._layers = layers
        self._sources = sources

    def text(self, *path: str) -> str:
        """A single value, such as `image`, or "" if there is none."""
        with self._explained(path[0]):
            for value, layer in reversed(self._values(path[0])):
                for key in path[1:]:
                    value = value.get(key) if isinstance(value, dict) else None
                if value is not None:
                    return " ".join(_text(layer, word) for word in _as_list(value))
        return ""

    def words(self, field: str) -> list[str]:
        """The items of a list such as `command`, or its text as the only item. A later file replaces them."""
        with self._explained(field):
            return [_text(layer, word) for value, layer in self._values(field)[-1:] for word in _as_list(value)]

    def texts(self, field: str) -> list[str]:
        with self._explained(field):
            return [_text(layer, item) for item, layer in self._items(field)]

    @cached_property
    def variables(self) -> dict[str, str]:
        """Those of `env_file`, and over them those of `environment`."""
        variables: dict[str, str] = {}
        with self._explained("env_file"):
            for item, layer in self._items("env_file"):
                options = item if isinstance(item, dict) else {"path": item}
                path = _host_path(layer, _text(layer, options.get("path")))
                if options.get("required") != "false" or path.exists():
                    outer = Interpolator({**variables, **layer.interpolate.variables}, layer.interpolate.unset)
                    variables |= read_env_file(path, outer, is_raw=options.get("format") == "raw")
        for value, layer in self._values("environment"):
            with self._explained("environment"):
                pairs = list(
                    value.items() if isinstance(value, dict) else (_pair(layer, item) for item in _as_list(value))
                )
            for name, text in pairs:
                with self._explained(name):
                    if isinstance(text, Replacing):
                        variables.pop(name, None)
                        text = text.value
                    elif text is None and name in layer.interpolate.variables:  # passed on from the shell
                        variables[name] = layer.interpolate.variables[name]
                    elif text is None:
                        variables.pop(name, None)
                    if text is not None:
                        variables[name] = _text(layer, text) if isinstance(value, dict) else text
        return variables

    @cached_property
    def ports(self) -> dict[int, list[Published]]:
        """Where each TCP port of the container is published."""
        ports: dict[int, list[Published]] = {}
        with self._explained("ports"):
            for item, layer in self._items("ports"):
                if isinstance(item, dict):
                    host, outer, inner, protocol = (
                        _text(layer, item.get(key) or "") for key in ("host_ip", "published", "target", "protocol")
                    )
                    text = f"{host}:{outer}:{inner}/{protocol or 'tcp'}"
                else:
                    text = _text(layer, item)
                for port, published in _read_port(text):
                    if published not in ports.setdefault(port, []):
                        ports[port].append(published)
        return ports

    def find(self, path: str) -> str | None:
        """The name of the file or text that a volume, a secret or a config puts at this path of the container."""
        found = self._mounted(path)
        if isinstance(found, str):
            return f"{self.place}, {path}"
        return str(found) if found and is_file(found) else None

    @property
    def mount_points(self) -> list[str]:
        return list(self._mounts)

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.text("working_dir"), path))

    def require(self, path: str) -> Path:
        found = self._mounted(path)
        if not isinstance(found, Path):
            raise BadSetting(f"{self.place}: no folder or file of the host is mounted at {path}")
        return found

    def read(self, path: str) -> str:
        found = self._mounted(path)
        return found if isinstance(found, str) else read_text(self.require(path), "a text file")

    def _mounted(self, path: str) -> Path | str | None:
        """A path on the host, or the text that the compose file itself gives."""
        inner, rest = self.absolute(path), ""
        while inner not in self._mounts:
            inner, name = posixpath.split(inner)
            if not name:
                return None
            rest = posixpath.join(name, rest)
        mount = self._mounts[inner]
        if isinstance(mount, Layer):
            with self._explained(inner):
                if "file" in mount.fields:
                    return _host_path(mount, _text(mount, mount.fields["file"])) / rest
                if "environment" in mount.fields:
                    return mount.interpolate.variables.get(_text(mount, mount.fields["environment"]))
                return _text(mount, mount.fields["content"]) if "content" in mount.fields else None
        return mount and mount / rest

    @cached_property
    def _mounts(self) -> dict[str, Path | Layer | None]:
        """By path in the container. None is a volume of Docker's own."""
        mounts: dict[str, Path | Layer | None] = {}
        with self._explained("volumes"):
            for item, layer in self._items("volumes"):
                if isinstance(item, dict):
                    source, target = (_text(layer, item.get(key) or "") for key in ("source", "target"))
                    is_bound = item.get("type") == "bind"
                elif short := _SHORT_VOLUME.fullmatch(_text(layer, item)):
                    source, target = short.groups()
                    is_bound = not re.fullmatch(r"\w[\w.-]*", source)
                else:
                    continue
                mounts[posixpath.normpath(target)] = _host_path(layer, source) if is_bound else None
        for kind, folder in (("secrets", "/run/secrets"), ("configs", "/")):
            with self._explained(kind):
                for item, layer in self._items(kind):
                    options = item if isinstance(item, dict) else {"source": item}
                    source = _text(layer, options.get("source"))
                    target = posixpath.join(folder, _text(layer, options.get("target") or source))
                    mounts[posixpath.normpath(target)] = self._sources.get((kind, source))
        return mounts

    def _values(self, field: str) -> list[tuple[Any, Layer]]:
        values: list[tuple[Any, Layer]] = []
        for layer in self._layers:
            value = layer.fields.get(field)
            if isinstance(value, Replacing):
                values, value = [], value.value
            if value is not None:
                values.append((value, layer))
        return values

    def _items(self, field: str) -> list[tuple[Any, Layer]]:
        return [(item, layer) for value, layer in self._values(field) for item in _as_list(value)]

    @contextmanager
    def _explained(self, part: str) -> Iterator[None]:
        try:
            yield
        except BadSetting as error:
            raise BadSetting(f"{self.place}, {part}: {error}") from None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(layer: Layer, value: Any) -> str:
    if not isinstance(value, str):
        raise BadSetting(
            "expected a single value" + (": a colon and a space need quotes" if isinstance(value, dict) else "")
        )
    return layer.interpolate(value)


def _pair(layer: Layer, item: Any) -> tuple[str, str | None]:
    name, equals, text = _text(layer, item).partition("=")
    if len(name.split()) != 1 or ":" in name:
        raise BadSetting("expected NAME=VALUE in each item of the list")
    return name.strip(INVISIBLE), text if equals else None


def _host_path(layer: Layer, text: str) -> Path:
    path = Path(text)
    with suppress(RuntimeError):  # ~ of no known user is a name like any other
        path = path.expanduser()
    return (layer.folder / path).absolute()


def _read_port(text: str) -> Iterator[tuple[int, Published]]:
    found = _SHORT_PORT.fullmatch(text.strip())
    if found is None or any(int(number or 0) > 65535 for number in found.groups()[1:5]):
        raise BadSetting(f"expected [[ADDRESS:]PUBLISHED:]PORT, got {text!r}")
    host, first_outer, last_outer, first, last, protocol = found.groups()
    inner = range(int(first), int(last or first) + 1)
    outer = range(int(first_outer), int(last_outer or first_outer) + 1) if int(first_outer or 0) else range(0)
    if len(inner) > 1 and len(outer) not in (0, len(inner)):
        raise BadSetting(f"the two ranges of {text!r} differ in length")
    if (protocol or "tcp").lower() == "tcp":
        for index, port in enumerate(inner):
            yield port, Published((host or "").strip("[]"), outer[index : index + 1] if len(inner) > 1 else outer)

"""A compose file as dicts, lists and texts. PyYAML's values follow YAML 1.1, where `no` and `22:22` are no texts."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from odradek.broker.settings.properties import INVISIBLE, read_text
from odradek.broker.settings.setting import BadSetting

_MAX_MERGED_KEYS = 1_000_000
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,15}|0[oO]?[0-7]{1,20}|0[bB][01]{1,63}|0|[1-9][0-9]{0,18})")
# A password without quotes is taken for one of these if it begins with *, & or !.
_QUOTED_NAME = re.compile(r"(?:(?<=alias)|(?<=anchor)|(?<=handle)) '[^']*'")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,6}\.[0-9]{1,9}")


class Replacing(NamedTuple):
    """A value under `!override`, or None under `!reset`. It replaces that of an earlier file, and is not merged."""

    value: Any


def read_tree(path: Path) -> dict[str, Any]:
    """Raises BadSetting, which quotes nothing of the file."""
    # PyYAML refuses a tab at the end of a line, which Compose takes.
    text = "\n".join(line.rstrip(INVISIBLE) for line in read_text(path, "a compose file").split("\n"))
    try:
        root = yaml.compose(text.replace("\ufeff", ""), yaml.SafeLoader)
        tree = _Builder().build(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(filter(None, (error.context, error.problem)))
        raise BadSetting(f"{path}{line}: {_QUOTED_NAME.sub('', problem)}") from None
    except yaml.YAMLError:
        raise BadSetting(f"{path} holds a control character, which YAML forbids") from None
    except RecursionError:
        raise BadSetting(f"{path} is nested too deeply, or an anchor holds itself") from None
    if not isinstance(tree, dict) or not tree.keys() & {"services", "include"}:
        raise BadSetting(f"{path} is no compose file: it has no `services:`")
    return tree


class _Builder:
    """Builds each node once, so that aliases cannot multiply the work."""

    def __init__(self) -> None:
        self._built: dict[yaml.Node, Any] = {}
        self._merged_keys = 0

    def build(self, node: yaml.Node) -> Any:
        if node not in self._built:
            if isinstance(node, yaml.MappingNode):
                value: Any = self._mapping(node)
            elif isinstance(node, yaml.SequenceNode):
                value = [self.build(item) for item in node.value]
            else:
                value = _scalar(node)
            tagged = {"!reset": Replacing(None), "!override": Replacing(value)}
            self._built[node] = tagged.get(node.tag, value)
        return self._built[node]

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _fault(key, "expected a name before the colon")
            if key.value in own:
                raise _fault(key, "this name is given twice")
            if key.value != "<<":
                own[key.value] = self.build(value)
                continue
            sources = self.build(value)
            for source in reversed(sources) if isinstance(sources, list) else [sources]:
                if not isinstance(source, dict):
                    raise _fault(key, "<< takes a mapping, or a list of mappings")
                self._merged_keys += len(source)
                if self._merged_keys > _MAX_MERGED_KEYS:
                    raise _fault(key, f"<< merges more than {_MAX_MERGED_KEYS:,} names in all")
                merged |= source
        return merged | own


def _scalar(node: Any) -> str | None:
    """The text that Compose makes of a value. Without quotes, 010 is 8 and True is true."""
    text: str = node.value
    is_tagged_as_text = node.end_mark.index - node.start_mark.index > len(text) and node.tag.endswith(":str")
    if node.style or is_tagged_as_text:
        return text
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    digits = text if text.startswith("_") else text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return str(int(re.sub("^([-+]?)0(?=[0-7])", r"\g<1>0o", digits), 0))
    return repr(float(digits)).removesuffix(".0") if _DECIMAL.fullmatch(digits) else text


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)

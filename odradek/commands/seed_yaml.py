"""Parsing a seed in YAML, with JSON's idea of what is a number or a boolean, and a limit on what aliases repeat."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import yaml

from odradek.commands.state import NO_VALUE

MAX_REPEATED_VALUES = 1_000_000
MAX_REPEATED_CHARACTERS = 100_000_000

_INTEGER = r"(?:0|-?[1-9][0-9]{0,17})"
_TAG = "tag:yaml.org,2002:"


def parse_yaml(text: str, number_pattern: str, read_number: Callable[[str], object]) -> object:
    """Parse YAML, or raise ValueError. `read_number` gets the text of each fraction."""
    try:
        return yaml.load(text, _loader(number_pattern, read_number))
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}{error.context or ''} {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None
    except (AttributeError, KeyError, TypeError):  # PyYAML trusts a tag
        raise ValueError("a value does not fit its tag, such as !!bool") from None


@cache
def _loader(number_pattern: str, read_number: Callable[[str], object]) -> Any:
    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers: dict[Any, Any] = {}

        def construct_document(self, node: Any) -> Any:
            _limit_aliases(node)
            _refuse_blank_values(node)
            return super().construct_document(node)

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            names = set()
            for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in names:
                        raise ValueError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice")
                    names.add(key.value)
                    key.tag = f"{_TAG}str"
            return super().construct_mapping(node, deep)

    kinds = {"null": "~|null|", "bool": "true|false", "int": _INTEGER, "float": number_pattern, "merge": "<<"}
    for kind, pattern in kinds.items():
        Loader.add_implicit_resolver(f"{_TAG}{kind}", re.compile(f"(?:{pattern})$"), None)
    Loader.add_constructor(f"{_TAG}float", lambda _, node: read_number(node.value))
    return Loader


def _limit_aliases(root: yaml.Node) -> None:
    """Count what aliases stand for without writing it out: each level of them can multiply the size by ten."""
    sizes: dict[yaml.Node, tuple[int, int]] = {}
    repeated_values = repeated_characters = 0

    def size_of(node: yaml.Node) -> tuple[int, int]:
        nonlocal repeated_values, repeated_characters
        if node in sizes:
            repeated_values += sizes[node][0]
            repeated_characters += sizes[node][1]
            if repeated_values > MAX_REPEATED_VALUES or repeated_characters > MAX_REPEATED_CHARACTERS:
                raise ValueError(
                    f"line {node.start_mark.line + 1}: with those of this anchor, its aliases repeat more than the "
                    f"limit of {MAX_REPEATED_VALUES:,} values or {MAX_REPEATED_CHARACTERS:,} characters"
                )
        elif isinstance(node, yaml.ScalarNode):
            sizes[node] = 1, len(node.value)
        else:
            children = node.value if isinstance(node, yaml.SequenceNode) else [n for pair in node.value for n in pair]
            inner = [size_of(child) for child in children]
            sizes[node] = 1 + sum(values for values, _ in inner), sum(characters for _, characters in inner)
        return sizes[node]

    size_of(root)


def _refuse_blank_values(root: yaml.Node) -> None:
    """Refuse a lone `-` and a bare `value:`. YAML reads them as null, which would make a tombstone by mistake."""
    topics = (topic for section in _under(root, "topics") for topic in _under(section))
    for records in (node for topic in topics for node in _under(topic, "records")):
        for record in records.value if isinstance(records, yaml.SequenceNode) else ():
            for node in () if any(_under(record, "value_base64")) else (record, *_under(record, "value")):
                if node.tag == f"{_TAG}null" and not node.value:
                    raise ValueError(f"the record in line {node.start_mark.line + 1}: {NO_VALUE}")


def _under(node: yaml.Node, name: str | None = None) -> Iterator[yaml.Node]:
    """The values of a mapping, or those of one name."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return (value for key, value in pairs if name in (None, key.value))

"""Read what Kafka's tools print."""

import re


def table(text, first_heading):
    """The rows under the line that starts with this heading, as dicts. No cell may hold a space."""
    lines = [line.split() for line in text.splitlines()]
    start = next(at for at, cells in enumerate(lines) if cells[:1] == [first_heading])
    return [dict(zip(lines[start], cells, strict=False)) for cells in lines[start + 1 :] if cells]


def labelled(line):
    """The pairs of a line such as `Topic: orders  Partition: 0  Leader: 1`. A label with no value is left out."""
    return dict(re.findall(r"(\w+): ([^\s:]+)(?=\s|$)", line))

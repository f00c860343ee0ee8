"""`--from-env`: this process is the container."""

import os
import posixpath
from collections.abc import Mapping, Sequence

from odradek.broker.settings.listeners import ALL_HOSTS, parse_listeners
from odradek.broker.settings.review import Entry
from odradek.cli.images import bitnami, confluent, wurstmeister
from odradek.cli.images.container import Container, OwnFiles
from odradek.cli.images.reading import read_container

_DATA_FOLDERS = (confluent.DATA_FOLDER, bitnami.DATA_FOLDER, f"{wurstmeister.DATA_VOLUME}/kafka-logs")


def read_environment(variables: Mapping[str, str], file_entries: Sequence[Entry]) -> Container:
    """Read the variables over a settings file. Raises BadSetting."""
    beneath = {entry.name: entry for entry in file_entries}
    if folder := next(filter(_is_on_a_volume, _DATA_FOLDERS), None):
        beneath["log.dirs"] = Entry("log.dirs", folder)
    # A listener that nobody has spelled out is open to other machines only if the file's are, as in our image.
    bound = parse_listeners("listeners", beneath["listeners"].text) if "listeners" in beneath else {}
    is_open = any(host in ALL_HOSTS for host, _ in bound.values())
    container = Container(variables, OwnFiles())
    read_container(container, beneath.values(), "" if is_open else "localhost")
    return container


def _is_on_a_volume(folder: str) -> bool:
    """Whether a volume was mounted for another image's data. Ours must go there, or be lost with the container."""
    while folder not in ("/", "/var/lib"):
        if os.path.ismount(folder):
            return True
        folder = posixpath.dirname(folder)
    return False

"""`--from-env`: this process is the container."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from odradek.broker.hosting.data_folder import IDENTITY
from odradek.broker.settings.listeners import ALL_HOSTS, parse_listeners
from odradek.broker.settings.review import Entry
from odradek.cli.images.container import Container, OwnFiles
from odradek.cli.images.reading import read_container

_OTHER_DATA_FOLDERS = "ODRADEK_OTHER_DATA_FOLDERS"  # our image sets it


def read_environment(variables: Mapping[str, str], file_entries: Sequence[Entry]) -> Container:
    """Read the variables over a settings file. Raises BadSetting."""
    beneath = {entry.name: entry for entry in file_entries}
    mounted = filter(_is_on_a_volume, variables.get(_OTHER_DATA_FOLDERS, "").split(","))
    has_data = "log.dirs" in beneath and Path(beneath["log.dirs"].text, IDENTITY).exists()
    if not has_data and (folder := next(mounted, None)):
        beneath["log.dirs"] = Entry("log.dirs", folder)
    # A listener that nobody has spelled out is open to other machines only if the file's are, as in our image.
    bound = parse_listeners("listeners", beneath["listeners"].text) if "listeners" in beneath else {}
    is_open = any(host in ALL_HOSTS for host, _ in bound.values())
    container = Container(variables, OwnFiles(is_in_image=_OTHER_DATA_FOLDERS in variables))
    read_container(container, beneath.values(), "" if is_open else "localhost")
    return container


def _is_on_a_volume(folder: str) -> bool:
    """Whether a volume was mounted for another image's data. Ours must go there, or be lost with the container."""
    path = PurePosixPath(folder)
    return path.is_absolute() and any(os.path.ismount(str(each)) for each in (path, *path.parents[:-1]))

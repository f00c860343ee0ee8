"""Putting partition folders into a stopped broker's folder, marked so that its next start registers them.

`replication/strays.py` does the registering. Each folder arrives by one rename, so this can be cut short and repeated.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from odradek.broker.hosting.data_folder import IDENTITY, DataFolder, FolderRefused
from odradek.coordinator.controller.topic_names import METADATA_TOPIC, name_problem
from odradek.storage.directory import (
    ADOPT,
    DirectoryNames,
    free_stray_path,
    parse_name,
    parse_stray_name,
    read_topic_id,
)
from odradek.storage.disk import Disk


class Adoption(NamedTuple):
    source: Path
    topic: str
    partition: int
    broker_path: Path

    @property
    def is_a_move(self) -> bool:
        """Whether the source is a stray, which is moved. Anything else is somebody's original, and is copied."""
        return self.source.parent == self.broker_path and parse_stray_name(self.source.name) is not None


def data_folder_of(source: Path) -> Path | None:
    """The data folder that a stray lies in."""
    folder = source.parent.parent
    return folder if parse_stray_name(source.name) and (folder / IDENTITY).exists() else None


def choose_adoptions(disk: Disk, folder: DataFolder, sources: list[Path], rename_to: str | None) -> list[Adoption]:
    """Return one adoption for each partition, of its longest replica. Raises `FolderRefused`."""
    if folder.identity is None:
        raise FolderRefused(f"the data folder {folder.path} is empty: run `odradek serve` on it once")
    brokers = [folder.broker_path(broker_id) for broker_id in folder.identity.broker_ids]
    held = {path: _partitions_in(path) for path in brokers}
    chosen: dict[tuple[str, int], Adoption] = {}
    origins: dict[str, tuple[tuple[str, bytes | None], Path]] = {}
    for source in sorted(sources, key=_length):
        key = parse_stray_name(source.name) or parse_name(source.name)
        if key is None or not any(source.glob("*.log")):
            raise FolderRefused(f"{source} is not a partition's folder, such as orders-0 or orders-0.1-stray")
        topic, index = key[0] if rename_to is None else rename_to, key[1]
        if problem := name_problem(topic) or (topic == METADATA_TOPIC and "it is Kafka's own metadata"):
            raise FolderRefused(f"{source} cannot become a topic: {problem}")
        origin = (key[0], read_topic_id(disk, str(source)))
        if (first := origins.setdefault(topic, (origin, source)))[0] != origin:
            raise FolderRefused(f"{first[1]} and {source} are of different topics: adopt each by itself, with --as")
        for present in (each[topic, index] for each in held.values() if (topic, index) in each):
            if _length(present)[1]:
                raise FolderRefused(f"{present} holds records of its own: give {source.name} another topic with --as")
        chosen[topic, index] = Adoption(source, topic, index, source.parent if source.parent in held else brokers[0])
    _refuse_shorter_replicas(disk, [each.source for each in chosen.values() if each.is_a_move], brokers)
    return [chosen[key] for key in sorted(chosen)]


def _refuse_shorter_replicas(disk: Disk, strays: list[Path], brokers: list[Path]) -> None:
    """Refuse a stray that another broker has more of. A broker's warning names only its own, in sync or not."""
    wanted = {(parse_stray_name(stray.name), read_topic_id(disk, str(stray))): stray for stray in strays}
    for other in (path for broker_path in brokers for path in broker_path.glob("*-stray") if path.is_dir()):
        stray = wanted.get((parse_stray_name(other.name), read_topic_id(disk, str(other))))
        if stray and stray.parent != other.parent and _length(other) > _length(stray):
            raise FolderRefused(f"{other} is a longer replica than {stray}: adopt that one, or move it away first")


def carry_out(disk: Disk, adoptions: list[Adoption]) -> Iterator[Adoption]:
    """Move or copy the folders, and yield each adoption as it is done. Raises OSError."""
    for broker_path in dict.fromkeys(adoption.broker_path for adoption in adoptions):
        disk.make_folder(broker_path)
        held, names = _partitions_in(broker_path), DirectoryNames()
        for path in held.values():
            names.take(path.name)
        for adoption in (each for each in adoptions if each.broker_path == broker_path):
            key = adoption.topic, adoption.partition
            target = held.get(key) or broker_path / names.choose(*key)
            arriving = adoption.source if adoption.is_a_move else _copied(disk, adoption.source, broker_path)
            disk.write(arriving / ADOPT, b"")
            disk.sync([*arriving.iterdir(), arriving])
            if key in held:
                disk.rename(target, free_stray_path(disk, str(broker_path), *key))
            disk.rename(arriving, target)
            disk.sync([broker_path])
            names.take(target.name)
            yield adoption


def _copied(disk: Disk, source: Path, broker_path: Path) -> Path:
    draft = broker_path / "adopting.tmp"  # a start removes one that was left half done
    disk.remove(draft)
    disk.make_folder(draft)
    for file in filter(Path.is_file, source.iterdir()):
        shutil.copyfile(file, draft / file.name)
    return draft


def _partitions_in(broker_path: Path) -> dict[tuple[str, int], Path]:
    return {key: path for path in broker_path.glob("*") if (key := parse_name(path.name)) and path.is_dir()}


def _length(partition: Path) -> tuple[str, int]:
    """The name and size of its last segment that holds anything, by which replicas of one log can be ordered."""
    return max(((log.name, size) for log in partition.glob("*.log") if (size := log.stat().st_size)), default=("", 0))

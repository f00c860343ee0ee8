"""Every sample of a run, as JSON. Sections are saved one by one, so that one can be measured again alone."""

from pathlib import Path

import msgspec

from benchmarks.figures import Figure

PUBLISHED = Path(__file__).parent / "results.json"


class Section(msgspec.Struct):
    machine: str
    seconds: int
    runs: int
    disturbed_runs: int
    """Those that began although the machine had not gone quiet."""
    figures: list[Figure]


def load(path: Path) -> dict[str, Section]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Section]) if path.exists() else {}


def save(path: Path, name: str, section: Section) -> None:
    sections = load(path) | {name: section}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(sections), indent=1) + b"\n")

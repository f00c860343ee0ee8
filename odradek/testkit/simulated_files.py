"""The files and folders of the simulated disk, and what power loss does to each."""

from random import Random

_SECTOR_BYTES = 64  # far smaller than a real one, so that tiny logs tear in many places


class SimulatedFile:
    def __init__(self) -> None:
        self.data = bytearray()
        self.handles = 0
        self._synced = b""
        self._changes: list[tuple[int, bytes | None]] = []  # since the last sync: a write, or with None a truncation

    def change(self, position: int, data: bytes | None) -> None:
        self._changes.append((position, data))
        _apply(self.data, position, data)

    def sync(self) -> None:
        if self._changes:
            self._synced, self._changes = bytes(self.data), []

    def flip_bit(self, bit: int) -> None:
        """In a part that is synced, the flip survives power loss."""
        position, mask = bit // 8, 1 << bit % 8
        self.data[position] ^= mask
        flipped = bytes(self.data[position : position + 1])
        if self._changes:
            self._changes.append((position, flipped))
        if position < len(self._synced):
            self._synced = (
                self._synced[:position] + bytes([self._synced[position] ^ mask]) + self._synced[position + 1 :]
            )

    def lose_power(self, random: Random) -> None:
        """Some first part of the changes survives. The last may be torn, and any may have holes."""
        if not self._changes:
            return
        self.data = bytearray(self._synced)
        count = random.choice([0, len(self._changes), random.randint(0, len(self._changes))])
        hole_chance = random.choice([0, 0, 0.05, 0.5])
        for number, (position, data) in enumerate(self._changes[:count], start=1):
            if data is not None:
                if number == count and random.random() < 0.5:
                    data = data[: random.randint(0, len(data))]
                if data and random.random() < hole_chance:
                    at = random.randrange(len(data))
                    size = min(_SECTOR_BYTES, len(data) - at)
                    data = data[:at] + random.choice([bytes(size), random.randbytes(size)]) + data[at + size :]
            _apply(self.data, position, data)
        self._synced, self._changes = bytes(self.data), []


def _apply(content: bytearray, position: int, data: bytes | None) -> None:
    if position > len(content):
        content.extend(bytes(position - len(content)))
    if data is None:
        del content[position:]
    else:
        content[position : position + len(data)] = data


class SimulatedFolder:
    """Changes to names reach the disk in the order they were made, as on a journalling file system."""

    def __init__(self) -> None:
        self.children: dict[str, Child] = {}  # by the name as the disk compares it
        self._synced: dict[str, Child] = {}
        self._changes: list[dict[str, Child | None]] = []

    def change(self, names: dict[str, "Child | None"]) -> None:
        """Add and remove names in one atomic step."""
        self._changes.append(names)
        _rename(self.children, names)

    def sync(self) -> None:
        if self._changes:
            self._synced, self._changes = dict(self.children), []

    def lose_power(self, random: Random) -> None:
        if self._changes:
            self.children = dict(self._synced)
            for names in self._changes[: random.randint(0, len(self._changes))]:
                _rename(self.children, names)
            self.sync()
        for key in sorted(self.children):
            self.children[key][1].lose_power(random)

    def files(self) -> list[SimulatedFile]:
        """Those in its sub-folders too."""
        return [file for _, node in self.children.values() for file in files_of(node)]


Node = SimulatedFile | SimulatedFolder
Child = tuple[str, Node]


def files_of(node: Node) -> list[SimulatedFile]:
    return [node] if isinstance(node, SimulatedFile) else node.files()


def _rename(children: dict[str, Child], names: dict[str, Child | None]) -> None:
    for key, child in names.items():
        if child is None:
            children.pop(key, None)
        else:
            children[key] = child

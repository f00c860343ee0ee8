"""What the servers of tests and benchmarks share: a folder, and a life that lasts for a `with` block."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self


class LocalServer(ABC):
    def __init__(self, folder: Path | None, name: str) -> None:
        """Without a folder it gets a temporary one, which goes when the block ends."""
        self.folder = (folder or Path(tempfile.mkdtemp(prefix=f"{name}-"))).resolve()
        self._is_temporary = folder is None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        if self._is_temporary:
            shutil.rmtree(self.folder, ignore_errors=True)

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def kill(self) -> None: ...

"""What the tests fetch or build is kept in the user's cache folder, outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


class ToolchainError(Exception):
    """A program that the tests need is missing, or a download or a build failed."""


def cache_folder() -> Path:
    if chosen := os.environ.get("XDG_CACHE_HOME"):
        return Path(chosen, "odradek")
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "odradek", "cache")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "odradek"
    return Path.home() / ".cache" / "odradek"


def cached(name: str, inputs: Iterable[str | Path], fill: Callable[[Path], object]) -> Path:
    """The folder that `fill` makes from these inputs (texts and files), made again only when one of them changes."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else item.encode())
    folder = cache_folder() / f"{name}-{digest.hexdigest()[:12]}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The rename means that neither an interrupted run nor a parallel one can leave half a folder.
    draft = Path(tempfile.mkdtemp(prefix=f"{name}-", suffix=".partial", dir=folder.parent))
    try:
        fill(draft)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder


def executable(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise ToolchainError(f"{name} is not on PATH. Install it, or leave out the tests marked toolchain.")
    return found


def build(command: Sequence[str | Path], cwd: Path) -> None:
    """Run a download or a compiler, quietly unless it fails."""
    words = [executable(str(command[0])), *map(str, command[1:])]
    done = subprocess.run(words, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900)
    if done.returncode != 0:
        raise ToolchainError(f"{command[0]} failed with status {done.returncode}:\n{done.stdout[-4000:]}")

"""Files that can be computed again, and are whenever they are missing or damaged."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from cimnli.jobs.files import sha256, write


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cimnli"
    return Path(os.environ.get("CIMNLI_CACHE") or default)


def ensure_cached(path: Path, store: Callable[[], None]) -> None:
    """Calls `store` to write the file, unless it is there with the checksum that it had when it was written."""
    checksum = path.with_suffix(".sha256")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (path.is_file() and checksum.is_file() and checksum.read_bytes() == sha256(path).encode()):
            store()
            write(checksum, sha256(path))

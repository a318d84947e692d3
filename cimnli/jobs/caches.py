"""Files that can be computed again, and are whenever they are missing or damaged."""

import os
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from cimnli.jobs.files import sha256, write

_HELD: list[BaseFileLock] = []  # a lock that is collected is released


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cimnli"
    return Path(os.environ.get("CIMNLI_CACHE") or default)


@cache
def machine_slot(purpose: str) -> int:
    """The lowest number that no living process on this machine holds. This one keeps it until it ends."""
    folder = cache_folder() / "slots"
    folder.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        lock = FileLock(folder / f"{platform.node()}-{purpose}-{number}.lock", timeout=0)
        with suppress(Timeout):
            lock.acquire()
            _HELD.append(lock)
            return number
        number += 1


def ensure_cached(path: Path, store: Callable[[], None]) -> None:
    """Calls `store` to write the file, unless it is there with the checksum that it had when it was written."""
    checksum = path.with_suffix(".sha256")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (path.is_file() and checksum.is_file() and checksum.read_bytes() == sha256(path).encode()):
            store()
            write(checksum, sha256(path))

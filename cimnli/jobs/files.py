"""Files that appear whole or not at all, and folders that one run holds at a time."""

import errno
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from cimnli.errors import CimnliError

_LOCK = ".lock"
_PARTIAL = ".partial"
_HASHED_BYTES = 2**28
_LEFT_BY_DESKTOPS = {".DS_Store", "Thumbs.db", "desktop.ini"}


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Where to write a file that takes `path`'s place only when the block ends without an error."""
    partial = path.with_name(f".{path.name}{_PARTIAL}")  # the next try overwrites what a kill leaves
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CimnliError(f"The disk is full at {path}. Free some space and run again to continue.") from error
        raise
    finally:
        if partial.exists():
            partial.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """The same, as an open file."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        yield file


def write(path: Path, content: bytes | str) -> None:
    with atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def read_object(path: Path) -> dict[str, Any]:
    """A JSON object that cimnli wrote."""
    try:
        return dict(json.loads(path.read_bytes()).items())
    except (ValueError, AttributeError):
        raise CimnliError(f"{path} is empty or damaged. Restore it, or start again in another folder.") from None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> str:
    """Changes with a file, or with any in a folder. A large file is known by its size and time, for speed."""
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if file.is_file()]
        return digest({file.relative_to(path).as_posix(): stamp(file) for file in files})
    status = path.stat()
    return sha256(path) if status.st_size <= _HASHED_BYTES else f"{status.st_size} {status.st_mtime_ns}"


def free_place(folder: Path) -> Path:
    """The first numbered subfolder that doesn't exist yet."""
    places = (folder / str(number) for number in count(1))
    return next(place for place in places if not place.exists())


def digest(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


@contextmanager
def claim(folder: Path, marker: str) -> Iterator[None]:
    """Holds a folder that is new, empty, or ours, which its `marker` file shows. Any other is left untouched."""
    if folder.exists() and not (folder / marker).exists():
        if not folder.is_dir():
            raise CimnliError(f"{folder} is a file, not a folder. Choose another --out.")
        for path in folder.iterdir():
            if path.name not in (_LOCK, f".{marker}{_PARTIAL}", *_LEFT_BY_DESKTOPS):
                raise CimnliError(f"{folder} holds other files, such as {path.name}. Choose a new or empty --out.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0)  # the system releases it when its holder dies
    try:
        lock.acquire()
    except Timeout:
        raise CimnliError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()

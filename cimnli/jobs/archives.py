"""A folder or a zip of someone's files, read alike. Nothing is ever unpacked onto the disk."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, is_zipfile

from cimnli.errors import CimnliError

MAX_FILES = 100_000
MAX_FILE_BYTES = 256 * 10**6
MAX_UNPACKED_BYTES = 100 * 10**9
MAX_COMPRESSION = 100  # of a whole zip that unpacks to over a gigabyte. Images hardly compress.


class Archive:
    """`names` are relative, with forward slashes. What desktops and notebooks hide among files is left out."""

    def __init__(self, path: Path, zipped: ZipFile | None, skip: str) -> None:
        self.path = path
        self._zipped = zipped
        self._skip = skip
        sizes = dict(islice(self._sizes(), MAX_FILES + 1))
        if len(sizes) > MAX_FILES:
            raise CimnliError(f"{path} holds more than {MAX_FILES:,} files. Give one with the outputs alone.")
        self._size_of = {name: size for name, size in sizes.items() if not any(map(_hidden, PurePosixPath(name).parts))}
        self.names = sorted(self._size_of)
        total = sum(sizes.values())
        if zipped and total > min(MAX_UNPACKED_BYTES, max(10**9, MAX_COMPRESSION * path.stat().st_size)):
            raise CimnliError(
                f"{path} unpacks to {total / 10**9:,.0f} GB. A zip may hold up to {MAX_UNPACKED_BYTES // 10**9} GB, "
                f"compressed by no more than {MAX_COMPRESSION} times. Give a folder instead."
            )

    def read(self, name: str) -> bytes:
        if self._size_of[name] > MAX_FILE_BYTES:
            raise CimnliError(f"{self.path / name} is over {MAX_FILE_BYTES // 10**6} MB. Save it smaller.")
        if not self._zipped:
            return (self.path / name).read_bytes()
        try:
            with self._zipped.open(name) as file:
                return file.read(self._size_of[name] + 1)
        except (BadZipFile, RuntimeError, EOFError, zlib.error) as error:
            raise CimnliError(f"Could not read {name} in {self.path} ({error}). Make the zip again.") from None

    def _sizes(self) -> Iterator[tuple[str, int]]:
        if self._zipped:
            members = [member for member in self._zipped.infolist() if not member.is_dir()]
            if len({member.filename for member in members}) < len(members):
                raise CimnliError(f"{self.path} holds two files of the same name. Make the zip again.")
            yield from ((member.filename, member.file_size) for member in members)
            return
        for root, folders, files in os.walk(self.path):
            folders[:] = [
                folder for folder in folders if not (_hidden(folder) or Path(root, folder, self._skip).exists())
            ]
            paths = (Path(root, file) for file in files)
            yield from ((p.relative_to(self.path).as_posix(), p.stat().st_size) for p in paths if p.is_file())


@contextmanager
def open_archive(path: Path, skip: str) -> Iterator[Archive]:
    """A subfolder that holds a file named `skip` is left out."""
    if path.is_dir():
        yield Archive(path, None, skip)
        return
    try:
        if not (path.is_file() and is_zipfile(path)):
            raise BadZipFile
        zipped = ZipFile(path)
    except BadZipFile:
        raise CimnliError(f"{path} is not a folder or a whole zip. Give the one that holds the images.") from None
    with zipped:
        yield Archive(path, zipped, skip)


def _hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")

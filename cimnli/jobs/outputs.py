"""One rule for every command: it replaces only what it wrote, and never writes into one of its inputs.

A folder's ledger lists the hash of each file that a command left there. A file with another hash is the user's.
"""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from cimnli.errors import CimnliError
from cimnli.jobs.caches import cache_folder
from cimnli.jobs.files import digest, free_place, write

log = logging.getLogger(__name__)


def require_apart(out: Path, inputs: Iterable[Path | None]) -> None:
    for given in inputs:
        if given and given.exists() and out.exists() and out.samefile(given):
            raise CimnliError(f"{out} is one of the command's own inputs. Choose another --out.")


class OutputFolder:
    """Where `command` writes several files.

    Release 1 kept no ledger. If `released` says that it wrote here, a file is moved aside rather than refused.
    """

    def __init__(self, folder: Path, command: str, *, released: bool = False) -> None:
        if folder.exists() and not folder.is_dir():
            raise CimnliError(f"{folder} is a file, not a folder. Choose another --out.")
        self._folder = folder
        self._command = command
        self._ledger = folder / f".cimnli-{command}.json"
        self._unlisted = released and not self._ledger.exists()
        try:
            self._written: dict[str, list[str]] = dict(json.loads(self._ledger.read_bytes()))
        except (OSError, ValueError, TypeError):
            self._written = {}

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            if self._users(name) and not self._unlisted:
                raise CimnliError(
                    f"{self._folder} has a {name} of its own, which `cimnli {self._command}` did not write or which "
                    "was changed since. Move it away, or choose another folder."
                )

    def replace(self, files: Mapping[str, bytes | str | None]) -> None:
        """None stands for a file that is not made this time, so that an earlier one must go."""
        contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
        hashes = {name: _hash(content) for name, content in contents.items() if content is not None}
        self.require_free(name for name in hashes if self._found(name) != hashes[name])
        if older := [
            name for name in files if self._unlisted and self._users(name) and self._found(name) != hashes.get(name)
        ]:
            place = free_place(self._folder / "superseded")
            place.mkdir(parents=True)
            for name in older:
                (self._folder / name).rename(place / name)
            log.warning("%d files from an earlier cimnli, such as %s, are now in %s.", len(older), older[0], place)

        # Both hashes at first, so that after a kill either content is known to be ours.
        self._list(self._written | {name: [*self._written.get(name, ()), new] for name, new in hashes.items()})
        for name, content in contents.items():
            if content is not None:
                write(self._folder / name, content)
            elif not self._users(name):
                (self._folder / name).unlink(missing_ok=True)
        self._list({name: [new] for name, new in hashes.items()})

    def _found(self, name: str) -> str | None:
        path = self._folder / name
        return _hash(path.read_bytes()) if path.is_file() else "a folder" if path.exists() else None

    def _users(self, name: str) -> bool:
        return self._found(name) not in (None, *self._written.get(name, ()))

    def _list(self, written: Mapping[str, list[str]]) -> None:
        write(self._ledger, json.dumps(written, indent=0, sort_keys=True) + "\n")


def write_new(path: Path, content: bytes) -> None:
    """For a file whose content never changes, so that any other is the user's: an output saved over its input, say."""
    if not path.exists():
        write(path, content)
    elif path.read_bytes() != content:
        raise CimnliError(f"{path} was changed since it was written. Move it away, or choose another --out.")


def require_replaceable(path: Path) -> None:
    """For a single file. Its entry lies in the cache, so that no ledger is left among the user's own files."""
    if path.is_dir() or (path.exists() and path.stat().st_size and not _entry(path, path.read_bytes()).exists()):
        raise CimnliError(f"{path} exists, and is not as cimnli wrote it. Move it away, or choose another file.")


def replace_file(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        require_replaceable(path)
    write(_entry(path, content), b"")
    write(path, content)


def _entry(path: Path, content: bytes) -> Path:
    return cache_folder() / "written" / digest([path.resolve(), _hash(content)])[:32]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]  # git may change line endings

"""The frozen benchmarks that ship in the package. Their bytes never change under a name."""

from pathlib import Path

from cimnli.datasets.storage import DEFAULT_FOLDER
from cimnli.datasets.storage.manifest import MANIFEST
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError, unknown_name

FOLDER = Path(__file__).parents[1] / "benchmarks"
# The SHA-256 of each one's checksum file, which covers every record and image.
CHECKSUMS = {"cim-bench-1": "94dce930a82be796ba89947e07d58a46de71fcc4339cfaaba36c0e4051858767"}


def open_benchmark(name: str) -> Split:
    name = name.strip().lower()
    if name not in CHECKSUMS:
        raise unknown_name("benchmark", name, CHECKSUMS)
    split = Split(FOLDER / name, name) if (FOLDER / name / MANIFEST).is_file() else None
    if not split or split.contents.checksums != CHECKSUMS[name]:
        raise CimnliError(f"The files of {name} are not the published ones. Install cimnli again.")
    return split


def chosen_data(data: str | Path | None, benchmark: str | None) -> Path:
    """The folder that a command's two ways of naming one amount to."""
    if benchmark is None:
        return DEFAULT_FOLDER if data is None else Path(data)
    if data is not None:
        raise CimnliError("A benchmark brings its own data. Give either a dataset or --benchmark.")
    return open_benchmark(benchmark).root


def chosen_split(data: str | Path | None, split: str | None, benchmark: str | None) -> Split:
    root = chosen_data(data, benchmark)
    if benchmark is None:
        return Split(root, (split or "test").lower())
    if split not in (None, "test", root.name):
        raise CimnliError(f"{root.name} is one test, and has no split {split}. Drop --split.")
    return Split(root, root.name)

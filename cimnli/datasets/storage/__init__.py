"""A dataset on disk: its manifest, splits and images, CLEVR's own files, and exports."""

from pathlib import Path

DEFAULT_FOLDER = Path("data/cim-nli")  # here, so that `--help` can name it without importing anything

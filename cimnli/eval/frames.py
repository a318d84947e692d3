"""Each output in its source's frame, which is what every metric of images is given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from tqdm.auto import tqdm

from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.datasets.storage.images import SUFFIX_OF, open_image, png, read_image
from cimnli.datasets.storage.split import Split
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Predictions
from cimnli.eval.runs import ALIGNED, ArrivalRecord
from cimnli.jobs.files import digest, sha256, write
from cimnli.jobs.pools import map_in_threads
from cimnli.judge.alignment import RULE, Alignment
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.sources import Aligned, Sources
from cimnli.judge.tone import Tone

_GREY = (128, 128, 128)
_SIZES_LISTED = 20
_FORMAT_OF = {suffix: name for name, suffix in SUFFIX_OF.items()}


@dataclass(frozen=True)
class Arrival:
    """How one output came, and what it took to align it."""

    format: str
    palette: bool  # whether it was saved with at most 256 colours
    size: tuple[int, int]
    alignment: Alignment
    tone: Tone | None  # None past the limits of alignment
    sha256: str


class Frames:
    """Aligns the examples' predictions, and keeps the frames in the run's folder."""

    def __init__(self, run: Path, split: Split, examples: Sequence[Example]) -> None:
        self._folder = run / ALIGNED
        self._size = split.manifest.settings.size
        self._predictions = Predictions(run)
        self._sources = Sources(split)
        found = tqdm(map_in_threads(self._align, examples), "aligning", len(examples), unit="image", delay=1)
        results = dict(zip((example.key for example in examples), found, strict=True))
        self.arrivals = {key: result for key, result in results.items() if isinstance(result, Arrival)}
        faults = {key: result for key, result in results.items() if isinstance(result, Fault)}
        # An impossible instruction that the model refused has no image, and is no failure.
        self.declined = {
            e.key: e.instruction.source
            for e in examples
            if e.instruction.kind == IMPOSSIBLE and e.key in faults and faults[e.key].kind == FaultKind.REFUSED
        }
        self.failures = {key: fault for key, fault in faults.items() if key not in self.declined}

    def image(self, key: str) -> Image.Image:
        """Plain grey where there is no output, and the source where one was rightly declined."""
        if key in self.declined:
            return self._sources[self.declined[key]].original
        return read_image(self._path(key)) if key in self.arrivals else Image.new("RGB", self._size, _GREY)

    def aligned(self, key: str) -> Aligned:
        return Aligned(self.arrivals[key].alignment, self.image(key))

    def record(self) -> ArrivalRecord:
        formats = Counter(arrival.format for arrival in self.arrivals.values())
        sizes = Counter("{}x{}".format(*arrival.size) for arrival in self.arrivals.values())
        contents = {key: arrival.sha256 for key, arrival in self.arrivals.items()} | {
            key: fault.sentence for key, fault in self.failures.items()
        }
        contents |= dict.fromkeys(self.declined, "declined")
        return ArrivalRecord(
            formats=formats, sizes=dict(sizes.most_common(_SIZES_LISTED)), alignment=RULE, sha256=digest(contents)
        )

    def _align(self, example: Example) -> Arrival | Fault:
        source = self._sources[example.instruction.source]
        output = self._predictions.output(example.key, source.original)
        if isinstance(output, Fault):
            self._path(example.key).unlink(missing_ok=True)
            return output
        aligned = source.align(output)
        write(self._path(example.key), png(aligned.frame))
        tone = None if aligned.alignment.fault else source.fit_tone(aligned).tone
        path = self._predictions.image_path(example.key)
        assert path
        with open_image(path) as saved:
            palette = saved.mode == "P"
        return Arrival(_FORMAT_OF[path.suffix], palette, output.size, aligned.alignment, tone, sha256(path))

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.png"

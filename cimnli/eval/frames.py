"""Each output in its source's frame, which is what every metric of images is given."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from pydantic import BaseModel, ValidationError
from tqdm.auto import tqdm

from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.datasets.storage.images import SUFFIX_OF, open_image, png, read_image
from cimnli.datasets.storage.split import Split
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Predictions
from cimnli.eval.runs import ALIGNED, ArrivalRecord, aligned_suffix
from cimnli.jobs.files import digest, sha256, write
from cimnli.judge.alignment import RULE, Alignment
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.sources import Aligned, Sources
from cimnli.judge.tone import ToneCorrection
from cimnli.judge.verdict import VERSION
from cimnli.learning.threads import map_sharing_cores

_GREY = (128, 128, 128)
_SIZES_LISTED = 20
_KEPT_SMALL = 1200  # frames at the judged size, which spare the judge decoding a megapixel again
_FORMAT_OF = {suffix: name for name, suffix in SUFFIX_OF.items()}
_RECORD = "arrivals.json"


@dataclass(frozen=True)
class Arrival:
    """How one output came, and what it took to align it."""

    format: str
    palette: bool  # whether it was saved with at most 256 colours
    size: tuple[int, int]
    alignment: Alignment
    correction: ToneCorrection | None  # None past the limits of alignment
    sha256: str
    frame_sha256: str  # of its file in the run's folder


class _Arrivals(BaseModel):
    """As they are stored. An output is aligned again only if its file or its frame's has changed."""

    made_with: tuple[int, str]  # the judge's version, and the dataset's checksums
    by_key: dict[str, Arrival]


class Frames:
    """Aligns the examples' predictions, and keeps the frames in the run's folder."""

    def __init__(self, run: Path, split: Split, examples: Sequence[Example]) -> None:
        self._folder = run / ALIGNED
        self._size = split.manifest.settings.size
        self._suffix = aligned_suffix(self._size)
        self._predictions = Predictions(run)
        self.sources = Sources(split)
        self._source_of = {example.key: example.instruction.source for example in examples}
        self._small: dict[str, Image.Image] = {}
        self._made_with = VERSION, split.contents.checksums
        self._earlier = self._stored()

        found = map_sharing_cores(self._arrival, list(self._source_of))
        found = tqdm(found, "aligning", len(examples), unit="image", delay=1)
        results = dict(zip(self._source_of, found, strict=True))
        self.arrivals = {key: result for key, result in results.items() if isinstance(result, Arrival)}
        write(self._folder / _RECORD, _Arrivals(made_with=self._made_with, by_key=self.arrivals).model_dump_json())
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
            return self.sources.original(self.declined[key])
        if key not in self.arrivals:
            return Image.new("RGB", self._size, _GREY)
        if self._suffix == ".png":
            return read_image(self._path(key))
        source = self.sources.original(self._source_of[key])  # the stored frame is only to look at
        output = self._predictions.output(key, source)
        assert not isinstance(output, Fault)
        return self.arrivals[key].alignment.frame(output, source)

    def for_the_judge(self, key: str) -> Aligned:
        arrival = self.arrivals[key]
        frame = self._small.pop(key) if key in self._small else self.image(key)
        return Aligned(arrival.alignment, frame, arrival.correction)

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

    def _stored(self) -> dict[str, Arrival]:
        with suppress(OSError, ValidationError):
            stored = _Arrivals.model_validate_json((self._folder / _RECORD).read_bytes())
            return stored.by_key if stored.made_with == self._made_with else {}
        return {}

    def _arrival(self, key: str) -> Arrival | Fault:
        earlier, output, frame = self._earlier.get(key), self._predictions.image_path(key), self._path(key)
        if (
            earlier
            and output
            and frame.exists()
            and (earlier.sha256, earlier.frame_sha256) == (sha256(output), sha256(frame))
        ):
            return earlier
        return self._align(key)

    def _align(self, key: str) -> Arrival | Fault:
        scene_id = self._source_of[key]
        original = self.sources.original(scene_id)
        output = self._predictions.output(key, original)
        if isinstance(output, Fault):
            self._path(key).unlink(missing_ok=True)
            return output
        alignment = self.sources.align(scene_id, output)
        frame = alignment.frame(output, original)
        self._save(key, frame)
        aligned = self.sources[scene_id].aligned(alignment, frame)
        if self._suffix != ".png" and len(self._small) < _KEPT_SMALL:
            self._small[key] = aligned.frame
        path = self._predictions.image_path(key)
        assert path
        with open_image(path) as saved:
            palette = saved.mode == "P"
        hashes = sha256(path), sha256(self._path(key))
        return Arrival(_FORMAT_OF[path.suffix], palette, output.size, alignment, aligned.correction, *hashes)

    def _save(self, key: str, frame: Image.Image) -> None:
        """Not atomically, which is slow: its hash is kept. Encoding into a file lets other threads run."""
        self._folder.mkdir(exist_ok=True)
        if self._suffix == ".png":
            self._path(key).write_bytes(png(frame))
        else:
            frame.save(self._path(key), quality=95, subsampling=0)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}{self._suffix}"

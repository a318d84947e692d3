"""`--from-clevr`: which of a file's scenes can be used. Any other is left out with a notice."""

import hashlib
import logging
from collections import Counter
from pathlib import Path

from PIL import Image
from tqdm.auto import tqdm

from cimnli.datasets.domain import Domain
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.clevr import ClevrScene, UnusableScene, read_scenes
from cimnli.datasets.storage.images import read_image
from cimnli.errors import CimnliError
from cimnli.generation.official import import_family, stated_turn
from cimnli.generation.request import MIN_OBJECTS
from cimnli.generation.streams import Streams

SPLIT = "test"
_NOTICES = 20  # of each sort, which are spelled out

log = logging.getLogger(__name__)


class Imported:
    """Scenes are tried only as far as they are wanted, and before anything is rendered."""

    def __init__(self, path: Path, images: Path | None) -> None:
        self.path = path
        self.images = images
        self.scenes: list[ClevrScene] = []  # those that `take` has found usable
        self._left_out: list[str] = []
        self._departures: set[str] = set()  # from taking the candidates as they are, so that `sha256` tells
        self.candidates = [scene for scene in read_scenes(path, self._leave_out) if self._nameable(scene)]
        if not self.candidates:
            raise self._too_few(1)

    @property
    def sha256(self) -> str:
        """Of all that decides which scene gets which index."""
        content = [scene.model_dump_json(exclude={"directions"}) for scene in self.candidates]
        content += [str(scene.directions) for scene in self.candidates if scene.has_own_directions]
        return hashlib.sha256("".join([*content, *sorted(self._departures)]).encode()).hexdigest()

    def take(self, domain: Domain, seed: int, size: Size, count: int | None) -> None:
        """The first so many usable ones, or all."""
        redirected = []
        seen: dict[frozenset[object], str] = {}
        for scene in tqdm(self.candidates, "fitting cameras", count, unit="scene", delay=2):
            places = frozenset((thing.position, *thing.attributes.values()) for thing in scene.objects)
            try:
                if places in seen:
                    self._departures.add("twice the same")
                    raise UnusableScene(f"it is the same scene as {seen[places]}")
                family = import_family(domain, Streams(seed, SPLIT, len(self.scenes)), scene, size)
                if self.images:
                    self.image(scene, size)
            except UnusableScene as reason:
                self._leave_out(scene.image_filename, str(reason))
                continue
            seen[places] = scene.image_filename
            self.scenes.append(scene)
            if family.scenes[0].turn and not scene.has_own_directions:
                self._departures.add("turned")
            if scene.directions and stated_turn(scene, family.scenes[0].camera) is None:
                redirected.append(f"The directions of {scene.image_filename} contradict its picture.")
            if len(self.scenes) == count:
                break
        if len(self.scenes) < (count or 1):
            raise self._too_few(count or 1)
        _notify([f"Left out {reason}." for reason in self._left_out], "were left out")
        _notify([f"{line} Its camera's are used instead." for line in redirected], "got their camera's directions")

    def image(self, scene: ClevrScene, size: Size) -> Image.Image:
        assert self.images
        path = self.images / Path(scene.image_filename).name
        try:
            image = read_image(path)
            if image.size != size:
                raise CimnliError(f"{path} is {image.width}x{image.height}, but --size is {size[0]}x{size[1]}")
        except CimnliError as error:
            self._departures.add(path.name)
            raise UnusableScene(
                str(error).rstrip(".") if path.exists() else f"{self.images} has no such image"
            ) from None
        return image

    def _nameable(self, scene: ClevrScene) -> bool:
        """Every instruction starts from an object that has a name of its own."""
        if len(scene.objects) < MIN_OBJECTS:
            self._leave_out(scene.image_filename, f"it has {len(scene.objects)} objects, not at least {MIN_OBJECTS}")
        elif 1 not in Counter(tuple(thing.attributes.values()) for thing in scene.objects).values():
            self._leave_out(scene.image_filename, "each of its objects has a twin, so none can be named")
        else:
            return True
        return False

    def _leave_out(self, name: str, reason: str) -> None:
        self._left_out.append(f"{name}: {reason}")

    def _too_few(self, count: int) -> CimnliError:
        first = f" The first that was left out is {self._left_out[0]}." if self._left_out else ""
        if not self.scenes:
            return CimnliError(f"No scene of {self.path} can be used.{first}")
        return CimnliError(f"{self.path} has {len(self.scenes)} usable scenes, not {count}. Lower --scenes.{first}")


def _notify(lines: list[str], what: str) -> None:
    for line in lines[:_NOTICES]:
        log.warning("%s", line)
    if len(lines) > _NOTICES:
        log.warning("In all, %d scenes %s.", len(lines), what)

"""`cimnli.Judge`: align, read, compare."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts, right_outcome
from cimnli.datasets.records import Instruction
from cimnli.datasets.storage.benchmarks import chosen_split
from cimnli.datasets.storage.images import as_image
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.generation import rig
from cimnli.jobs.allocator import keep_freed_memory
from cimnli.judge import artifacts, inspector
from cimnli.judge.comparison import compare
from cimnli.judge.edits import check_demands
from cimnli.judge.inspector import Sighting
from cimnli.judge.pairing import Pairing
from cimnli.judge.reading import Reading
from cimnli.judge.sources import Aligned, Source, Sources
from cimnli.judge.verdict import Verdict
from cimnli.judge.views import View, view_of
from cimnli.learning.device import choose_device
from cimnli.learning.threads import map_sharing_cores

Rewards = tuple[list[float], dict[str, Any]]  # trainers expect a dict of details beside the scores


class Judge:
    """Says whether outputs are the edits that a split's instructions ask for. See docs/reference/judge.md."""

    def __init__(
        self,
        data: str | Path | Split | Sources | None = None,
        split: str | None = None,
        *,
        benchmark: str | None = None,
        device: str | torch.device | None = None,
        weights: str | Path | None = None,
    ) -> None:
        """`weights` is a folder of networks that `cimnli train` wrote, to use in place of the shipped ones."""
        keep_freed_memory()
        if not isinstance(data, Sources):
            data = Sources(data if isinstance(data, Split) else chosen_split(data, split, benchmark))
        self.sources = data
        self.split = data.split
        view = view_of(self.split)
        self.split.require_images(targets=False)
        _require_true_directions(self.split)
        where = choose_device(None if device is None else str(device))
        inspector_file, artifacts_file = _weights_files(weights, view, self.split.domain)
        self.inspector = inspector.Inspector(self.split.domain, inspector_file, where, view)
        self.artifact_detector = artifacts.ArtifactDetector(artifacts_file, where, view)
        self.split.domain.require(self.artifact_detector.card["domain"], "The artifact detector")
        self._instructions = {instruction.id: instruction for instruction in self.split.instructions}
        self._in_sources: dict[str, list[Sighting]] = {}

    @property
    def weights_sha256(self) -> list[str]:
        return [network.card["weights_sha256"] for network in (self.inspector, self.artifact_detector)]

    def __call__(self, ids: Sequence[str], images: Any) -> list[Verdict]:
        """A verdict for each instruction's id and its output, which may have any size.

        `images` are PIL images or arrays, or one tensor [N, 3, H, W] from 0 to 1.
        """
        if isinstance(ids, str) or not hasattr(images, "__len__"):
            raise CimnliError("The judge takes a list of ids and a list of images, as in: judge([id], [image])")
        if len(ids) != len(images):
            raise CimnliError(f"There are {len(ids)} ids for {len(images)} images. Give one id for each image.")
        instructions = [self.instruction(example_id) for example_id in ids]
        return list(map_sharing_cores(lambda k: self.of_output(instructions[k], images[k]), range(len(ids))))

    def reward(self, images: Any, prompts: Any, metadata: Sequence[Mapping[str, Any]]) -> Rewards:
        """Each output's score, as Flow-GRPO and DiffusionNFT ask for it. `metadata` has each instruction's `id`."""
        if not all(isinstance(entry, Mapping) and "id" in entry for entry in metadata):
            raise CimnliError('Each example\'s metadata needs its instruction\'s id, as in {"id": "train_000012_1"}.')
        return [verdict.score for verdict in self([entry["id"] for entry in metadata], images)], {}

    def edit_reward(
        self, ref_images: Any, images: Any, prompts: Any, metadatas: Sequence[Mapping[str, Any]]
    ) -> Rewards:
        """The same, as Edit-R1 asks for it. The judge has the sources already."""
        return self.reward(images, prompts, metadatas)

    def instruction(self, example_id: str) -> Instruction:
        if example_id not in self._instructions:
            example = self.split.instructions[0].id
            raise CimnliError(f"{self.split.folder} has no instruction {example_id!r}. Its ids are like {example}.")
        return self._instructions[example_id]

    def of_output(self, instruction: Instruction, image: Any) -> Verdict:
        original = self.sources.original(instruction.source)
        output = as_image(image, under=original)
        alignment = self.sources.align(instruction.source, output)
        frame = alignment.frame(output, original)
        return self.of_aligned(instruction, self.sources[instruction.source].aligned(alignment, frame))

    def of_aligned(self, instruction: Instruction, output: Aligned) -> Verdict:
        """The networks take one output at a time. It fits a processor's cache, and a GPU waits for aligning anyway."""
        if output.alignment.fault:
            return Verdict.unjudged(output.alignment.fault, output.alignment)
        assert output.correction
        source = self.sources[instruction.source]
        image = source.corrected(output)
        [sightings] = self.inspector.read([image], [source.scene.camera])
        logits = self.artifact_detector(source, image)
        reading = Reading(image, output.alignment, output.correction.tone, sightings, self._in_source(source), logits)
        outcome = right_outcome(instruction, Facts.of(source.scene), self.split.domain)
        return compare(self.split.domain, outcome, source, reading)

    def sees_the_edit_in_its_source(self, instruction: Instruction) -> bool:
        """Whether returning the source would pass for the edit, as it does where the instruction is impossible."""
        source = self.sources[instruction.source]
        seen = self._in_source(source)
        outcome = right_outcome(instruction, Facts.of(source.scene), self.split.domain)
        demands = check_demands(self.split.domain, outcome, Pairing(source, source.image, seen, seen))
        return not any(demand.fault for demand in demands)

    def _in_source(self, source: Source) -> list[Sighting]:
        if source.scene.id not in self._in_sources:
            [self._in_sources[source.scene.id]] = self.inspector.read([source.image], [source.scene.camera])
        return self._in_sources[source.scene.id]


def _require_true_directions(split: Split) -> None:
    """Release 1 gave an imported scene CLEVR's directions, wherever its camera stood."""
    for scene in split.scenes.values():
        if not rig.shows(scene.camera, scene.turn):
            raise CimnliError(
                f"The directions of {scene.id} contradict its picture, so its instructions can't be judged. "
                "Import its scenes again, into another --out."
            )


def _weights_files(folder: str | Path | None, view: View, domain: Domain) -> list[Path]:
    names = (inspector.NAME, artifacts.NAME)
    if folder is None:
        return [view.shipped(name, domain) for name in names]
    own = [view.weights(name, domain, Path(folder)) for name in names]
    if not any(path.is_file() for path in own):
        raise CimnliError(f"{folder} has neither {own[0].name} nor {own[1].name}. Give the --out of `cimnli train`.")
    return [path if path.is_file() else view.shipped(name, domain) for path, name in zip(own, names, strict=True)]

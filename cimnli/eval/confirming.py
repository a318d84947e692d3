"""Whether a model still gives what a run has stored. It is asked for a few of those examples again."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cimnli.datasets.storage.images import read_image
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval import embeddings
from cimnli.eval.asking import Prompt, ask
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Outcome, Predictions
from cimnli.eval.runners import Runner
from cimnli.eval.runs import EMBEDDINGS, RunRecord
from cimnli.judge.faults import Fault, FaultKind

# A GPU's noise, in levels of 255. It is scattered, so it nearly cancels within a block; a changed model's doesn't.
_BLOCK = 8
_MAX_MEAN, _MAX_BLOCK_MEAN, _MAX_BLOCK = 2.0, 0.6, 5.0
_MAX_EMBEDDING_ERROR = 0.01  # of its length
_EMBEDDING_FILES = 4


class Confirmer:
    """For the run that `record` describes. The model is asked for each example at most once."""

    def __init__(self, runner: Runner, split: Split, record: RunRecord) -> None:
        self._runner = runner
        self._split = split
        self._record = record
        self._asked: dict[str, Outcome] = {}

    def agrees(self, run: Path, *, shrunk: bool = False) -> bool | None:
        """None if the run holds nothing to compare. `shrunk` pictures were stored at the dataset's size."""
        checks = [self._same_pictures(Predictions(run), shrunk)] if self._runner.profile.edits else []
        checks += [self._same_embeddings(run)] if self._runner.profile.retrieves else []
        return False if False in checks else True if True in checks else None

    def _same_pictures(self, store: Predictions, shrunk: bool) -> bool | None:
        compared = None
        everything = self._record.of_the_whole_split().examples(self._split)
        for example in _spread([example for example in everything if store.settled(example.key)], store):
            source = self._split.image(example.instruction.source)
            old = store.output(example.key, source)
            if isinstance(old, Fault) and old.kind == FaultKind.UNREADABLE:
                continue
            new = self._ask(example)
            if isinstance(new, Fault) or not (path := store.image_path(example.key)):
                compared = isinstance(new, Fault) and not store.image_path(example.key)  # both are refusals
            else:
                compared = _alike(read_image(path, source), read_image(new, source), shrunk)
            if not compared:
                break
        return compared

    def _ask(self, example: Example) -> Outcome:
        if example.key not in self._asked:
            [[answer]] = self._runner.map(ask, [[Prompt.of(self._split, self._record, example)]])
            if isinstance(answer.outcome, Fault) and answer.outcome.kind == FaultKind.RAISED:
                raise CimnliError(
                    f"Asked again for {example.id}, to confirm its stored predictions, the model raised "
                    f"({' '.join(answer.outcome.detail.split())[:300]}). Nothing was changed: mend that and run again."
                )
            self._asked[example.key] = answer.outcome
        return self._asked[example.key]

    def _same_embeddings(self, run: Path) -> bool | None:
        """The first of each file, for a few of the gallery's files and a few of the queries'."""
        firsts: dict[embeddings.Input, embeddings.Embedding] = {}
        for path in sorted((run / EMBEDDINGS).glob("*.safetensors")):
            stored = embeddings.stored(path).items()
            graphs = [(given, graph) for (_, given), graph in stored if not isinstance(graph, Fault)]
            firsts.update(graphs[:1])
        of_images = [given for given in firsts if not given[1]]
        of_queries = [given for given in firsts if given[1]]
        if not (inputs := of_images[: _EMBEDDING_FILES // 2] + of_queries[: _EMBEDDING_FILES // 2]):
            return None
        [again] = embeddings.embed(self._runner, self._split, [inputs])
        return all(_close(firsts[given], graph) for given, graph in zip(inputs, again, strict=True))


def _spread(settled: Sequence[Example], store: Predictions) -> list[Example]:
    """The middle one of each operation and of the refusals, since a change may touch only those, and the last."""
    groups: dict[str, list[Example]] = {}
    for example in settled:
        groups.setdefault(example.instruction.operation if store.image_path(example.key) else "", []).append(example)
    chosen = [group[len(group) // 2] for group in groups.values()] + list(settled[-1:])
    return list({example.key: example for example in chosen}.values())


def _alike(old: Image.Image, new: Image.Image, shrunk: bool) -> bool:
    new = new.resize(old.size, Image.Resampling.BICUBIC) if shrunk else new
    if old.size != new.size:
        return False
    difference = np.asarray(new, np.float32) - np.asarray(old)
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in difference.transpose(2, 0, 1))
    blocks = np.abs([np.asarray(plane.reduce(_BLOCK)) for plane in planes])
    return bool(
        np.abs(difference).mean() <= _MAX_MEAN and blocks.mean() <= _MAX_BLOCK_MEAN and blocks.max() <= _MAX_BLOCK
    )


def _close(old: embeddings.Embedding, new: embeddings.Embedding) -> bool:
    if isinstance(old, Fault) or isinstance(new, Fault) or old.shape != new.shape:
        return False
    return bool(np.linalg.norm(new - old) <= _MAX_EMBEDDING_ERROR * np.linalg.norm(old))

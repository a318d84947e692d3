"""A retriever's embeddings. They are kept in the run's folder, a chunk to a file."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm.auto import tqdm

from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval.asking import Prompt, awaited, fault_of
from cimnli.eval.runners import Runner
from cimnli.eval.runs import EMBEDDINGS
from cimnli.eval.seeding import seed_everything
from cimnli.jobs.files import digest
from cimnli.judge.faults import Fault, FaultKind
from cimnli.learning.weights import load_tensors, save_tensors
from cimnli.models import FatalError

Input = tuple[str, str]  # a scene's id, and an instruction's text or "" for an image of the gallery
Embedding = NDArray[np.float32] | Fault  # a graph's nodes [N, D], or the reason why there is none

_CHUNK = 48


def embeddings(runner: Runner, split: Split, run: Path, label: str, inputs: Sequence[Input]) -> list[Embedding]:
    """Computes those that the run lacks, or that raised last time."""
    chunks = [inputs[start : start + _CHUNK] for start in range(0, len(inputs), _CHUNK)]
    paths = [run / EMBEDDINGS / f"{digest(chunk)[:16]}.safetensors" for chunk in chunks]
    found = [list(stored(path).values()) for path in paths]
    todo = [k for k, chunk in enumerate(chunks) if len(found[k]) < len(chunk) or any(map(_raised, found[k]))]
    with tqdm(desc=f"embedding {label}", total=sum(len(chunks[k]) for k in todo), unit="image", delay=1) as bar:
        for k, results in zip(todo, embed(runner, split, [chunks[k] for k in todo]), strict=True):
            _store(paths[k], chunks[k], results)
            found[k] = results
            bar.update(len(results))
    return [embedding for chunk in found for embedding in chunk]


def embed(runner: Runner, split: Split, chunks: Sequence[Sequence[Input]]) -> Iterator[list[Embedding]]:
    tasks = ([Prompt(split.image_bytes(scene), text, 0) for scene, text in chunk] for chunk in chunks)
    return runner.map(_embed, tasks)


def stored(path: Path) -> dict[tuple[int, Input], Embedding]:
    """By place in the chunk and input. Empty if the file is missing or damaged."""
    try:
        tensors, card = load_tensors(path)
        graphs = {int(place): tensor.numpy().copy() for place, tensor in tensors.items()}
        faults = {int(place): Fault(FaultKind(kind), detail=detail) for place, (kind, detail) in card["faults"].items()}
        found = graphs | faults
        intact = card["sha256"] == _checksum(graphs)
        return {(k, (scene, text)): found[k] for k, (scene, text) in enumerate(card["inputs"])} if intact else {}
    except (CimnliError, LookupError, ValueError):
        return {}


def _store(path: Path, chunk: Sequence[Input], results: Sequence[Embedding]) -> None:
    graphs = {place: result for place, result in enumerate(results) if not isinstance(result, Fault)}
    faults = {place: (result.kind, result.detail) for place, result in enumerate(results) if isinstance(result, Fault)}
    tensors = {str(place): torch.from_numpy(graph) for place, graph in graphs.items()}
    save_tensors(path, tensors, {"inputs": chunk, "faults": faults, "sha256": _checksum(graphs)})


def _checksum(graphs: dict[int, NDArray[np.float32]]) -> str:
    return hashlib.sha256(b"".join(graphs[place].tobytes() for place in sorted(graphs))).hexdigest()


def _raised(embedding: Embedding) -> bool:
    return isinstance(embedding, Fault) and embedding.kind == FaultKind.RAISED


def _embed(model: Any, prompts: list[Prompt]) -> list[Embedding]:
    results: list[Embedding] = []
    for prompt in prompts:
        try:
            seed_everything(prompt.seed)
            given = model.embed_query(prompt.image, prompt.text) if prompt.text else model.embed_image(prompt.image)
            given = awaited(given)
            graph = np.array(given.detach().float().cpu() if torch.is_tensor(given) else given, np.float32, ndmin=2)
            if graph.ndim != 2 or not np.isfinite(graph).all():
                raise ValueError("an embedding must be finite, and of shape [D] or [N, D]")
            results.append(graph)
        except FatalError:
            raise
        except Exception as error:
            results.append(fault_of(error))
    return results

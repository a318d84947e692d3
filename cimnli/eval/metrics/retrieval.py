"""`retrieval_r1` and `retrieval_r3`: the model's own embedding of the edit queries its embeddings of the gallery."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from cimnli.datasets.manifest import image_file
from cimnli.errors import CimnliError
from cimnli.eval.identity import digest
from cimnli.eval.metrics.context import Context, Scores
from cimnli.eval.metrics.hungarian import Graph, graph_ranks
from cimnli.eval.predicting import Prompt, failure_of
from cimnli.learning.weights import load_tensors, save_tensors

_CHUNK = 48  # embeddings in one task and one file


def score(context: Context) -> Scores:
    if not (context.runner and context.runner.profile.retrieves):
        raise CimnliError("not a retriever: it has no embed_query and embed_image")
    context.split.require_images(targets=True)
    gallery = _embeddings(context, "gallery", [(scene_id, "") for scene_id in context.split.scene_ids])
    if reason := next((graph for graph in gallery if isinstance(graph, str)), None):
        # Scoring on what is left would be scoring on an easier gallery.
        raise CimnliError(f"embed_image failed on a gallery image ({reason})")
    queries = _embeddings(context, "queries", [(e.instruction.source, e.text) for e in context.examples])
    if len(widths := {graph.shape[1] for graph in (*gallery, *queries) if not isinstance(graph, str)}) > 1:
        raise CimnliError(f"the embeddings differ in width: {sorted(widths)}")
    graphs = ([None if isinstance(graph, str) else graph for graph in part] for part in (queries, gallery))
    targets, sources = context.in_gallery(context.targets).tolist(), context.in_gallery(context.sources).tolist()
    ranks = graph_ranks(next(graphs), next(graphs), targets, excluded=sources, deepest=3)
    scores = Scores({f"retrieval_r{k}": 100.0 * (ranks <= k) for k in (1, 3)})
    if failures := [query for query in queries if isinstance(query, str)]:
        scores.notes = dict.fromkeys(scores.columns, f"{len(failures)} queries failed and count as misses")
        scores.columns["retrieval_failure"] = [query if isinstance(query, str) else "" for query in queries]
    return scores


def _embeddings(context: Context, label: str, inputs: Sequence[tuple[str, str]]) -> list[Graph | str]:
    """For each (scene, text) a graph, or the reason why there is none. They are kept in the run's folder."""
    assert context.runner
    chunks = [inputs[start : start + _CHUNK] for start in range(0, len(inputs), _CHUNK)]
    paths = [context.folder / "embeddings" / f"{digest(chunk)[:16]}.safetensors" for chunk in chunks]
    todo = [k for k, path in enumerate(paths) if not path.exists() or not load_tensors(path)[1]["final"]]

    def tasks() -> Iterator[list[Prompt]]:
        for k in todo:
            yield [Prompt(context.split.content(image_file(scene)), text, 0) for scene, text in chunks[k]]

    with tqdm(desc=f"embedding {label}", total=sum(len(chunks[k]) for k in todo), unit="image", delay=1) as bar:
        for k, results in zip(todo, context.runner.map(_embed, tasks()), strict=True):
            tensors = {str(i): torch.from_numpy(r) for i, r in enumerate(results) if isinstance(r, np.ndarray)}
            failures = {str(i): r for i, r in enumerate(results) if str(i) not in tensors}
            card = {
                "failures": {i: f.reason for i, f in failures.items()},
                "final": all(f.final for f in failures.values()),
            }
            save_tensors(paths[k], tensors, card)
            bar.update(len(results))
    embeddings = []
    for chunk, (graphs, stored) in zip(chunks, map(load_tensors, paths), strict=True):
        embeddings += [stored["failures"].get(str(i)) or graphs[str(i)].numpy() for i in range(len(chunk))]
    return embeddings


def _embed(model: Any, prompts: list[Prompt]) -> list[Any]:
    results: list[Any] = []
    for prompt in prompts:
        try:
            given = model.embed_query(prompt.image, prompt.text) if prompt.text else model.embed_image(prompt.image)
            graph = np.array(given.detach().float().cpu() if torch.is_tensor(given) else given, np.float32, ndmin=2)
            if graph.ndim != 2 or not np.isfinite(graph).all():
                raise ValueError("an embedding must be finite, and of shape [D] or [N, D]")
            results.append(graph)
        except Exception as error:
            results.append(failure_of(error))
    return results

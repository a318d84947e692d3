"""`retrieval_r1` and `retrieval_r3`: the model's own embedding of the edit queries its embeddings of the gallery."""

from cimnli.errors import CimnliError
from cimnli.eval.embeddings import embeddings
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.eval.metrics.hungarian import TIE, graph_ranks
from cimnli.judge.faults import Fault, FaultKind
from cimnli.models import FatalError


def _score(context: Context) -> Scores:
    runner, split = context.runner, context.split
    if not (runner and runner.profile.retrieves):
        raise CimnliError("not a retriever: it has no embed_query and embed_image")
    split.require_images(targets=True)
    gallery = embeddings(runner, split, context.folder, "gallery", [(scene_id, "") for scene_id in split.scene_ids])
    if fault := next((graph for graph in gallery if isinstance(graph, Fault)), None):
        # Scoring on what is left would be scoring on an easier gallery.
        raise CimnliError(f"embed_image failed on a gallery image ({fault.sentence})")
    asked = [(example.instruction.source, example.text) for example in context.examples]
    queries = embeddings(runner, split, context.folder, "queries", asked)
    faults = [query for query in queries if isinstance(query, Fault)]
    if sum(fault.kind == FaultKind.RAISED for fault in faults) == len(queries):
        raise FatalError(f"embed_query raised on every example ({faults[0].detail}). Mend that and run again.")
    if len(widths := {graph.shape[1] for graph in (*gallery, *queries) if not isinstance(graph, Fault)}) > 1:
        raise CimnliError(f"the embeddings differ in width: {sorted(widths)}")

    graphs = ([None if isinstance(graph, Fault) else graph for graph in part] for part in (queries, gallery))
    targets, sources = context.in_gallery(context.targets).tolist(), context.in_gallery(context.sources).tolist()
    ranks = graph_ranks(next(graphs), next(graphs), targets, excluded=sources, deepest=3)
    scores = Scores({f"retrieval_r{k}": 100.0 * (ranks <= k) for k in (1, 3)})
    scores.settings = {
        "gallery": "every source and target of the split, but the query's own source",
        "gallery_size": len(gallery) - 1,
        "ties": f"similarities within {TIE:g} tie, and ties count against the model",
    }
    if faults:
        scores.notes = dict.fromkeys(scores.columns, f"{len(faults)} queries failed and count as misses")
        scores.columns["retrieval_failure"] = [query.sentence if isinstance(query, Fault) else "" for query in queries]
    return scores


RETRIEVAL = Metric(("retrieval_r1", "retrieval_r3"), 1, _score, details=("retrieval_failure",), of_images=False)

"""Ranks graphs by the Hungarian assignment's cost, exactly, while solving few assignments."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

Graph = NDArray[np.float32]  # [N, D]

TIE = 1e-6
_BOUND_ERROR = 1e-4  # for each node: bounds are in single precision
_BLOCK = 2**22  # cosines at a time


def similarity(a: Graph, b: Graph) -> float:
    """Minus the paper's distance: the largest sum of cosines over pairings of two graphs' nodes."""
    if len(a) != len(b):
        return -np.inf
    cosines = _unit(a.astype(np.float64)) @ _unit(b.astype(np.float64)).T
    return float(cosines[linear_sum_assignment(cosines, maximize=True)].sum())


def graph_ranks(
    queries: Sequence[Graph | None],
    gallery: Sequence[Graph | None],
    targets: Sequence[int],
    excluded: Sequence[int],
    deepest: int,
) -> NDArray[np.int64]:
    """Each target's rank from 1, or `deepest` + 1 for any beyond. Ties count against it, and so does a None.

    Giving each node its best partner, shared or not, bounds a similarity from above. Only a graph whose
    bound reaches the target's similarity can outrank it, and only those are solved.
    """
    ranks = np.full(len(queries), deepest + 1)
    asking, listed = defaultdict(list), defaultdict(list)
    for q, (query, target) in enumerate(zip(queries, (gallery[t] for t in targets), strict=True)):
        if query is not None and target is not None and len(query) == len(target) > 0:
            asking[len(query)].append((q, query, similarity(query, target)))
    for g, graph in enumerate(gallery):
        if graph is not None:
            listed[len(graph)].append((g, graph))

    for size, group in asking.items():
        members, graphs = zip(*listed[size], strict=True)
        nodes = torch.from_numpy(_unit(np.stack(graphs, 1).astype(np.float32))).flatten(0, 1)  # [size * G, D]
        step = max(1, _BLOCK // (size * len(nodes)))
        for start in range(0, len(group), step):
            block = group[start : start + step]
            asked = torch.from_numpy(_unit(np.concatenate([query for _, query, _ in block]).astype(np.float32)))
            cosines = (asked @ nodes.T).reshape(len(block), size, size, len(graphs))
            bounds = cosines.amax(2).sum(1).numpy()
            for (q, query, needed), bound in zip(block, bounds, strict=True):
                rivals = np.flatnonzero(bound >= needed - TIE - size * _BOUND_ERROR)
                rank = 1
                for rival in rivals[np.argsort(-bound[rivals])]:
                    if members[rival] not in (targets[q], excluded[q]):
                        rank += similarity(query, graphs[rival]) >= needed - TIE
                        if rank > deepest:
                            break
                ranks[q] = rank
    return ranks


def _unit(nodes: NDArray[np.floating]) -> NDArray[np.floating]:
    return nodes / np.maximum(np.linalg.norm(nodes, axis=-1, keepdims=True), 1e-12)

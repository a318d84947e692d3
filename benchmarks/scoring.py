"""Scoring at the paper's size, on synthetic features: Hungarian retrieval against plain SciPy, and Recall's memory.

python benchmarks/scoring.py [--queries 14000] [--gallery 19000]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from cimnli.eval.metrics.hungarian import TIE, graph_ranks
from cimnli.eval.metrics.recall import QUERY_BLOCK, ranks

SAMPLE = 60
WIDTH = 38_400  # of Recall's features


def graphs(queries, size, rng):
    """Scenes of 3 to 8 objects among 96 kinds, in families of four. Some queries are right, others are not."""
    kinds = rng.normal(size=(96, 256)) + rng.normal(size=256) / 2

    def noisy(nodes, scale):
        nodes = nodes + scale * rng.normal(size=nodes.shape)
        return (nodes / np.linalg.norm(nodes, axis=1, keepdims=True)).astype(np.float32)

    gallery = []
    while len(gallery) < size:
        source, (added, changed) = kinds[rng.integers(96, size=rng.integers(3, 9))], kinds[rng.integers(96, size=2)]
        family = source, np.vstack([source, added]), source[1:], np.vstack([changed, source[1:]])
        gallery += [noisy(nodes, 0.2) for nodes in family]
    targets = rng.choice([i for i in range(size) if i % 4], queries)
    asked = []
    for target in targets:
        nodes = gallery[target].copy()
        wrong = rng.random(len(nodes)) < rng.choice([0, 0.2, 0.8], p=[0.7, 0.2, 0.1])
        nodes[wrong] = noisy(kinds[rng.integers(96, size=wrong.sum())], 0.2)
        asked.append(noisy(rng.permutation(nodes), 0.02))
    return asked, gallery[:size], targets.tolist(), (targets // 4 * 4).tolist()


def plain_rank(query, gallery, target, excluded):
    """SciPy on every pair of equal size. Returns the rank, and the number of pairs."""
    scores = {}
    for index, graph in enumerate(gallery):
        if len(graph) == len(query) and index != excluded:
            cosines = query @ graph.T
            scores[index] = cosines[linear_sum_assignment(cosines, maximize=True)].sum()
    return sum(score >= scores[target] - TIE for score in scores.values()), len(scores)


def hungarian(queries, size):
    asked, gallery, targets, excluded = graphs(queries, size, np.random.default_rng(0))
    started = time.perf_counter()
    found = graph_ranks(asked, gallery, targets, excluded, deepest=3)
    ours = time.perf_counter() - started

    by_size = {n: [g if len(g) == n else () for g in gallery] for n in {len(q) for q in asked}}
    started = time.perf_counter()
    plain = [plain_rank(asked[q], by_size[len(asked[q])], targets[q], excluded[q]) for q in range(SAMPLE)]
    each = (time.perf_counter() - started) / sum(pairs for _, pairs in plain)
    sizes = np.bincount([len(graph) for graph in gallery])
    theirs = each * sum(sizes[len(query)] for query in asked)
    agree = sum(min(rank, 4) == found[q] for q, (rank, _) in enumerate(plain))
    print(f"Hungarian: {queries} queries in {size} graphs took {ours:.1f} s, with R@1 {np.mean(found == 1):.1%}")
    print(f"  SciPy on each pair of equal size: {each * 1e6:.1f} us each, {theirs:.0f} s, {theirs / ours:.1f}x as long")
    print(f"  the ranks agree on {agree} of {SAMPLE} sampled queries")


def recall(queries, size):
    """As `evaluate` does it: the gallery mapped from disk, the queries a block at a time.

    No block outlives its ranks, so two of them reach the peak.
    """
    rng, queries = np.random.default_rng(0), min(queries, 2 * QUERY_BLOCK)
    with tempfile.TemporaryDirectory() as folder:
        block = rng.random((100, WIDTH), np.float32).astype(np.float16)
        with Path(folder, "gallery").open("wb") as file:
            for start in range(0, size, len(block)):
                file.write(np.roll(block, start + 1, 1).tobytes())
        gallery = np.memmap(Path(folder, "gallery"), np.float16, "r", shape=(size, WIDTH))
        started, hits = time.perf_counter(), 0
        for start in range(0, queries, QUERY_BLOCK):
            targets = rng.integers(size, size=min(QUERY_BLOCK, queries - start))
            hits += (ranks(gallery[targets], gallery, targets) == 1).sum()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    seconds = time.perf_counter() - started
    print(f"Recall: {queries} queries in {size} images: {seconds:.0f} s, peak {peak:.2f} GB, {hits} found themselves")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=14_000)
    parser.add_argument("--gallery", type=int, default=19_000)
    parser.add_argument("--recall-only", action="store_true", help="one measurement, in this process")
    arguments = parser.parse_args()
    if arguments.recall_only:
        return recall(arguments.queries, arguments.gallery)
    for part in (10, 1):  # each in a process of its own, so that each has its own peak
        sizes = ["--queries", str(arguments.queries // part), "--gallery", str(arguments.gallery // part)]
        subprocess.run([sys.executable, __file__, "--recall-only", *sizes], check=True)
    hungarian(arguments.queries, arguments.gallery)


if __name__ == "__main__":
    main()

"""What a split holds: the paper's Tables 9 and 10, its balance, and how well the shortcuts do."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.programs import OPERATIONS, Edit
from cimnli.datasets.records import Instruction, Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, ATTRIBUTES, NEAREST, RELATIONS, SHARED
from cimnli.generation.audit.shortcuts import chances
from cimnli.generation.edits import MAX_HOPS

Row = dict[str, Any]

_BALANCED: dict[str, list[Any]] = {
    "add hops": list(range(1, MAX_HOPS + 1)),
    "remove hops": list(range(MAX_HOPS + 1)),
    "change hops": list(range(MAX_HOPS + 1)),
    "changed attribute": list(ATTRIBUTES),
    "chain relation": list(RELATIONS),
    "placing relation": list(RELATIONS),
    "yes/no answer": ["yes", "no"],
}
_BALANCED_HARD: dict[str, list[Any]] = _BALANCED | {
    "add hops": list(range(2, MAX_HOPS + 2)),
    "remove hops": list(range(1, MAX_HOPS + 1)),
    "change hops": list(range(1, MAX_HOPS + 1)),
    "chain relation": [NEAREST, "same"],
    "shared attribute": list(ATTRIBUTES),
}


class Tally:
    def __init__(self, split: str, *, hard: bool) -> None:
        self.split, self._balanced = split, _BALANCED_HARD if hard else _BALANCED
        self._examples: dict[str, list[tuple[str, int, int]]] = defaultdict(list)  # source, hops, objects
        self._counts: dict[str, Counter[Any]] = defaultdict(Counter)
        self._shortcuts: dict[int, list[dict[str, float]]] = defaultdict(list)

    def add_instruction(self, instruction: Instruction, source: Scene) -> None:
        edit, facts = Edit.of(instruction.program), Facts.of(source)
        self._examples[edit.operation].append((source.id, edit.hops, len(source.objects)))
        if len(source.objects) > MAX_HOPS:  # fewer objects leave no room for the longest chains
            self._counts[f"{edit.operation} hops"][edit.hops] += 1
        if edit.placement:
            self._counts["placing relation"][edit.placement] += 1
        elif edit.values:
            self._counts["changed attribute"][ATTRIBUTE_OF[edit.values[0]]] += 1
        if relations := edit.chain.relations:
            self._counts["chain relation"].update("same" if relation in SHARED else relation for relation in relations)
            self._counts["shared attribute"].update(SHARED[relation] for relation in relations if relation in SHARED)
            solvers = chances(edit.chain, source, execute(instruction.program, facts)[-1])
            self._shortcuts[len(relations)].append(solvers | {"add": edit.placement is not None})

    def add_question(self, question: Question) -> None:
        if question.program[-1].function == "exist":
            self._counts["yes/no answer"][question.answer] += 1

    def statistics(self) -> list[Row]:
        groups = {operation: self._examples[operation] for operation in OPERATIONS}
        rows = []
        for operation, examples in ({"all": [e for group in groups.values() for e in group]} | groups).items():
            if examples:
                sources, hops, objects = zip(*examples, strict=True)
                row = {
                    "split": self.split,
                    "operation": operation,
                    "sources": len(set(sources)),
                    "instructions": len(hops),
                }
                for name, values in (("hops", hops), ("objects", objects)):
                    mean = round(sum(values) / len(values), 2)
                    row |= {f"{name}_min": min(values), f"{name}_mean": mean, f"{name}_max": max(values)}
                rows.append(row)
        return rows

    def balance(self) -> list[Row]:
        return [
            {
                "split": self.split,
                "factor": factor,
                "value": value,
                "count": counts[value],
                "share": round(share := 100 * counts[value] / counts.total(), 2),
                "points_from_even": round(share - 100 / len(values), 2),
            }
            for factor, values in self._balanced.items()
            if (counts := self._counts[factor])
            for value in values
        ]

    def shortcuts(self) -> list[Row]:
        """How often each finds the chain's object, in percent, over the instructions whose chain has a relation."""
        groups = {"all": [s for group in self._shortcuts.values() for s in group]}
        groups |= {str(hops): group for hops, group in sorted(self._shortcuts.items())}
        return [
            {"split": self.split, "chain_hops": hops, "instructions": len(scores), **_scored(pd.DataFrame(scores))}
            for hops, scores in groups.items()
            if scores
        ]


def _scored(chances: pd.DataFrame) -> dict[str, float]:
    """An add is right anywhere in a half-plane, so one placed far enough that way needs no reference."""
    add = chances.pop("add")
    means = (100 * chances.mean()).round(2)
    with_free_adds = (100 * chances.clip(lower=add.astype(float), axis=0).mean()).round(2)
    return {**means, "best": means.max(), "best_with_free_adds": with_free_adds.max()}

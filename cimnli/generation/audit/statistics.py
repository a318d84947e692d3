"""What a split holds: the paper's Tables 9 and 10, its balance, and how well the shortcuts do."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from cimnli.datasets.calls import Call
from cimnli.datasets.domain import Domain, shared_attribute
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
from cimnli.datasets.operations import OPERATIONS, edit_of
from cimnli.datasets.records import Instruction, Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.manifest import SplitEntry
from cimnli.generation.audit.shortcuts import chances
from cimnli.generation.audit.solvers import Problem, Shortcuts
from cimnli.generation.edits import MAX_HOPS
from cimnli.generation.reasoning.clarity import ClearFacts

Row = dict[str, Any]


def _balanced_factors(domain: Domain, entry: SplitEntry) -> dict[str, list[Any]]:
    """What the generator keeps even, each with its values."""
    choices = entry.choices
    factors: dict[str, list[Any]] = {}
    for name in choices.operations_in(domain):
        own = OPERATIONS[name].own_hops
        usual = range(1, MAX_HOPS + 1) if entry.hard else range(MAX_HOPS + 1 - own)
        factors[f"{name} hops"] = [own + length for length in choices.chain_lengths(own, usual)]
    hard = choices.hard_relations_in(domain)
    hard_sorts = dict.fromkeys("same" if shared_attribute(relation) else relation for relation in hard)
    return factors | {
        "changed attribute": list(domain.attributes),
        "chain relation": list(hard_sorts) if entry.hard else choices.directions_in(domain),
        "placing relation": choices.directions_in(domain),
        "yes/no answer": ["yes", "no"],
        "condition holds": [True, False],
        "shared attribute": list(filter(None, map(shared_attribute, hard))),
    }


class Tally:
    def __init__(self, domain: Domain, split: str, entry: SplitEntry) -> None:
        self.split = split
        self._domain = domain
        self._balanced = _balanced_factors(domain, entry)
        self._examples: dict[str, list[tuple[str, int, int]]] = defaultdict(list)  # source, hops, objects
        self._counts: dict[str, Counter[Any]] = defaultdict(Counter)
        self._shortcuts: dict[int, list[dict[str, float]]] = defaultdict(list)
        self._solvers = Shortcuts()

    def add_instruction(self, instruction: Instruction, source: Scene, clear: ClearFacts | None = None) -> None:
        """`clear` are the source's facts in a reasoning split, whose instructions are counted by kind."""
        if clear and instruction.kind:
            problem = Problem(Call.of(instruction.program), clear)
            self._examples[instruction.kind].append((source.id, instruction.hops, len(source.objects)))
            self._solvers.add(instruction.kind, problem)
            if instruction.kind == "condition":
                self._counts["condition holds"][problem.value(problem.call.inputs[0])] += 1
            return
        edit = edit_of(instruction.program, self._domain)
        facts = Facts.of(source)
        selected = execute(instruction.program, facts, self._domain)[-1]
        outcome = edit.outcome(selected, facts)
        self._examples[edit.name].append((source.id, edit.hops, len(source.objects)))
        if len(source.objects) > MAX_HOPS:  # fewer objects leave no room for the longest chains
            self._counts[f"{edit.name} hops"][edit.hops] += 1
        self._counts["placing relation"].update(c.relation for placed in outcome.placed for c in placed.constraints)
        self._counts["changed attribute"].update(name for values in outcome.changed.values() for name in values)
        if relations := edit.chain.relations:
            self._counts["chain relation"].update("same" if shared_attribute(r) else r for r in relations)
            self._counts["shared attribute"].update(filter(None, map(shared_attribute, relations)))
            solvers = chances(self._domain, edit.chain, source, selected)
            only_new_objects = not (outcome.vacated or outcome.changed)
            self._shortcuts[len(relations)].append(solvers | {"needs no reference": only_new_objects})

    def add_question(self, question: Question) -> None:
        if question.program[-1].function == "exist":
            self._counts["yes/no answer"][question.answer] += 1

    def statistics(self) -> list[Row]:
        groups = {name: self._examples[name] for name in (*self._domain.verbs, *KINDS, IMPOSSIBLE)}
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

    def solvers(self) -> list[Row]:
        return [{"split": self.split, **row} for row in self._solvers.rows()]

    def faults(self) -> Iterator[str]:
        yield from self._solvers.faults()
        holds = self._counts["condition holds"]
        if abs(holds[True] - holds[False]) > 1:
            yield f"its conditions are true {holds[True]} times, and false {holds[False]} times"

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
    """A new object is right anywhere in a half-plane, so one placed far enough that way needs no reference."""
    free = chances.pop("needs no reference")
    means = (100 * chances.mean()).round(2)
    with_free_adds = (100 * chances.clip(lower=free.astype(float), axis=0).mean()).round(2)
    return {**means, "best": means.max(), "best_with_free_adds": with_free_adds.max()}

"""Solvers that skip an instruction's reasoning. They see and draw perfectly, so only the skipping can fail them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from cimnli.datasets.calls import SCENE, Call
from cimnli.datasets.domain import NEAREST, shared_attribute
from cimnli.datasets.executor import execute, outcome_of
from cimnli.datasets.facts import FARTHEST, Facts, ProgramError
from cimnli.datasets.kinds import KINDS
from cimnli.datasets.outcome import Outcome
from cimnli.generation.reasoning.clarity import ClearFacts
from cimnli.generation.reasoning.sequence import all_at_once

LIMIT = 55  # percent of a kind, which no solver may pass
_ENOUGH = 100  # instructions of a kind. With fewer, a solver may pass the limit by luck.
_NARROWING = (NEAREST, FARTHEST, "related", "rank", "except", "largest", "smallest")


@dataclass(frozen=True)
class Problem:
    call: Call
    clear: ClearFacts

    @property
    def facts(self) -> Facts:
        """A solver needs no margins."""
        return Facts(self.clear.attributes, self.clear.relationships, self.clear.places)

    def value(self, call: Call) -> Any:
        return execute(call.program(), self.facts, self.clear.floor.domain)[-1]

    def outcomes(self, calls: Iterable[Call]) -> Iterator[Outcome]:
        for call in calls:
            with suppress(ProgramError):
                yield outcome_of(call.program(), self.facts, self.clear.floor.domain)

    def passed_by(self, *calls: Call) -> float:
        """The chance with one of these at random. One that has no outcome is not taken."""
        [right] = self.outcomes([self.call])
        return fmean([outcome == right for outcome in self.outcomes(calls)] or [0])

    def literal(self, index: int) -> Call:
        return SCENE.filtered(tuple(self.facts.attributes[index].values()), self.clear.floor.domain).into("unique")

    def with_each(self, old: Call, indices: Iterable[int]) -> list[Call]:
        """The instruction with each of these objects in place of `old`."""
        return [self.call.rewritten({old: self.literal(index)}.get) for index in indices]

    @property
    def reference(self) -> Call | None:
        """The last object that must be worked out."""
        found = (part for part in reversed(self.call.parts()) if part.function == "unique" and _narrows(part))
        return next(found, None)

    @property
    def anchor(self) -> Call | None:
        """The named object from which the reasoning starts."""
        for part in self.call.parts():
            if part.function in (NEAREST, FARTHEST, "related") or shared_attribute(part.function):
                return part.inputs[-1]
        return None


def guess(problem: Problem) -> float:
    """Ignores the anchor and the rank: any object that fits the last description."""
    if not (reference := problem.reference):
        return problem.passed_by(widened(problem.call))
    return problem.passed_by(*problem.with_each(reference, problem.value(widened(reference.inputs[0]))))


def likeliest_anchor(problem: Problem) -> float:
    """Tries every object as the anchor, and takes the outcome that the most of them lead to."""
    if not (anchor := problem.anchor):
        return guess(problem)
    [right] = problem.outcomes([problem.call])
    outcomes = problem.outcomes(problem.with_each(anchor, problem.facts.present))
    votes = Counter(repr(outcome) for outcome in outcomes)
    likeliest = [outcome for outcome, count in votes.items() if count == max(votes.values())]
    return (repr(right) in likeliest) / len(likeliest)


def most_mentioned(problem: Problem) -> float:
    """Reads the text as a bag of words: the object that has the most of them."""
    if not (reference := problem.reference):
        return guess(problem)
    words = {value for part in reference.parts() if part.function.startswith("filter_") for value in part.values}
    matches = [len(words.intersection(thing.values())) for thing in problem.facts.attributes]
    return problem.passed_by(*problem.with_each(reference, (k for k, n in enumerate(matches) if n == max(matches))))


def no_counting(problem: Problem) -> float:
    """Takes the first in line for any place, and the nearest for the farthest."""

    def simplified(part: Call) -> Call | None:
        if part.function == "rank":
            return replace(part, values=(part.values[0], "1"))
        return replace(part, function=NEAREST) if part.function == FARTHEST else None

    return problem.passed_by(problem.call.rewritten(simplified))


def first_branch(problem: Problem) -> float:
    return problem.passed_by(problem.call.inputs[1])


def second_branch(problem: Problem) -> float:
    return problem.passed_by(problem.call.inputs[2])


def no_destination(problem: Problem) -> float:
    """Guesses the object, and pushes it as far as it goes. For "between", it takes the middle of all objects."""
    [[placed]] = (outcome.placed for outcome in problem.outcomes([problem.call]))
    [constraint] = placed.constraints
    places = problem.facts.places
    middle = [fmean(place[axis] for place in places) for axis in (0, 1)]
    lands = constraint.second_anchor is None or constraint.slack(middle, places, {}) > 0
    return lands * guess(problem)


def no_order(problem: Problem) -> float:
    return problem.passed_by(all_at_once(problem.call))


SOLVERS: dict[str, tuple[Callable[[Problem], float], ...]] = {
    "chain": (guess, likeliest_anchor, most_mentioned),
    "set": (guess, likeliest_anchor),
    "rank": (guess, likeliest_anchor, most_mentioned, no_counting),
    "borrow": (guess, likeliest_anchor, most_mentioned),
    "condition": (first_branch, second_branch),
    "move": (no_destination,),
    "swap": (guess, likeliest_anchor, most_mentioned),
    "sequence": (no_order,),
}


class Shortcuts:
    """Each solver's passes on one split."""

    def __init__(self) -> None:
        self._chances: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._answers: dict[str, list[tuple[object, object]]] = defaultdict(list)  # what the text says, and the answer

    def add(self, kind: str, problem: Problem) -> None:
        for solver in SOLVERS.get(kind, ()):
            self._chances[kind, solver.__name__].append(solver(problem))
        if kind in ("condition", "borrow"):
            asked = problem.call.inputs[0 if kind == "condition" else 1]
            self._answers[kind].append(((asked.function, asked.inputs[0].function), problem.value(asked)))

    def rows(self) -> list[dict[str, Any]]:
        chances = self._chances | {(kind, "text_alone"): _from_the_text(pairs) for kind, pairs in self._answers.items()}
        return [
            {"kind": kind, "solver": solver, "instructions": len(passes), "passes": round(100 * fmean(passes), 1)}
            for (kind, solver), passes in sorted(chances.items(), key=lambda item: KINDS.index(item[0][0]))
        ]

    def faults(self) -> Iterator[str]:
        for row in self.rows():
            luck = 0 if row["instructions"] >= _ENOUGH else 150 / math.sqrt(row["instructions"])  # three deviations
            if row["passes"] > LIMIT + luck:
                yield f"the solver {row['solver']} passes {row['passes']}% of {row['kind']}, more than {LIMIT}%"


def _from_the_text(pairs: Sequence[tuple[object, object]]) -> list[float]:
    """Answers as is commonest for texts of that form. It is fitted on these very answers, which flatters it."""
    counts: dict[object, Counter[object]] = defaultdict(Counter)
    for form, answer in pairs:
        counts[form][answer] += 1
    return [float(counts[form].most_common(1)[0][0] == answer) for form, answer in pairs]


def _narrows(call: Call) -> bool:
    return any(part.function in _NARROWING or shared_attribute(part.function) for part in call.parts())


def widened(call: Call) -> Call:
    """With the descriptions alone."""

    def rule(part: Call) -> Call | None:
        if part.function in _NARROWING:
            return widened(part.inputs[0])
        return SCENE if shared_attribute(part.function) else None

    return call.rewritten(rule)

"""What a parser is, and how its programs are followed through the objects that a model sees."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from PIL.Image import Image

from cimnli.datasets.calls import Call
from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Step, objects_in, outcome_from, run
from cimnli.datasets.facts import Facts
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.programs import Program
from cimnli.datasets.spelling import spelled_outcome, spelled_selection
from cimnli.models import Refusal, Trace


@dataclass(frozen=True)
class Readings:
    usual: Sequence[Program]
    spare: Sequence[Program] = ()  # tried only if none of the others fits the scene


class Parser(Protocol):
    def __call__(self, text: str, /) -> Readings:
        """Or it raises `Refusal`."""


@contextmanager
def parsing(image: Image) -> Iterator[None]:
    """A refusal from within gets a trace with no program, which shows that it was the parser's."""
    try:
        yield
    except Refusal as refusal:
        refusal.trace = Trace(image, (), [], [])
        raise


def follow_readings(domain: Domain, readings: Readings, facts: Facts, seen: Trace) -> tuple[Trace, Outcome]:
    """The one outcome that they have in this scene. `seen` holds the image and its objects, and gets the steps."""
    failures = []
    for programs in (readings.usual, readings.spare):
        found: list[tuple[Trace, Outcome]] = []
        for program in programs:
            steps = run(program, facts, domain)
            if steps[-1].failed:
                failures.append((program, steps))
                continue
            outcome = outcome_from(program, steps, facts)
            if effect_of(outcome, facts) not in [effect_of(known, facts) for _, known in found]:
                found.append((_traced(seen, program, steps), outcome))
        if len(found) > 1:
            first, second, *_ = (spelled_outcome(domain, outcome, facts) for _, outcome in found)
            raise Refusal(f"The instruction can be read in two ways: {first}; or else {second}. Say which.", seen)
        if found:
            return found[0]
    # The reading that came furthest is the likeliest to be meant.
    program, steps = max(failures, key=lambda failure: _first_failure(failure[1]))
    place = _first_failure(steps)
    raise Refusal(_obstacle(domain, program, steps, place), _traced(seen, program, steps[:place]))


def effect_of(outcome: Outcome, facts: Facts) -> Outcome:
    """Without the values that objects have already."""
    new = {index: dict(values.items() - facts.attributes[index].items()) for index, values in outcome.changed.items()}
    return replace(outcome, changed={index: values for index, values in new.items() if values})


def _traced(seen: Trace, program: Program, steps: Sequence[Step]) -> Trace:
    return replace(seen, program=program, steps=[_shown(step, len(seen.objects)) for step in steps])


def _shown(step: Step, count: int) -> list[int]:
    """The seen objects that a step leaves. A number or a value has none."""
    return [index for index in objects_in(step.output) if index < count] if step.of_objects else []


def _first_failure(steps: Sequence[Step]) -> int:
    return next(place for place, step in enumerate(steps) if step.output is steps[-1].output)


def _obstacle(domain: Domain, program: Program, steps: Sequence[Step], place: int) -> str:
    node = program[place]
    found = steps[node.inputs[0]].output if node.inputs else None
    if not isinstance(found, list) or (found and node.function not in ("unique", "exactly", "some")):
        return f"NeuroSIM can't follow that: {steps[place].output}."
    described = spelled_selection(domain, Call.of(program[: node.inputs[0] + 1]))
    mend = "Describe exactly one" if node.function == "unique" else "Describe what is there"
    return f'NeuroSIM sees {len(found) or "no"} objects that fit "{described}". {mend}.'

"""`program_match` and `program_outcome`: how well a model that explains itself has parsed (the paper's Table 19)."""

from cimnli.datasets.calls import Call
from cimnli.datasets.executor import Facts, ProgramError, outcome_of
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.programs import Program
from cimnli.errors import CimnliError
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.eval.predictions import Predictions


def _score(context: Context) -> Scores:
    """Both programs are run on the true scene, so that only the parser is measured. No program is a miss."""
    predictions = Predictions(context.folder)
    traces = [predictions.reasoning(key) for key in context.keys]
    if not any(traces):
        raise CimnliError("not a model that explains itself: it gives no program")
    if any(example.instruction.text not in example.text for example in context.examples):
        raise CimnliError("the dataset has programs only for its original wording")
    matches, outcomes = [], []
    for example, trace in zip(context.examples, traces, strict=True):
        facts = Facts.of(context.split.scenes[example.instruction.source])
        true = example.instruction.program
        parsed = trace.program if trace else ()
        ours, right = (_outcome(program, facts, context) for program in (parsed, true))
        matches.append(100.0 * (_tree(parsed) == _tree(true)))
        outcomes.append(100.0 * (bool(parsed) and ours == right))
    return Scores({"program_match": matches, "program_outcome": outcomes})


def _tree(program: Program) -> Call | None:
    """The same whether a repeated node is written once or twice."""
    try:
        return Call.of(program)
    except IndexError:
        return None


def _outcome(program: Program, facts: Facts, context: Context) -> Outcome | None:
    try:
        return outcome_of(program, facts, context.split.domain) if program else None
    except ProgramError:
        return None


PROGRAMS = Metric(("program_match", "program_outcome"), 1, _score)

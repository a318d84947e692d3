"""A plain function of one attempt, as a metric."""

import inspect
import math
from collections.abc import Callable

from tqdm.auto import tqdm

from cimnli.errors import CimnliError
from cimnli.eval.metrics.context import Attempt, Context, Metric, Scores
from cimnli.jobs.files import digest


def per_attempt(name: str, function: Callable[[Attempt], float], version: int | str | None = None) -> Metric:
    """Without a version, given or as the function's attribute, its source code stands for one."""

    def score(context: Context) -> Scores:
        attempts = tqdm(context.attempts(), name, len(context.examples), unit="image", delay=1)
        return Scores({name: [_value(function, attempt) for attempt in attempts]})

    return Metric((name,), version or getattr(function, "version", None) or _code_version(function), score)


def _value(function: Callable[[Attempt], float], attempt: Attempt) -> float:
    try:
        value = float(function(attempt))
    except CimnliError:
        raise
    except Exception as error:
        raise CimnliError(f"it raised {type(error).__name__} on {attempt.instruction.id} ({error})") from error
    if not math.isfinite(value):  # no example may leave an average
        raise CimnliError(f"it gave {value} for {attempt.instruction.id}, where every example needs a number")
    return value


def _code_version(function: Callable[[Attempt], float]) -> str:
    try:
        return digest(inspect.getsource(function))[:12]
    except (OSError, TypeError):  # typed at a prompt, or no plain function
        return "unknown"

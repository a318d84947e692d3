"""The judge's headline error rates, which `benchmarks/inspector.py --record` writes and every report quotes."""

from pathlib import Path

from pydantic import BaseModel

from cimnli.datasets.domain import Domain

CLOSE_ERROR_RATES = Path(__file__).with_name("error_rates-close.json")


class ErrorRates(BaseModel):
    """Each rate is the percentage that the judge accepts."""

    version: int
    weights_sha256: list[str]
    true_targets: dict[str, float]  # by split
    worst_habit: float
    wrong_edits: float
    worst_botch: float
    worst_held_out: float


class CloseErrorRates(BaseModel):
    """In the close view, from `benchmarks/reasoning_judge.py --record`. Likewise in percent, and by kind."""

    version: int
    weights_sha256: list[str]
    true_targets: dict[str, float]
    after_habits: dict[str, float]
    near_misses: dict[str, float]
    # By benchmark: the ids of its true targets that fail, which spares each run that work.
    rejected: dict[str, list[str]]


def close_error_rates() -> CloseErrorRates:
    return CloseErrorRates.model_validate_json(CLOSE_ERROR_RATES.read_bytes())


def error_rates_file(domain: Domain) -> Path:
    return Path(__file__).with_name(f"{domain.tagged('error_rates')}.json")


def error_rates(domain: Domain) -> ErrorRates | None:
    """None for a domain whose judge has not been measured."""
    path = error_rates_file(domain)
    return ErrorRates.model_validate_json(path.read_bytes()) if path.exists() else None

"""The judge's headline error rates, which `benchmarks/inspector.py --record` writes and every report quotes."""

from pathlib import Path

from pydantic import BaseModel

ERROR_RATES = Path(__file__).with_suffix(".json")


class ErrorRates(BaseModel):
    """Each rate is the percentage that the judge accepts."""

    version: int
    weights_sha256: list[str]
    true_targets: dict[str, float]  # by split
    worst_habit: float
    wrong_edits: float
    worst_botch: float
    worst_held_out: float


def error_rates() -> ErrorRates:
    return ErrorRates.model_validate_json(ERROR_RATES.read_bytes())

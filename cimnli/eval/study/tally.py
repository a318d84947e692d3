"""From the raters' answers to the paper's Table 6, and to the examples on which they and the judge disagree."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cimnli.eval.study.design import Design, Sheet, answer_key, image_path
from cimnli.eval.summary import interval

TABLE, DISAGREEMENTS = "table6.csv", "disagreements.csv"
QUESTIONS = {"human_q1": "Was the edit made?", "human_q2": "Is everything else unchanged?"}
_BOUNDS = [f"{question}_{end}" for question in QUESTIONS for end in ("low", "high")]
COLUMNS = ["model", "train_size", "origin", *QUESTIONS, "raters", "examples", "kappa", "inspector_agrees"]
COLUMNS += ["data", "note", *_BOUNDS]


def fleiss_kappa(counts: ArrayLike) -> float:
    """From [subjects, categories]: how many raters chose each. NaN with one rater, or if all answers are alike."""
    table = np.asarray(counts, float)
    if not len(table) or (raters := table[0].sum()) < 2:
        return np.nan
    observed = ((table * (table - 1)).sum(1) / (raters * (raters - 1))).mean()
    by_chance = ((table.sum(0) / table.sum()) ** 2).sum()
    return float((observed - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan


def disagreements(design: Design, sheets: Sequence[Sheet]) -> pd.DataFrame:
    """A row for each answer of the judge that at least half of the finished raters contradict, the clearest first."""
    done = _finished(design, sheets)
    rows = []
    for item in design.items if done else ():
        for model in item.shown:
            for question, judged in enumerate(item.verdicts[model] or ()):
                against = sum(sheet.answers[answer_key(item, model, question)] != judged for sheet in done)
                if 2 * against >= len(done):
                    asked = list(QUESTIONS.values())[question]
                    image = image_path(Path(), item, model).as_posix()
                    said = "yes" if judged else "no"
                    rows.append((item.id, design.models[model].name, asked, said, against, len(done), item.text, image))
    table = pd.DataFrame(
        rows, columns=["id", "model", "question", "judge", "raters_against", "raters", "text", "image"]
    )
    return table.sort_values("raters_against", ascending=False, kind="stable")


def _finished(design: Design, sheets: Sequence[Sheet]) -> list[Sheet]:
    questions = range(len(QUESTIONS))
    asked = {answer_key(item, model, k) for item in design.items for model in item.shown for k in questions}
    return [sheet for sheet in sheets if sheet.answers.keys() >= asked]


def table6(design: Design, sheets: Sequence[Sheet]) -> pd.DataFrame:
    """Only raters who have finished count, so that every output has the same judges."""
    shape = len(design.items), len(design.models), len(QUESTIONS)
    keys = np.array([answer_key(design.items[i], model, question) for i, model, question in np.ndindex(shape)])
    shown = np.array([model in design.items[i].shown for i, model, _ in np.ndindex(shape)]).reshape(shape)
    done = _finished(design, sheets)
    # [raters, items, models, questions]. An example with no image is a no to both, as in every other score.
    said = np.array([[sheet.answers.get(key, False) for key in keys] for sheet in done], bool).reshape(-1, *shape)
    yes = said.sum(0)[shown]
    kappa = fleiss_kappa(np.stack([yes, len(done) - yes], 1))
    rows = []
    for model, contender in enumerate(design.models):
        row: dict[str, Any] = {"model": contender.name, "train_size": contender.train_size, "origin": "measured"}
        row |= {"raters": len(done), "examples": len(design.items), "kappa": kappa, "data": design.data}
        judged = [(i, item.verdicts[model]) for i, item in enumerate(design.items) if model in item.shown]
        notes = {
            f"{len(sheets) - len(done)} unfinished raters are left out": len(sheets) > len(done),
            f"{len(design.items) - len(judged)} examples gave no image and count as no": len(judged) < shape[0],
            "kappa needs two finished raters, and answers of both kinds": np.isnan(kappa),
            "its run has no edit_made and rest_kept": any(verdict is None for _, verdict in judged),
        }
        row["note"] = "; ".join(note for note, holds in notes.items() if holds)
        if done:
            shares = said[:, :, model].mean(0)  # [items, questions]
            by_item = shares[..., None]
            bounds = interval(by_item, np.ones_like(by_item)).T.ravel() if shape[0] > 1 else [np.nan] * len(_BOUNDS)
            row |= dict(zip([*QUESTIONS, *_BOUNDS], [*shares.mean(0), *bounds], strict=True))
            if agreed := [said[:, i, model] == verdict for i, verdict in judged if verdict]:
                row["inspector_agrees"] = np.mean(agreed)
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS).astype({"train_size": "Int64"}).round(3)

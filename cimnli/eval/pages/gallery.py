"""The examples of one or more runs, as `gallery.js` shows them and as a figure draws them."""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pandas as pd

from cimnli.eval.examples import key_of
from cimnli.eval.pages.exhibits import Exhibits, read_exhibits
from cimnli.eval.runs import ALIGNED, EXHIBITS, Run
from cimnli.eval.slices import slices
from cimnli.judge.faults import Failure

SUCCESS, NOT_JUDGED = "success", "not judged"
# The families of slices that a page lists and filters by. Those with no prefix are the kinds or the operations.
FAMILIES = {
    "": "kind",
    "hops": "hops",
    "attribute": "changed attribute",
    "relation": "relation",
    "objects": "objects in the scene",
    "size": "size of the object",
    "occlusion": "occlusion of the object",
}


class Output(NamedTuple):
    verdict: str  # SUCCESS, NOT_JUDGED, or a Failure
    fault: str
    reason: str
    stage: str
    boxes: list[list[int]]  # around what is at fault
    drawn: bool


class Gallery(NamedTuple):
    listing: dict[str, Any]
    programs: dict[str, Any]  # most of the page's bytes, which it reads only when an example is opened


def outputs_of(run: Run) -> dict[str, Output]:
    """By each example's key."""
    rows = run.examples
    drawn = {path.stem for path in (run.folder / ALIGNED).glob(f"*{run.aligned_suffix}")}

    def column(name: str) -> list[Any]:
        return rows[name].tolist() if name in rows else [""] * len(rows)

    outputs = {}
    names = ("failed_as", "fault", "reason", "stage", "fault_boxes", "failure")
    for key, (failed_as, fault, reason, stage, boxes, failure) in zip(
        _keys(rows), zip(*map(column, names), strict=True), strict=True
    ):
        if failure:
            verdict = str(Failure.NO_IMAGE)
        else:  # a run of the first release has only the reason
            verdict = failed_as or ("failed" if reason else SUCCESS if "reason" in rows else NOT_JUDGED)
        outputs[key] = Output(verdict, fault, reason or failure, stage, json.loads(boxes or "[]"), key in drawn)
    return outputs


def names_of(runs: Sequence[Run]) -> list[str]:
    """Their models', or their folders' where those don't tell them apart."""
    for names in ([run.record.model.name for run in runs], [run.folder.resolve().name for run in runs]):
        if len(set(names)) == len(runs):
            return names
    return [str(run.folder) for run in runs]


def first_exhibits(runs: Sequence[Run]) -> tuple[Run, Exhibits] | None:
    return next(((run, exhibits) for run in runs if (exhibits := read_exhibits(run.folder))), None)


def families_of(names: Sequence[str]) -> dict[str, list[str]]:
    """These slices, under the title of each family that has some."""
    listed = [name for name in names if name not in ("all", "zh", "mh")]
    found = {
        title: [name for name in listed if name.rpartition("/")[0] == family] for family, title in FAMILIES.items()
    }
    return {title: members for title, members in found.items() if members}


def gallery(runs: Sequence[Run], page_folder: Path) -> Gallery | None:
    """Of the examples that all the runs have. None if no run holds their pictures."""
    if not (found := first_exhibits(runs)):
        return None
    holder, exhibits = found
    outputs = list(map(outputs_of, runs))
    rows = holder.examples
    sliced = slices(rows)
    families = families_of(list(sliced))
    listed = [name for members in families.values() for name in members]
    members = pd.DataFrame({name: sliced[name] for name in listed}).to_numpy()  # [examples, slices]

    def address(folder: Path) -> str:
        return quote(Path(os.path.relpath(folder.resolve(), page_folder.resolve())).as_posix())

    listing = {
        "models": [
            {"name": name, "folder": address(run.folder / ALIGNED), "suffix": run.aligned_suffix}
            for name, run in zip(names_of(runs), runs, strict=True)
        ],
        "command": shlex.join(["cimnli", "figure", *(str(run.folder) for run in runs)]),
        "folder": address(holder.folder / EXHIBITS),
        "size": holder.record.dataset.settings["size"],
        "families": families,
        "slices": listed,
        "failures": list(Failure),
        "exhibits": exhibits.model_dump(exclude={"scenes": True, "instructions": {"__all__": {"steps"}}}),
        "wordings": [_other_texts(run, holder) for run in runs],
        "rows": [
            [key, name, member.nonzero()[0].tolist(), [each[key] for each in outputs]]
            for key, name, member in zip(_keys(rows), rows["id"], members, strict=True)
            if name in exhibits.instructions and all(key in each for each in outputs)
        ],
    }
    steps = {name: exhibit.steps for name, exhibit in exhibits.instructions.items()}
    return Gallery(listing, {"scenes": exhibits.scenes, "steps": steps})


def _other_texts(run: Run, holder: Run) -> dict[str, str]:
    """By id, if the run got its instructions in other words."""
    same = (run.record.wording, run.record.prompt) == (holder.record.wording, holder.record.prompt)
    exhibits = None if same else read_exhibits(run.folder)
    return {name: exhibit.text for name, exhibit in exhibits.instructions.items()} if exhibits else {}


def _keys(rows: pd.DataFrame) -> list[str]:
    return list(map(key_of, rows["id"], rows["sample"] if "sample" in rows else [0] * len(rows)))

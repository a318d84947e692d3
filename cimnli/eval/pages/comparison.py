"""The page of `cimnli compare`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cimnli.eval.pages.gallery import families_of, gallery, names_of
from cimnli.eval.pages.templates import filled
from cimnli.eval.runs import Run


def render_comparison(runs: Sequence[Run], tables: Sequence[pd.DataFrame], page: Path) -> str:
    """`tables` are the paired differences of the first run from each other one."""
    cells = [table.set_index(["metric", "slice"]).to_dict("index") for table in tables]
    slices = list(dict.fromkeys(tables[0]["slice"]))
    return filled(
        "comparison",
        names=names_of(runs),
        records=[run.record for run in runs],
        metrics=list(dict.fromkeys(tables[0]["metric"])),
        families={"": [name for name in slices if name in ("all", "zh", "mh")]} | families_of(slices),
        cells=cells,
        shared=set(cells[0]).intersection(*cells),
        gallery=gallery(runs, page.parent),
    )

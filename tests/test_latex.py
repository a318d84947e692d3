import re
import shutil
import string
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from cimnli.leaderboards.latex import latex
from cimnli.leaderboards.printing import printed

PUBLISHED = Path(__file__).parents[1] / "leaderboards/tables"


def table(names, figures):
    columns = {f"{name}{end}": 1.0 for name in figures for end in ("", "_low", "_high")}
    return printed(pd.DataFrame({"model": names, "origin": "measured", **columns, "data": names, "note": names}))


@pytest.fixture
def compiled(tmp_path):
    """pdflatex's log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")

    def log(tables):
        [preamble] = {text.splitlines()[0].removeprefix("% ") for text in tables}
        body = "\\clearpage\n".join(tables)
        (tmp_path / "paper.tex").write_text(
            f"\\documentclass[twocolumn]{{article}}{preamble}\\begin{{document}}\n{body}\\end{{document}}"
        )
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return log


def test_every_published_table_compiles_and_fits_its_page(compiled):
    tables = [path.read_text() for path in PUBLISHED.glob("*.tex")]
    log = compiled(tables)
    assert len(tables) >= 19 and not re.search("Overfull|Float too large", log)


def test_a_long_table_goes_on_over_pages_each_with_its_own_notes(compiled):
    names = [f"model{number}" for number in range(60)]
    text = latex(table(names, ["add_1_r1", "add_2_r1"]), "title")
    assert "Float too large" not in compiled([text])
    floats = text.split(r"\begin{table*}")[1:]
    rows = [re.findall(r"(?m)^(model\d+) &", part) for part in floats]
    assert [name for part in rows for name in part] == names
    assert rows == [re.findall(r"Data: (model\d+)", part) for part in floats]


def test_a_name_stays_text(compiled):
    text = latex(table(["[\\input{x}] 5% & $a_b^c$ #~"], ["r1"]), "title")
    assert r"{[}\textbackslash{}input\{x\}{]} 5\% \& \$a\_b\textasciicircum{}c\$ \#\textasciitilde{} & " in text
    marks = [latex(table([f"{mark}a", f"{mark}{mark}é"], ["r1"]), mark) for mark in string.punctuation]
    assert "Output written" in compiled([text, *marks])


@pytest.mark.parametrize(
    ("figures", "headings"),
    [
        (["r1"], [["r1"]]),
        (["large_r1", "large_r3", "mh_r1"], [["large", "large", ""], ["r1", "r3", r"mh\_r1"]]),
        (
            ["add_1_r1", "add_2_r1", "change_r1"],
            [["r1", "r1", "r1"], ["add", "add", ""], ["1", "2", "change"]],
        ),
    ],
)
def test_every_figure_stands_under_the_parts_of_its_columns_name(figures, headings):
    head = re.search(r"\\toprule\n(.*?)\\midrule", latex(table(["a"], figures), "title"), re.DOTALL)[1]
    spread = re.sub(r"\\multicolumn\{(\d)\}\{c\}\{(.*?)\}", lambda span: " & ".join([span[2]] * int(span[1])), head)
    rows = [line.split(" & ") for line in spread.splitlines()]
    assert [row[2:-1] for row in rows] == headings

"""A table as LaTeX, narrow enough for a page: like columns share a heading, and intervals stand under figures."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from cimnli.leaderboards.printing import Printed, Row

_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": "{`}"}
_ESCAPES |= {mark: f"\\{mark}" for mark in "#$%&_{}"}
_PAGE_LINES, _NOTE_WIDTH = 37, 90  # what the article class holds under a caption and headings, and in a line
_AT_MOST_THE_PAGES_WIDTH = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


def latex(table: Printed, title: str) -> str:
    """A table too long for a page goes on in further floats, under the same number."""
    first, *further = _pages(table)
    continued = (_float(table, rows, f"{title}, continued", [r"\addtocounter{table}{-1}"]) for rows in further)
    return "\n".join([r"% \usepackage{booktabs, graphicx}", _float(table, first, title, []), *continued, ""])


def _float(table: Printed, rows: Sequence[Row], title: str, before: list[str]) -> str:
    columns = "".join("c" if name in table.figures else "l" for name in table.header)
    lines = [r"\begin{table*}", r"\centering", *before, rf"\caption{{{_text(title)}}}", r"\setlength{\tabcolsep}{3pt}"]
    lines += [rf"{_AT_MOST_THE_PAGES_WIDTH}{{\begin{{tabular}}{{{columns}}}", r"\toprule", *_head(table)]
    lines += [*_body(rows, table.header.index("origin")), r"\bottomrule", r"\end{tabular}}"]
    lines += [r"\par\smallskip\raggedright\footnotesize"]
    lines += [r"Under a figure stands its 95\% interval.\par"] * any(map(_has_interval, rows))
    lines += [rf"{number}. {_text(note)}\par" for number, note in table.notes_of(rows).items()]
    return "\n".join([*lines, r"\end{table*}"])


def _pages(table: Printed) -> list[list[Row]]:
    pages: list[list[Row]] = [[]]
    for row in table.rows:
        rows = [*pages[-1], row]
        lines = sum(1.75 if _has_interval(row) else 1 for row in rows)
        lines += sum(0.8 * (1 + len(note) // _NOTE_WIDTH) for note in table.notes_of(rows).values())
        if lines > _PAGE_LINES and pages[-1]:
            pages.append([])
        pages[-1].append(row)
    return pages


def _head(table: Printed) -> Iterator[str]:
    """add_1_r1 and add_2_r1 become r1, over add, over 1 and 2."""
    metric = _shared_ending(table.figures) if len(table.figures) > 1 else ""
    names = [name.removesuffix(f"_{metric}") if name in table.figures else name for name in table.header]
    yield from _spans([metric * (name in table.figures) for name in table.header])
    firsts = [name.partition("_")[0] * ("_" in name) for name in names]
    runs = [list(run) for _, run in groupby(firsts)]
    groups = [first * (len(run) > 1) for run in runs for first in run]
    yield from _spans(groups)
    yield _line(_text(name.removeprefix(f"{group}_")) for name, group in zip(names, groups, strict=True))


def _shared_ending(names: Sequence[str]) -> str:
    """In whole words. Each name keeps its first."""
    from_the_end = zip(*(name.split("_")[:0:-1] for name in names), strict=False)
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, from_the_end)]
    return "_".join(reversed(shared))


def _spans(headings: Sequence[str]) -> Iterator[str]:
    """A row with one heading over each run of columns that share it."""
    cells = []
    rules = []
    start = 1
    for heading, run in groupby(headings):
        width = len(list(run))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_text(heading)}}}")
        rules += [rf"\cmidrule(lr){{{start}-{start + width - 1}}}"] if heading else []
        start += width
    if rules:
        yield f"{_line(cells)} {' '.join(rules)}"


def _body(rows: Sequence[Row], origin: int) -> Iterator[str]:
    """A rule parts the paper's rows from ours."""
    for _, group in groupby(rows, lambda row: row[origin].text == "paper"):
        yield r"\midrule"
        for row in group:
            figures = _line(_text(cell.text) for cell in row)
            if _has_interval(row):
                yield f"{figures}[-3pt]"
                yield _line(cell.interval and rf"{{\scriptsize {_text(cell.interval)}}}" for cell in row)
            else:
                yield figures


def _has_interval(row: Row) -> bool:
    return any(cell.interval for cell in row)


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _text(text: str) -> str:
    escaped = "".join(_ESCAPES.get(mark, mark) for mark in " ".join(text.split()) if mark.isprintable())
    return re.sub("-(?=-)", "-{}", escaped).replace("\N{EN DASH}", "--")

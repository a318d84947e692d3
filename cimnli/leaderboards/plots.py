"""Success against hops and against the number of objects. Each dataset has panels of its own."""

from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cimnli.datasets.operations import OPERATIONS
from cimnli.eval.runs import Run
from cimnli.leaderboards.entries import DataLabel, Entry, commonest_data, data_of

# A file's axis, and its rows of panels, each a split and a family of slices. Operations stand apart, since an add
# has other numbers of hops and would bend a line of all three.
_PLOTS = {
    "hops": ("hops", [[(part, operation) for operation in OPERATIONS] for part in ("test", "hard")]),
    "objects": ("objects in the scene", [[("test", "objects"), ("large", "objects")]]),
}
_MARKERS = "osD^vP*X"


def plots(entries: Sequence[Entry]) -> dict[str, bytes | None]:
    """PNG files by name. Each is None without a run on test that has `success`."""
    datasets = defaultdict(list)
    for entry in entries:
        if entry.ablation is None and "test" in entry.runs and entry.runs["test"].value("success") is not None:
            datasets[data_of(entry.runs["test"])].append(entry)
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        return {name: _figure(list(datasets.values()), *plot) if datasets else None for name, plot in _PLOTS.items()}


def _figure(datasets: list[list[Entry]], label: str, grid: list[list[tuple[str, str]]]) -> bytes:
    rows = [(entries, row) for entries in datasets for row in grid]
    figure = Figure((11, 3.4 * len(rows)), layout="constrained")
    for (entries, row), panels in zip(
        rows, figure.subplots(len(rows), len(grid[0]), sharey=True, squeeze=False), strict=True
    ):
        styles = [{"color": f"C{k}", "marker": _MARKERS[k % len(_MARKERS)]} for k in range(len(entries))]
        for (part, family), panel in zip(row, panels, strict=True):
            runs = [(e.runs[part], style) for e, style in zip(entries, styles, strict=True) if part in e.runs]
            data = commonest_data(entries, part)
            for run, style in runs:
                if data_of(run) == data:
                    _line(panel, run, f"{family}/", style)
            panel.set(xlabel=label, ylim=(-2, 102))
            title = _title(part, data)
            panel.set_title(f"{family} on {title}" if family in OPERATIONS else title, fontsize=10)
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panels[0].set_ylabel("success (%), with 95% intervals")
        sizes = [f" ({entry.model.train_size:,})" if entry.model.train_size else "" for entry in entries]
        failures = [sum(e.runs[part].record.failures for part in dict(row) if part in e.runs) for e in entries]
        names = [
            f" {entry.model.name[:40]}{size}" + f",\n {count:,} with no image" * (count > 0)
            for entry, size, count in zip(entries, sizes, failures, strict=True)
        ]
        keys = [Line2D([], [], color=style["color"], marker=style["marker"]) for style in styles]
        panels[-1].legend(keys, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(file := BytesIO(), format="png", dpi=100)
    return file.getvalue()


def _title(part: str, data: DataLabel | None) -> str:
    if data is None:
        return f"{part} (not run)"
    return data.split if data.whole else f"{data.split},\n{data.instructions}"


def _line(panel: Axes, run: Run, prefix: str, style: dict[str, str]) -> None:
    rows = run.summary[(run.summary["metric"] == "success") & run.summary["slice"].str.startswith(prefix)]
    steps = rows["slice"].str.removeprefix(prefix).astype(int)
    panel.plot(steps, rows["value"], color=style["color"], marker=style["marker"])
    panel.fill_between(steps, rows["low"], rows["high"], color=style["color"], alpha=0.15, linewidth=0)

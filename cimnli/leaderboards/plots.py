"""Success against the chain's hops and against the number of objects. Each dataset has a row of panels."""

from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cimnli.eval.runs import Run
from cimnli.leaderboards.entries import Entry, data_of

# A file's slices, its axis, and its panels.
_PLOTS = {
    "hops": ("chain/", "hops to the object", ("test", "hard")),
    "objects": ("objects/", "objects in the scene", ("test", "large")),
}
_MARKERS = "osD^vP*X"


def plots(entries: Sequence[Entry]) -> dict[str, bytes]:
    """PNG files by name. None without a run on test that has `success`."""
    datasets = defaultdict(list)
    for entry in entries:
        if entry.ablation is None and "test" in entry.runs and entry.runs["test"].value("success") is not None:
            datasets[data_of(entry.runs["test"])].append(entry)
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        return {name: _figure(list(datasets.values()), *plot) for name, plot in _PLOTS.items() if datasets}


def _figure(datasets: list[list[Entry]], prefix: str, label: str, parts: tuple[str, ...]) -> bytes:
    figure = Figure((11, 4 * len(datasets)), layout="constrained")
    for entries, panels in zip(datasets, figure.subplots(len(datasets), 2, sharey=True, squeeze=False), strict=True):
        styles = [{"color": f"C{k}", "marker": _MARKERS[k % len(_MARKERS)]} for k in range(len(entries))]
        for part, panel in zip(parts, panels, strict=True):
            runs = [(e.runs[part], style) for e, style in zip(entries, styles, strict=True) if part in e.runs]
            runs = [(run, style) for run, style in runs if data_of(run) == data_of(runs[0][0])]
            for run, style in runs:
                _line(panel, run, prefix, style)
            panel.set(xlabel=label, ylim=(-2, 102))
            panel.set_title(data_of(runs[0][0]) if runs else f"{part}: not run", fontsize=10)
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panels[0].set_ylabel("success (%), with 95% intervals")
        sizes = [f" ({entry.model.train_size:,})" if entry.model.train_size else "" for entry in entries]
        names = [f" {entry.model.name[:40]}{size}" for entry, size in zip(entries, sizes, strict=True)]
        keys = [Line2D([], [], **style) for style in styles]  # type: ignore[arg-type]
        panels[-1].legend(keys, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(file := BytesIO(), format="png", dpi=100)
    return file.getvalue()


def _line(panel: Axes, run: Run, prefix: str, style: dict[str, str]) -> None:
    rows = run.summary[(run.summary["metric"] == "success") & run.summary["slice"].str.startswith(prefix)]
    steps = rows["slice"].str.removeprefix(prefix).astype(int)
    panel.plot(steps, rows["value"], color=style["color"], marker=style["marker"])
    panel.fill_between(steps, rows["low"], rows["high"], color=style["color"], alpha=0.15, linewidth=0)

"""Paths, signals and ranks as matplotlib figures."""

import io
from collections.abc import Sequence
from math import ceil
from textwrap import fill

import numpy as np
import pandas as pd

from graphsvc.client import frames
from graphsvc.graph.database import Row
from graphsvc.model.errors import ConfigError, NotFoundError

try:
    from matplotlib import colormaps, dates, rc_context, ticker
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise ConfigError("drawing needs matplotlib: install graphsvc[notebooks]") from error

_WIDTH = 9.0
_STOPS_A_ROW = 5
_MOST_HOST_LABELS = 24
_RED, _BLUE, _GREY, _PALE = "#D93036", "#3E63DD", "#60646C", "#D9DCE1"

# A `$` in a name is text, not the start of a formula.
_style = rc_context(
    {
        "text.parse_math": False,
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)


class _Shown(Figure):
    """Shows itself in a notebook. Through pyplot, a figure that is returned would show twice."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def _figure(height: float) -> Figure:
    return _Shown(figsize=(_WIDTH, height), layout="constrained")


@_style
def path(stops: Sequence[str], title: str) -> Figure:
    """From the job to the root, which is red. A long path turns back on the next row."""
    rows = ceil(len(stops) / _STOPS_A_ROW)
    figure = _figure(0.5 + 1.05 * rows)
    axes = figure.subplots()
    axes.set(xlim=(-0.5, _STOPS_A_ROW - 0.5), ylim=(rows - 0.5, -0.5), title=fill(title, 110))
    axes.set_axis_off()
    before = None
    for index, stop in enumerate(stops):
        row, column = divmod(index, _STOPS_A_ROW)
        is_root = index == len(stops) - 1
        kind, _, name = stop.partition("/")
        box = axes.text(
            _STOPS_A_ROW - 1 - column if row % 2 else column,
            row,
            "\n".join([kind.upper(), *(fill(end, 18) for end in name.split("--"))]),
            ha="center",
            va="center",
            color="white" if is_root else "black",
            bbox={"boxstyle": "round,pad=0.6", "fc": _RED if is_root else _PALE, "ec": "none"},
        )
        if before:
            ends = {"patchA": before.get_bbox_patch(), "patchB": box.get_bbox_patch()}
            arrow = {"arrowstyle": "-|>", "color": _GREY, **ends}
            axes.annotate("", box.get_position(), before.get_position(), arrowprops=arrow)
        before = box
    return figure


@_style
def signals(series: Sequence[Row], subject: str, onset: str | None = None) -> Figure:
    """One chart above another, each over the band of its part's peers."""
    if not series:
        raise NotFoundError(f"there are no samples to draw for {subject}")
    figure = _figure(0.4 + 1.6 * len(series))
    same_axis = len({each["axis"] for each in series}) == 1
    charts = figure.subplots(len(series), sharex=same_axis, squeeze=False)[:, 0]
    for axes, each in zip(charts, series, strict=True):
        _chart(axes, each, onset)
        if same_axis:
            axes.label_outer()
    return figure


def _chart(axes: Axes, series: Row, onset: str | None) -> None:
    points, axis = frames.points(series), series["axis"]
    xs, values = points[axis], points["value"]
    if series["low"]:
        band = points["peers_low"], points["peers_high"]
        axes.fill_between(xs, *band, color=_PALE, label="middle 80% of its peers")
    axes.plot(xs, values, color=_BLUE, marker=".", markersize=2, linewidth=1.2)
    axes.set(title=f"{series['part']}: {series['title']}", ylabel=series["unit"], xlabel=axis)
    if 0 < values.min() < values.max() / 1e3:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    if axis == "time":
        locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        labels = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=labels)
        axes.set_xlabel("UTC")
        if onset is not None:
            moment = dates.date2num(pd.Timestamp(onset))  # type: ignore[no-untyped-call]
            axes.axvline(moment, color=_RED, linestyle="--", label="onset")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)


@_style
def ranks(rank_map: Row, job: str) -> Figure:
    """A column for each host and a cell for each of its ranks. Grey is unknown."""
    table, measure = frames.of_ranks(rank_map).fillna({"host": "unknown"}), rank_map["measure"]
    if table[measure].isna().all():
        raise NotFoundError(f"no rank of job {job} has a known {measure}")
    table["place"] = table.groupby("host").cumcount()
    grid = table.pivot(index="place", columns="host", values=measure)
    figure = _figure(3.0)
    axes = figure.subplots()
    # A range of at least a quarter of the level, or healthy noise would fill the colour scale.
    level = table[measure].median()
    low, high = min(table[measure].min(), level * 0.875), max(table[measure].max(), level * 1.125)
    if rank_map["ratios"] is None:
        low, high = 0.0, 1.0
    colours = colormaps["viridis"].with_extremes(bad=_PALE)
    image = axes.imshow(grid, colours, aspect="auto", interpolation="nearest", vmin=low, vmax=high)
    shown = np.arange(0, grid.shape[1], ceil(grid.shape[1] / _MOST_HOST_LABELS))
    hosts = [host.removeprefix("host/") for host in grid.columns[shown]]
    axes.set_xticks(shown, hosts, rotation=90 if len(shown) > 12 else 0)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(8, integer=True))
    axes.set(title=f"job/{job}: {rank_map['title']}", ylabel="rank within its host")
    figure.colorbar(image, label=rank_map["unit"])
    return figure

"""Each kind of panel, drawn on axes whose size is given in inches."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation
from rich.cells import cell_len

from evalkit.report.cells import figure_parts
from evalkit.report.escapes import visible
from evalkit.report.plots.style import COLOURS, GREY, look
from evalkit.report.views import Chart, Heatmap, Panel, Ranges, Series

SIDE = 3.4  # inches: with its labels, a panel is about one column of a journal
LETTERS_PER_INCH = 15
MOST_TICKS = 60
MOST_NUMBERED_CLASSES = 32
MANY_POINTS = 300


def texts(view: Panel) -> list[str]:
    if isinstance(view, Chart):
        return [view.title, view.x_label, view.y_label, *view.x_names, *(series.label for series in view.series)]
    return [view.title, view.x_label, *view.names]


def draw(figure: Figure, view: Panel) -> Axes:
    axes = figure.add_axes((0, 0, SIDE, SIDE))
    if isinstance(view, Chart):
        _chart(axes, view)
    elif isinstance(view, Heatmap):
        _heatmap(axes, view)
    else:
        _ranges(axes, view)
    axes.set_title(_wrapped(view.title, 44))
    axes.set_xlabel(_wrapped(view.x_label, 56))
    if isinstance(view, Chart):
        _legend(axes, view)
    return axes


def _chart(axes: Axes, chart: Chart) -> None:
    crowded = len({series.colour for series in chart.series if series.style == "main"}) > len(COLOURS)
    for series in chart.series:
        _series(axes, series, 1.0 if crowded else 1.6)
    axes.set_ylabel(_wrapped(chart.y_label, 56))
    axes.grid()
    if chart.unit_square:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    elif chart.x_names:
        _name_columns(axes, chart.x_names, SIDE)
        axes.set_xlim(-0.5, len(chart.x_names) - 0.5)
        axes.grid(False, axis="x")
    elif chart.log_x:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        if high < 30 * low:  # too few powers of ten to read the axis by
            axes.locator_params(axis="x", subs=(1, 2, 5))
        axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    else:
        whole = all(np.all(np.round(series.x) == series.x) for series in chart.series)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=whole, steps=(1, 2, 5, 10)))


def _series(axes: Axes, series: Series, width: float) -> None:
    colour, dashes, shape = look(series.colour)
    many = len(series.x) > MANY_POINTS
    dots = {"linestyle": "none", "marker": shape, "markeredgewidth": 0}
    lone = {"marker": shape if len(series.x) == 1 else ""}  # a line of one point would not show
    styles: dict[str, dict[str, object]] = {
        "main": {"linestyle": dashes, "linewidth": width, "zorder": 3, **lone},
        "minor": {"linestyle": dashes, "linewidth": 0.7, "alpha": 0.35, **lone},
        "reference": {"color": GREY, "linestyle": (0, (4, 3)), "linewidth": 1},
        "points": {**dots, "markersize": 3 if many else 5, "alpha": 0.4 if many else 0.85, "rasterized": many},
        "marker": {**dots, "markersize": 8, "markeredgecolor": "white", "markeredgewidth": 1, "zorder": 4},
    }
    drawstyle = "steps-pre" if series.steps else "default"
    axes.plot(series.x, series.y)[0].update({"color": colour, "drawstyle": drawstyle, **styles[series.style]})
    if series.low is None or series.high is None:
        return
    if series.style in ("points", "marker"):
        axes.vlines(series.x, series.low, series.high, colors=colour, linewidth=0.9, alpha=0.6)
    else:
        step = "pre" if series.steps else None
        axes.fill_between(series.x, series.low, series.high, step=step, color=colour, alpha=0.16, linewidth=0)


def _legend(axes: Axes, chart: Chart) -> None:
    """Below the axes, where it can hide no curve. A long one goes beside them."""
    named: dict[tuple[str, int], Artist] = {
        (_wrapped(series.label, 50), series.colour): line
        for series, line in zip(chart.series, axes.lines, strict=True)
        if series.label
    }
    if not named:
        return
    labels = [label for label, _ in named]
    if len(labels) > 12:
        columns = -(-sum(label.count("\n") + 1 for label in labels) // 22)
        corner, shift = (1, 1), (0.15, 0.05)
    else:
        columns = 2 if max(map(cell_len, labels)) <= 22 else 1
        extent = axes.xaxis.get_tightbbox()
        corner, shift = (0, 0), (0, (extent.y0 if extent else 0) / axes.figure.dpi - 0.08)
    anchor = axes.transAxes + ScaledTranslation(*shift, axes.figure.dpi_scale_trans)
    place = {"loc": "upper left", "bbox_to_anchor": corner, "bbox_transform": anchor, "borderaxespad": 0}
    legend = axes.legend(list(named.values()), ["-"] * len(labels), ncols=columns, **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # given to legend(), a label that starts with an underscore would vanish


def _heatmap(axes: Axes, heatmap: Heatmap) -> None:
    """Shaded by share of the row, so that a rare class's mistakes show as well as a common one's."""
    counts, size = np.asarray(heatmap.counts, dtype=float), len(heatmap.names)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    numbered = zip(*np.nonzero((counts > 0) | (size <= 10)), strict=True) if size <= MOST_NUMBERED_CLASSES else ()
    numbers = {cell: _count(counts[cell]) for cell in numbered}
    cell_side = max(0.13, (max(map(len, numbers.values()), default=0) + 1) / LETTERS_PER_INCH)
    side = max(SIDE, cell_side * min(size, MOST_TICKS))
    axes.set_position((0, 0, side, side))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for (row, column), text in numbers.items():
        ink = "white" if shares[row, column] > 0.6 else "black" if counts[row, column] else GREY
        axes.text(column, row, text, color=ink, ha="center", va="center", size=10 if size <= 4 else 7.5)
    _name_columns(axes, heatmap.names, side)
    axes.set_yticks(*_ticks(heatmap.names))
    axes.set_ylabel(heatmap.y_label)
    axes.spines[:].set(visible=True, color="#CCCCCC")
    bar = axes.inset_axes((1 + 0.12 / side, 0, 0.12 / side, 1))
    axes.figure.colorbar(image, cax=bar, format=PercentFormatter(1), label="Share of the row")


def _count(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() or value >= 100 else f"{value:.3g}"


def _ranges(axes: Axes, ranges: Ranges) -> None:
    names = [_wrapped(name, 36) for name in ranges.names]
    line_height = 0.14 + 0.13 * max((name.count("\n") + 1 for name in names), default=1)
    axes.set_position((0, 0, SIDE, line_height * (len(names) + 0.4)))
    if ranges.reference is not None:
        axes.axvline(ranges.reference, color=GREY, linestyle=(0, (4, 3)), linewidth=1)
    for row, estimate in enumerate(ranges.estimates):
        if estimate.low is not None and estimate.high is not None:
            axes.hlines(row, estimate.low, estimate.high, colors=COLOURS[0], linewidth=1.6)
        if estimate.value is not None:
            axes.plot(estimate.value, row, "o", color=COLOURS[0], markersize=5)
        figures = "".join(figure_parts(estimate))
        axes.text(1.03, row, figures, transform=axes.get_yaxis_transform(), va="center", size=8, color="#444444")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.3, -0.7)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))
    axes.grid(axis="x")


def _name_columns(axes: Axes, names: Sequence[str], inches: float) -> None:
    """Level where the names fit side by side, and slanted where not."""
    places, labels = _ticks(names)
    if (max(map(cell_len, labels), default=0) + 1) * len(labels) <= inches * LETTERS_PER_INCH:
        axes.set_xticks(places, labels)
    elif inches / len(labels) >= 0.19:
        axes.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(places, labels, rotation=90)


def _ticks(names: Sequence[str]) -> tuple[range, list[str]]:
    places = range(0, len(names), -(-len(names) // MOST_TICKS) or 1)
    return places, [_shortened(visible(names[at]), 40) for at in places]


def _wrapped(text: str, letters: int) -> str:
    text = _shortened(visible(text), 3 * letters)
    return textwrap.fill(text, letters * len(text) // max(cell_len(text), len(text), 1) or 1)


def _shortened(text: str, letters: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    return text if len(text) <= letters else f"{text[: letters // 2]}…{text[1 - letters // 2 :]}"

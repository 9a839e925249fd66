"""Plots as inline SVG. Labels stay text, which the browser sets in its own fonts."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unisono.native import Array

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "unisono",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def _figure(rows: int, width: float = 4.8) -> Figure:
    return Figure(figsize=(width, 1 + 0.22 * max(rows, 4)), layout="constrained")


def _svg(figure: Figure) -> str:
    buffer = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # matplotlib only measures the text
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return buffer.getvalue()[buffer.getvalue().index("<svg") :]


def bars(labels: Sequence[str], values: Sequence[float], colours: Sequence[str], axis: str) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = _figure(len(labels))
        axes = figure.subplots()
        axes.barh(range(len(labels)), values, color=colours, tick_label=labels)
        axes.set(xlabel=axis, ylim=(len(labels) - 0.4, -0.6))
        return _svg(figure)


def heat_map(labels: Sequence[str], values: Array) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = _figure(len(labels), width=5.2)
        axes, places = figure.subplots(), range(1, len(labels) + 1)
        cells = axes.pcolormesh(places, places, values, cmap="Blues", vmax=1)
        axes.set_yticks(places, [f"{label}  {place}" for place, label in zip(places, labels, strict=True)])
        axes.set_xticks(places[:: 1 + len(labels) // 16])
        axes.invert_yaxis()
        figure.colorbar(cells)
        return _svg(figure)


def histogram(
    edges: Sequence[float], layers: Mapping[str, Sequence[int]], axis: str, marks: Sequence[float], log: bool = False
) -> str:
    """Two stacked layers of counts. `marks` are drawn as dashed lines, where they fall within the edges."""
    with matplotlib.rc_context(_STYLE):
        figure = _figure(6)
        axes, below = figure.subplots(), np.zeros(len(edges) - 1)
        for (label, counts), colour in zip(layers.items(), ["#2563eb", "#fca5a5"], strict=True):
            axes.stairs(below + counts, edges, baseline=below, fill=True, color=colour, label=label)
            below = below + counts
        for mark in marks:
            axes.axvline(mark, color="#0f172a", linestyle="--", linewidth=1)
        if log:
            ticks = [0.1, 0.2, 0.5, 1, 2, 5, 10]
            axes.set_xscale("log")
            axes.set_xticks(ticks, map(str, ticks))
        axes.set(xlabel=axis, ylabel="pairs", xlim=(edges[0], edges[-1]))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        figure.legend(frameon=False, loc="outside upper right", ncols=2)
        return _svg(figure)

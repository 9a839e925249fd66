"""Plots as inline SVG. Labels stay text, which the browser sets in its own fonts."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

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

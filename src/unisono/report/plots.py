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


def scatter(points: Mapping[str, tuple[float, float]], x_axis: str, y_axis: str) -> str:
    """A point is labelled if it is higher than all that lie to its left."""
    with matplotlib.rc_context(_STYLE):
        figure, best = _figure(11, width=4.2), -np.inf
        axes = figure.subplots()
        axes.scatter([x for x, _ in points.values()], [y for _, y in points.values()], s=16, color="#2563eb", alpha=0.7)
        for label, (x, y) in sorted(points.items(), key=lambda point: (point[1][0], -point[1][1])):
            if y > best + 0.15:
                axes.annotate(label, (x, y), (0, 4), textcoords="offset points", ha="center", fontsize=7)
                best = y
        axes.set(xlabel=x_axis, ylabel=y_axis)
        axes.margins(0.1)
        return _svg(figure)


def learning_curve(points: Sequence[Mapping[str, Any]]) -> str:
    """An SVG image from each checkpoint's `step`, `loss`, `dev_loss`, `bleu` and `rewards`."""
    panels = {"Cross-entropy": {"loss": "training", "dev_loss": "dev"}, "Dev BLEU (greedy)": {"bleu": "dev"}}
    if points[0]["bleu"] is None:
        panels = {"Cross-entropy": {"loss": "training"}}
    if rewards := points[0]["rewards"]:
        panels["Rewards of a sentence"] = {name: name for name in rewards}
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.5 * len(panels), 3.2))
        figure.subplots_adjust(0.16 / len(panels), 0.15, 0.98, 0.9)  # several times as quick as a computed layout
        for axes, (title, lines) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
            for key, label in lines.items():
                colour = "C1" if label in ("dev", "reconstruction") else "C0"
                axes.plot(
                    [own["step"] for own in points],
                    [(own | own["rewards"])[key] for own in points],
                    ".-",
                    color=colour,
                    label=label,
                )
            axes.set(title=title, xlabel="Updates")
            if len(lines) > 1:
                axes.legend(frameon=False)
        return _svg(figure)

"""A training run's learning curve."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from unisono.report.plots import _STYLE, _svg


def learning_curve(points: Sequence[Mapping[str, Any]]) -> str:
    """An SVG image from each checkpoint's `step`, `loss`, `dev_loss` and `bleu`."""
    panels = {"Cross-entropy": {"loss": "training", "dev_loss": "dev"}, "Dev BLEU (greedy)": {"bleu": "dev"}}
    if points[0]["bleu"] is None:
        panels = {"Cross-entropy": {"loss": "training"}}
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.5 * len(panels), 3.2))
        figure.subplots_adjust(0.16 / len(panels), 0.15, 0.98, 0.9)  # several times as quick as a computed layout
        for axes, (title, lines) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
            for key, label in lines.items():
                colour = "C1" if label == "dev" else "C0"
                axes.plot(
                    [own["step"] for own in points], [own[key] for own in points], ".-", color=colour, label=label
                )
            axes.set(title=title, xlabel="Updates")
        figure.axes[0].legend(loc="upper right", frameon=False)
        return _svg(figure)

"""The page for one run of `filter`."""

from markupsafe import Markup

from unisono.corpus.settings import RULES
from unisono.corpus.summary import FilterSummary
from unisono.report import plots
from unisono.report.pages import render_page


def render_report(summary: FilterSummary) -> str:
    limits, settings = summary.limits, summary.settings
    unit = "words" if settings.ratio else "characters"
    axes: dict[str, tuple[str, str, list[float]]] = {
        "score": ("Scores", "score", [limits.min_score] if limits.min_score else []),
        "words": ("Lengths", "words on the longer side", [limits.max_words]),
        "ratio": ("Length ratios", f"source over target, in {unit}", list(limits.ratio)),
    }
    histograms = {}
    for name, (title, axis, marks) in axes.items():
        found = summary.histograms[name]
        layers = {"kept": found.kept, "rejected": found.rejected}
        histograms[title] = Markup(plots.histogram(found.edges, layers, axis, marks, log=name == "ratio"))
    return render_page(
        "filtering.html",
        summary=summary,
        rules=RULES,
        histograms=histograms,
        limits={
            "length": f"over {limits.max_words} words",
            "script": "not " + " and ".join(map("/".join, limits.scripts)),
            "ratio": f"outside {limits.ratio[0]:.2f} to {limits.ratio[1]:.2f}",
            "coverage": f"under {settings.min_coverage:g}",
            "score": f"under {limits.min_score:.3g}",
        },
        unused={*settings.skip, *["coverage"] * (not settings.min_coverage), *["score"] * (not limits.min_score)},
    )

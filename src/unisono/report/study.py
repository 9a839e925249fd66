"""The page for one run of a recipe."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from unisono.report import plots
from unisono.report.pages import render_page

_AXES = {"size": "members", "diversity": "diversity", "seconds": "processor seconds for the test set"}


def render_report(
    results: Mapping[str, Mapping[str, Any]],
    findings: Sequence[tuple[str, Mapping[str, float | None]]],
    signatures: Mapping[str, str],
    title: str,
    tables: Mapping[str, Sequence[str]],
    missing: Sequence[str],
) -> str:
    """`results` is results.json, with the baseline first. A finding is a claim, and its comparisons' margins."""
    fused = {
        name: {**own, "size": len(own["members"])}
        for name, own in results.items()
        if own["members"] and not own["chosen"]
    }
    figures = {}
    for key, axis in _AXES.items():
        points = {name: (own[key], own["bleu"]) for name, own in fused.items() if own.get(key) is not None}
        if len({x for x, _ in points.values()}) > 1:
            figures[axis] = Markup(plots.scatter(points, axis, "test BLEU"))
    others = [name for name in results if not any(name in names for names in tables.values())]
    return render_page(
        "study.html",
        title=title,
        results=results,
        tables={**tables, **({"Other systems" if tables else "Systems": others} if others else {})},
        findings=findings,
        figures=figures,
        signatures=signatures,
        missing=missing,
    )

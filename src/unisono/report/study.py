"""The page for one run of a recipe."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from unisono.report import plots
from unisono.report.pages import render_page

_AXES = {"size": "members", "diversity": "diversity", "seconds": "processor seconds for the test set"}
_EXAMPLES = 4


class Section(NamedTuple):
    """One pair of languages."""

    heading: str
    results: Mapping[str, Mapping[str, Any]]  # as in results.json, with the baseline first
    findings: Sequence[tuple[str, Mapping[str, float | None]]]  # a claim, and its comparisons' margins
    missing: Sequence[str]
    source: Sequence[str]
    reference: Sequence[str]
    outputs: Mapping[str, Sequence[str]]

    def figures(self) -> dict[str, Markup]:
        fused = {
            name: {**own, "size": len(own["members"])}
            for name, own in self.results.items()
            if own["members"] and not own["chosen"]
        }
        figures = {}
        for key, axis in _AXES.items():
            points = {name: (own[key], own["bleu"]) for name, own in fused.items() if own.get(key) is not None}
            if len({x for x, _ in points.values()}) > 1:
                figures[axis] = Markup(plots.scatter(points, axis, "test BLEU"))
        return figures

    def tables(self, asked: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
        others = [name for name in self.results if not any(name in names for names in asked.values())]
        return {**asked, **({"Other systems" if asked else "Systems": others} if others else {})}

    def examples(self, systems: Sequence[str]) -> list[dict[str, str]]:
        """Evenly spaced segments, so that none is picked to flatter."""
        rows = {"the source": self.source, "the reference": self.reference}
        rows |= {name: self.outputs[name] for name in systems if name in self.outputs}
        places = range(len(self.source))[:: -(-len(self.source) // _EXAMPLES)]
        return [{name: lines[place] for name, lines in rows.items()} for place in places]


def render_report(sections: Sequence[Section], title: str, tables: Mapping[str, Sequence[str]]) -> str:
    return render_page("study.html", title=title, sections=sections, asked=tables)

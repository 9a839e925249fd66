"""The review page for one run of `combine`."""

import colorsys

import numpy as np
from markupsafe import Markup

from unisono.combining.profile import METHOD_TITLES
from unisono.combining.review import Review
from unisono.metrics.definitions import METRIC_TITLES
from unisono.report import plots
from unisono.report.pages import render_page


def render_report(review: Review) -> str:
    priors = review.profile.priors
    order = sorted(range(len(review.names)), key=lambda place: -priors[review.names[place]])
    names = [review.names[place] for place in order]
    colours = [_colour(rank) for rank in range(len(names))]
    ranks = {name: rank for rank, name in enumerate(names)}
    segments = []
    for place in review.queue:
        result, detail = review.results[place], review.details.get(place)
        segment: dict[str, object] = {
            "line": place + 1,
            "source": review.sources[place],
            "agreement": round(result.agreement, 2),
            "flags": result.flags,
            "faults": {ranks[name]: fault for name, fault in result.faults.items()},
            "spans": [(text, sorted(ranks[name] for name in systems)) for text, systems in result.spans],
        }
        if detail:
            segment |= {"inputs": [detail.inputs[system] for system in order], "slots": detail.slots}
        segments.append(segment)
    return render_page(
        "combination.html",
        review=review,
        method_titles=METHOD_TITLES,
        metric_titles=METRIC_TITLES,
        flagged=sum(bool(result.flags) for result in review.results),
        spliced=sum(len(result.spans) > 1 for result in review.results),
        agreement=np.mean([result.agreement for result in review.results]),
        weights=Markup(plots.bars(names, [priors[name] for name in names], colours, "share of the vote")),
        similarity=Markup(plots.heat_map(names, review.similarity[np.ix_(order, order)])),
        data={"names": names, "colours": colours, "segments": segments},
    )


def _colour(rank: int) -> str:
    """Pale enough to carry text. Steps of the golden angle keep the leading systems far apart."""
    channels = colorsys.hls_to_rgb((0.6 + 0.382 * rank) % 1, 0.82 - 0.06 * (rank // 5 % 2), 0.75)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)

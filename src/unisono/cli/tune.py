import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from unisono.cli import options, terminal
from unisono.cli.inputs import load_reranker, open_lines, open_systems, read_references
from unisono.errors import UnisonoError

if TYPE_CHECKING:
    from unisono.combining.profile import Profile


def tune(
    files: options.Files,
    to: options.To,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to write the profile.")],
    references: options.References = None,
    source: options.Source = None,
    method: Annotated[
        Literal["auto", "select", "network", "paper"],
        Option(help="auto takes the winner of cross-validation."),
    ] = "auto",
    metric: Annotated[
        Literal["both", "bleu", "chrf"], Option(case_sensitive=False, help="What to raise.")
    ] = "both",
    human_scores: Annotated[
        str | None,
        Option(
            metavar="DIR",
            help="Tune selection to ratings: NAME.txt for each system, a number a line, higher is better.",
        ),
    ] = None,
    rank_weights: Annotated[
        Literal["reciprocal", "uniform"], Option(help="How an n-best list shares its system's vote.")
    ] = "reciprocal",
    glossary: options.Glossary = None,
    lm: options.Lm = None,
    thesaurus: options.Thesaurus = None,
    rerank: options.Rerank = None,
    source_language: options.From = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Learn from a tuning set how to combine these systems, and measure the gain."""
    from unisono.combining import tuning
    from unisono.combining.glossary import Glossary
    from unisono.text.files import refuse_overwriting

    systems, paths = open_systems(files, encoding)
    refuse_overwriting([*paths, source, glossary, lm, thesaurus, *(references or ())], [output])
    ratings = (
        {name: _read_ratings(Path(human_scores, f"{name}.txt"), encoding) for name in systems}
        if human_scores
        else None
    )
    profile = tuning.tune(
        systems,
        read_references(references, encoding) or None,
        to=to,
        source=open_lines(source, encoding),
        method=method,
        metric=metric,
        human_scores=ratings,
        rank_weights=rank_weights,
        glossary=Glossary.load(glossary, encoding) if glossary else None,
        lm=lm,
        thesaurus=thesaurus,
        rerank=load_reranker(rerank, source_language, to),
    )
    profile.save(output)
    (terminal.note if output == "-" else print)(_summary(profile))


def _read_ratings(path: Path, encoding: str) -> list[float]:
    from unisono.text.files import read_lines

    ratings = []
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            unrated = line.strip().lower() in ("", "none", "na", "n/a")
            ratings.append(math.nan if unrated else float(line.replace(",", ".").replace("−", "-")))
        except ValueError:
            raise UnisonoError(
                f"{path}, line {number}: expected one number, or nothing for no rating."
            ) from None
    return ratings


def _summary(profile: "Profile") -> str:
    from unisono.combining.profile import METHOD_TITLES
    from unisono.metrics.definitions import METRIC_TITLES

    rows = [["Cross-validated"]]
    for key in profile.trials["single"]:
        rows[0] += [METRIC_TITLES.get(key, "Rating"), "Gain [95%]"]
    for method, trials in profile.trials.items():
        rows.append([METHOD_TITLES[method]])
        for trial in trials.values():
            gain = "" if method == "single" else terminal.gain_with_interval(trial.gain, trial.gain_interval)
            rows[-1] += [f"{trial.score:.2f}", gain]
    verdict = f"The best system is {profile.best_system}. The profile uses: {METHOD_TITLES[profile.method]}."
    return f"{terminal.table(rows)}\n{verdict}"

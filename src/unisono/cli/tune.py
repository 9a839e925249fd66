import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from unisono.cli import options, terminal
from unisono.cli.inputs import load_reranker, open_lines, open_systems, read_references
from unisono.errors import UnisonoError

if TYPE_CHECKING:
    from unisono.combining.profile import Profile, Trial
    from unisono.decoding.profile import EnsembleProfile


def tune(
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to write the profile.")],
    files: Annotated[
        list[str] | None, Argument(metavar="[FILE]...", help="Each system's output, as PATH or NAME=PATH.")
    ] = None,
    models: options.Models = None,
    to: Annotated[str | None, Option(metavar="LANG", help="The target language, such as de or zh-CN.")] = None,
    references: options.References = None,
    source: options.Source = None,
    method: Annotated[
        Literal["auto", "select", "network", "paper"],
        Option(help="auto takes the winner of cross-validation."),
    ] = "auto",
    metric: Annotated[Literal["both", "bleu", "chrf"], Option(case_sensitive=False, help="What to raise.")] = "both",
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
    via: options.Via = None,
    pivots: options.Pivots = 4,
    budget: Annotated[
        float | None, Option(help="With -m: the most decoding time, as a multiple of the best member's.")
    ] = None,
    beam: options.Beam = 4,
    prompt: options.Prompt = None,
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    device: options.Device = "auto",
    encoding: options.Encoding = "utf-8",
) -> None:
    """Learn from a tuning set how to combine these files, or how to fuse these models, and measure the gain."""
    from unisono.combining import tuning
    from unisono.combining.glossary import Glossary
    from unisono.text.claims import refuse_overwriting
    from unisono.text.files import read_lines

    if bool(files) == bool(models):
        raise UnisonoError("Give either the systems' output files, or models with -m.")
    systems, paths = open_systems(files or [], encoding)
    refuse_overwriting([*paths, source, glossary, lm, thesaurus, *(references or ())], [output])
    summarize = terminal.note if output == "-" else print
    if models:
        from unisono import Ensemble, tune_ensemble

        if not (source and references):
            raise UnisonoError("Tuning models needs a source text and its translation. Pass --source and --ref.")
        lines, streams = list(read_lines(source, encoding)), read_references(references, encoding)
        ensemble = Ensemble(
            models,
            source_language=source_language,
            target_language=to,
            via=via or (),
            pivots=pivots,
            prompt=prompt,
            precision=precision,
            threads=threads,
            device=device,
        )
        tuned = tune_ensemble(ensemble, lines, streams, to=to, beam=beam, metric=metric, budget=budget)
        tuned.save(output)
        summarize(_ensemble_summary(tuned))
        return
    if to is None:
        raise UnisonoError("Tuning needs the language of the translations. Pass --to.")
    ratings = (
        {name: _read_ratings(Path(human_scores, f"{name}.txt"), encoding) for name in systems} if human_scores else None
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
    summarize(_summary(profile))


def _read_ratings(path: Path, encoding: str) -> list[float]:
    from unisono.text.files import read_lines

    ratings = []
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            unrated = line.strip().lower() in ("", "none", "na", "n/a")
            ratings.append(math.nan if unrated else float(line.replace(",", ".").replace("−", "-")))
        except ValueError:
            raise UnisonoError(f"{path}, line {number}: expected one number, or nothing for no rating.") from None
    return ratings


def _summary(profile: "Profile") -> str:
    from unisono.combining.profile import METHOD_TITLES

    rows = _trial_rows("Cross-validated", {METHOD_TITLES[method]: own for method, own in profile.trials.items()})
    verdict = f"The best system is {profile.best_system}. The profile uses: {METHOD_TITLES[profile.method]}."
    return f"{terminal.table(rows)}\n{verdict}"


def _ensemble_summary(profile: "EnsembleProfile") -> str:
    rows = _trial_rows("On the tuning set", {label: own.scores for label, own in profile.outcomes.items()})
    for row, cost in zip(rows, ["Seconds", *(f"{own.seconds:.1f}" for own in profile.outcomes.values())], strict=True):
        row.append(cost)
    weights = ", ".join(f"{name} {weight:.2f}" for name, weight in profile.weights.items())
    return (
        f"{terminal.table(rows)}\nThe best member is {profile.best_member}. The profile uses: {profile.chosen}.\n"
        f"Weights: {weights}. Length penalty: {profile.length_penalty}."
    )


def _trial_rows(title: str, trials: Mapping[str, Mapping[str, "Trial"]]) -> list[list[str]]:
    """Gains are over the first row."""
    from unisono.metrics.definitions import METRIC_TITLES

    rows = [[title]]
    for key in next(iter(trials.values())):
        rows[0] += [METRIC_TITLES.get(key, "Rating"), "Gain [95%]"]
    for label, own in trials.items():
        rows.append([label])
        for trial in own.values():
            gain = "{:+.2f} [{:+.2f}, {:+.2f}]".format(trial.gain, *trial.gain_interval)
            rows[-1] += [f"{trial.score:.2f}", gain if len(rows) > 2 else ""]
    return rows

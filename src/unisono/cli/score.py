import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from unisono.cli import options, terminal
from unisono.cli.inputs import open_systems, read_references
from unisono.errors import UnisonoError

if TYPE_CHECKING:
    from unisono.metrics.scoring import Scores


def score(
    files: options.Files,
    to: options.To,
    references: options.References = None,
    metrics: Annotated[str, Option(metavar="LIST", help="Which of bleu, chrf and ter to compute.")] = "bleu,chrf,ter",
    diversity: Annotated[bool, Option("--diversity", help="Also measure how much the systems differ.")] = False,
    as_json: options.Json = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Score translations as sacreBLEU does, and test each against the first."""
    import unisono
    from unisono.combining.inputs import require_same_length

    if not references and not diversity:
        raise UnisonoError("Scoring needs a reference translation. Pass --ref FILE.")
    systems = {name: [own[0] for own in lines] for name, lines in open_systems(files, encoding)[0].items()}
    streams = read_references(references, encoding)
    require_same_length(dict(zip(references or (), streams, strict=True)) | systems)
    keys = metrics.lower().replace(",", " ").split()
    scores = unisono.score(systems, streams, to=to, metrics=keys) if streams else None
    spread = unisono.diversity(systems, streams, to=to) if diversity else None
    if as_json:
        by_system = scores.as_json() if scores else {}
        print(
            json.dumps({"systems": by_system, **asdict(spread)} if spread else by_system, ensure_ascii=False, indent=1)
        )
        return
    if scores:
        _print_scores(scores)
    if spread:
        rows = [
            [f"{n} {name}", *(f"{value:.1f}" for value in spread.similarity[name].values())]
            for n, name in enumerate(systems, 1)
        ]
        print(
            "\n" * bool(scores) + terminal.table([["BLEU between systems", *map(str, range(1, len(rows) + 1))], *rows])
        )
        if spread.diversity is not None:
            print(f"\nDiversity: {spread.diversity:.2f}, the reference's BLEU against them all. Higher is more varied.")


def _print_scores(scores: "Scores") -> None:
    from unisono.metrics.definitions import METRIC_TITLES

    compared = len(scores.systems) > 1
    rows = [["System", *(cell for key in scores.signatures for cell in [METRIC_TITLES[key], *["p"] * compared])]]
    for name, estimates in scores.systems.items():
        rows.append([name])
        for result in estimates.values():
            rows[-1].append(f"{result.value:.2f} ±{(result.interval[1] - result.interval[0]) / 2:.1f}")
            rows[-1] += ["" if len(rows) == 2 else f"{result.p_value:.3f}"] * compared
    print(terminal.table(rows), end="\n\n")
    for key, signature in scores.signatures.items():
        print(f"{METRIC_TITLES[key]}: {signature}")
    print("± is a 95% bootstrap interval." + " p tests the difference from the first system." * compared)

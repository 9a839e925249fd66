import json
from typing import Annotated

from typer import Option

from unisono.cli import options, terminal
from unisono.cli.inputs import open_systems, read_references
from unisono.errors import UnisonoError


def score(
    files: options.Files,
    to: options.To,
    references: options.References = None,
    metrics: Annotated[str, Option(metavar="LIST", help="Which of bleu, chrf and ter to compute.")] = "bleu,chrf,ter",
    as_json: options.Json = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Score translations as sacreBLEU does, and test each against the first."""
    from unisono.combining.inputs import require_same_length
    from unisono.metrics import scoring
    from unisono.metrics.definitions import METRIC_TITLES

    if not references:
        raise UnisonoError("Scoring needs a reference translation. Pass --ref FILE.")
    systems = {name: [own[0] for own in lines] for name, lines in open_systems(files, encoding)[0].items()}
    streams = read_references(references, encoding)
    require_same_length(dict(zip(references, streams, strict=True)) | systems)
    scores = scoring.score(systems, streams, to=to, metrics=metrics.lower().replace(",", " ").split())
    if as_json:
        print(json.dumps(scores.as_json(), ensure_ascii=False, indent=1))
        return
    compared = len(systems) > 1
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

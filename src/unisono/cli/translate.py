import sys
from collections import Counter
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Annotated, Literal

from typer import Option

from unisono.cli import options, terminal
from unisono.cli.inputs import parse_weights

if TYPE_CHECKING:
    from unisono import Ensemble

_PENALTY_HELP = (
    "ALPHA in score = log-probability / ((5 + length) / 6) ^ ALPHA, where length counts tokens and the end token. "
    "Higher favours longer output.  [default: 1.0]"
)


def translate(
    models: options.Models = None,
    source_language: options.From = None,
    to: options.Into = None,
    via: options.Via = None,
    pivots: options.Pivots = 4,
    source: Annotated[str, Option("--input", "-i", metavar="FILE", help="The text; - is standard input.")] = "-",
    output: options.Output = None,
    profile: options.Profile = None,
    fusion: options.Fusion = None,
    weights: options.Weights = None,
    beam: options.Beam = 4,
    nbest: Annotated[int, Option(help="Candidates a line. More than 1 is written as JSON Lines.")] = 1,
    length_penalty: Annotated[float | None, Option(metavar="ALPHA", help=_PENALTY_HELP)] = None,
    min_length: Annotated[int | None, Option(help="The fewest output tokens.")] = None,
    max_length: Annotated[int | None, Option(help="The most output tokens.  [default: 3 x source + 10]")] = None,
    mixing: Annotated[Literal["pool", "surface"], Option(help="How different target vocabularies combine.")] = "pool",
    sample: options.Sample = False,
    temperature: options.Temperature = 1.0,
    top_k: options.TopK = None,
    epsilon: options.Epsilon = 0.0,
    seed: options.Seed = 0,
    force: Annotated[
        str | None, Option(metavar="FILE", help="Print the log-probability of each of these translations.")
    ] = None,
    prompt: options.Prompt = None,
    tag: Annotated[str | None, Option(help="Translate in the manner of the training corpus with this tag.")] = None,
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    device: options.Device = "auto",
    batch_tokens: Annotated[int | None, Option(help="Source tokens in a batch.  [default: 3072; GPU: 24576]")] = None,
    cluster: options.Cluster = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Translate with one model, or with several in one search."""
    from unisono import open_ensemble
    from unisono.decoding.journal import Translate, arriving_windows, resumable
    from unisono.decoding.settings import Translation
    from unisono.parallel import batched
    from unisono.text.claims import refuse_overwriting
    from unisono.text.files import is_regular, read_lines, write_whole
    from unisono.text.systems import json_line

    refuse_overwriting([source, profile, force], [output])
    piped = source == "-" or not is_regular(source)
    total = None if piped else sum(1 for _ in read_lines(source, encoding))  # a bad file fails before any work
    ensemble = open_ensemble(
        models or [],
        cluster,
        fusion=fusion,
        weights=parse_weights(weights),
        profile=profile,
        source_language=source_language,
        target_language=to,
        via=via or (),
        pivots=pivots,
        prompt=prompt,
        tag=tag,
        precision=precision,
        threads=threads,
        device=device,
        batch_tokens=batch_tokens,
    )
    lines = read_lines(source, encoding)
    if force:
        _write_scores(ensemble, list(lines), list(read_lines(force, encoding)), output)
        return
    settings = {
        "beam": beam,
        "nbest": nbest,
        "min_length": min_length,
        "max_length": max_length,
        "mixing": mixing,
        "length_penalty": length_penalty,
        "sample": sample,
        "temperature": temperature,
        "top_k": top_k,
        "epsilon": epsilon,
        "seed": seed,
    }
    description = ensemble.describe(**settings)
    done, flags = 0, Counter[str]()

    def search(window: Sequence[str]) -> list[list[Translation]]:
        return ensemble.search(window, lambda count: show(done + min(count, len(window))), **settings)

    def answer(run: Translate, file: IO[str]) -> None:
        nonlocal done
        for window in arriving_windows(lines) if piped else batched(lines, ensemble.window):
            for place, found in enumerate(run(window), done):
                for text, score, own in found:
                    file.write((json_line(place, text, score=round(score, 4), flags=own) if nbest > 1 else text) + "\n")
                flags.update(found[0].flags)
            done += len(window)
            file.flush()

    with terminal.progress("Translating", total) as show:
        if output is None or output == "-":
            answer(search, sys.stdout)
        elif not is_regular(output):
            with write_whole(output) as file:
                answer(search, file)
        else:
            with resumable(search, output, description) as run, write_whole(output, locked=True) as file:
                answer(run, file)
    if flags:
        terminal.note(f"Flagged lines (--nbest 2 shows which): {terminal.counts(flags)}.")


def _write_scores(ensemble: "Ensemble", sources: list[str], targets: list[str], output: str | None) -> None:
    from unisono.text.files import write_whole

    with write_whole(output) as file:
        file.writelines(f"{score:.4f}\n" for score in ensemble.score(sources, targets))

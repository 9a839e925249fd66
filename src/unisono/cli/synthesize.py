import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from unisono.cli import options, terminal
from unisono.cli.inputs import parse_weights

app = typer.Typer(help="Make synthetic pairs to train on. The same command resumes.", no_args_is_help=True)
_DIRECTION = "of the model that you will train."
Text = Annotated[str, Argument(metavar="TEXT", help="Monolingual text.", show_default=False)]


def _synthesize(
    models: options.Models,
    source_language: Annotated[str, Option("--from", metavar="LANG", help=f"The source language {_DIRECTION}")],
    target_language: Annotated[str, Option("--to", metavar="LANG", help=f"The target language {_DIRECTION}")],
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder for the corpus.")],
    keep: Annotated[float, Option(help="Keep only this share of the pairs, such as 0.8.")] = 1,
    judge: Annotated[
        Literal["score", "round-trip"], Option(help="What ranks them. round-trip needs models for the way back.")
    ] = "score",
    real: Annotated[tuple[str, str] | None, Option(metavar="SRC TGT", help="Real pairs to mix in.")] = None,
    tag: Annotated[
        str | None, Option(help="Begin synthetic sources with <TAG>; '' for none.  [default: bt for back]")
    ] = None,
    shard: Annotated[str | None, Option(metavar="K/N", help="Be worker K of N that share the folder.")] = None,
    profile: options.Profile = None,
    fusion: options.Fusion = None,
    weights: options.Weights = None,
    beam: options.Beam = 4,
    nbest: Annotated[int, Option(help="Pairs from each line.")] = 1,
    sample: options.Sample = False,
    temperature: options.Temperature = 1.0,
    top_k: options.TopK = None,
    epsilon: options.Epsilon = 0.0,
    seed: options.Seed = 0,
    prompt: options.Prompt = None,
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
    encoding: options.Encoding = "utf-8",
    **inputs: Any,
) -> None:
    given: dict[str, Any] = locals() | inputs | {"weights": parse_weights(weights)}
    del given["inputs"]
    import unisono

    with terminal.staged_progress() as progress:
        made = unisono.synthesize(progress=progress, **given)
    if made.synthetic_pairs is not None:
        terminal.note(f"In {output}, {' and '.join(made.synthetic)} have {made.synthetic_pairs:,} new pairs.")
    if made.real_pairs:
        terminal.note(f"{' and '.join(made.mixed)} have {made.real_pairs:,} real pairs too.")


def _command(function: Callable[..., None]) -> None:
    """Register a command that has the options of `_synthesize` after its own."""
    parameters = [*inspect.signature(function).parameters.values()][:-1]
    parameters += [*inspect.signature(_synthesize).parameters.values()][:-1]
    app.command()(options.with_parameters(function, parameters))


@_command
def back(text: Text, **shared: Any) -> None:
    """Back-translate TEXT, which is in the --to language and stays the target."""
    _synthesize(route="back", text=text, **shared)


@_command
def distil(text: Text, **shared: Any) -> None:
    """Have a teacher translate TEXT, which is in the --from language."""
    _synthesize(route="distil", text=text, **shared)


@_command
def pivot(
    text: Annotated[
        str | None, Argument(metavar="[TEXT]", help="Monolingual text in the language that the route starts from.")
    ] = None,
    *,
    via: Annotated[str, Option(metavar="LANG", help="The pivot language.")],
    route: Annotated[
        Literal["one-step", "spt", "pst", "tps"],
        Option(
            case_sensitive=False, help="one-step translates the pivot side of real pairs. The others name their way."
        ),
    ] = "one-step",
    source_pairs: Annotated[
        tuple[str, str] | None, Option(metavar="SRC PIVOT", help="The corpus of the source language.")
    ] = None,
    target_pairs: Annotated[
        tuple[str, str] | None, Option(metavar="PIVOT TGT", help="The corpus of the target language.")
    ] = None,
    **shared: Any,
) -> None:
    """Make source-target pairs through a pivot language. A model may name its leg, as et:en=MODEL."""
    _synthesize(route=route, text=text, via=via, source_pairs=source_pairs, target_pairs=target_pairs, **shared)

"""Options that several commands share."""

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Annotated, Literal

from typer import Argument, Option

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="Each system's output, as PATH or NAME=PATH.", show_default=False),
]
To = Annotated[str, Option("--to", metavar="LANG", help="The language of the translations, such as de or zh-CN.")]
Source = Annotated[
    str | None, Option(metavar="FILE", help="The source text, for checking placeholders, numbers and terms.")
]
References = Annotated[
    list[str] | None, Option("--ref", metavar="FILE", help="A reference translation. Repeat it for several.")
]
Output = Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The encoding of inputs that have no byte-order mark.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Profile = Annotated[str | None, Option(metavar="FILE", help="Settings written by `unisono tune`.")]
Glossary = Annotated[str | None, Option(metavar="FILE", help="Terms and their required translations: TSV or CSV.")]
Lm = Annotated[str | None, Option(metavar="ARPA", help="An n-gram model of the target language.")]
Thesaurus = Annotated[str | None, Option(metavar="PATH", help="Synonyms: a WordNet folder or a MyThes .dat file.")]
Rerank = Annotated[
    str | None,
    Option(
        metavar="MODEL",
        help="Rescore the best candidates with a neural model, or with python:MODULE:FUNCTION.",
    ),
]
From = Annotated[str | None, Option("--from", metavar="LANG", help="The source language, for models that need it.")]
Into = Annotated[str | None, Option("--to", metavar="LANG", help="The target language, for models that need it.")]
Models = Annotated[
    list[str] | None,
    Option("--model", "-m", metavar="MODEL", help="A hub name or a folder. Repeat it for an ensemble."),
]
Via = Annotated[
    list[str] | None,
    Option(metavar="LANG", help="Translate through this pivot language. A model may name its leg, as et:en=MODEL."),
]
Pivots = Annotated[int, Option(help="How many of the best pivot translations the next leg reads at once.")]
Dev = Annotated[tuple[str, str] | None, Option(metavar="SRC TGT", help="Held-out pairs to measure BLEU on.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers do the work.")]
Beam = Annotated[int, Option(help="Hypotheses kept at each step of a search.")]
Prompt = Annotated[
    str | None,
    Option(metavar="TEXT", help="For T5 and decoder-only models. It may hold {source}, {target} and {text}."),
]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16", "int8"],
    Option(help="auto is int8 on x86 CPUs and bfloat16 on GPUs."),
]
Threads = Annotated[int | None, Option(help="CPU threads for models.  [default: every core]")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda, or a list such as cuda:0,cuda:1. auto is every GPU.")]
Fusion = Annotated[
    Literal["arithmetic", "geometric", "vote"] | None,
    Option(help="How distributions merge.  [default: arithmetic]"),
]
Weights = Annotated[str | None, Option(metavar="W,W", help="One weight for each model, such as 0.7,0.3.")]
Sample = Annotated[bool, Option("--sample", help="Draw translations at random instead of searching.")]
Temperature = Annotated[float, Option(help="Sampling: above 1 is bolder.")]
TopK = Annotated[int | None, Option(help="Sampling: only the likeliest K tokens.")]
Epsilon = Annotated[float, Option(help="Sampling: only tokens with at least this probability.")]
Seed = Annotated[int, Option(help="Sampling: the same seed draws the same translations.")]


def with_parameters(command: Callable[..., None], parameters: Iterable[Parameter]) -> Callable[..., None]:
    """Show Typer these parameters, for a command that takes most of them as `**keywords`."""
    named = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = Signature(named)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return command

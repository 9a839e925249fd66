import inspect
from typing import Annotated, Any, Literal

from typer import Argument, Option

from unisono.cli import options, terminal
from unisono.training.settings import Settings

_CORPUS_HELP = "More data, as 'SRC TGT [weight=W] [tag=T] [from=LANG] [to=LANG]'. Repeat it for several."


_LM_HELP = "Dual learning: an ARPA file or a decoder-only model.  [default: a 4-gram model of"


def train(
    source: Annotated[str, Argument(metavar="SRC", help="Raw source text, a sentence a line.")],
    target: Annotated[
        str, Argument(metavar="TGT", help="Its translation; with --dual, any text in the target language.")
    ],
    source_language: Annotated[str, Option("--from", metavar="LANG", help="The language of SRC.")],
    target_language: Annotated[str, Option("--to", metavar="LANG", help="The language of TGT.")],
    output: Annotated[str, Option("--output", "-o", metavar="RUN", help="The run's folder, which is a model too.")],
    dev: options.Dev = None,
    preset: Annotated[
        Literal["tiny", "base", "big"], Option(help="tiny suits CPUs, and the defaults shown are its.")
    ] = "tiny",
    init: Annotated[str | None, Option(metavar="MODEL", help="Fine-tune this model.")] = None,
    vocabulary: Annotated[str | None, Option(metavar="MODEL", help="Share this model's vocabulary.")] = None,
    corpora: Annotated[list[str] | None, Option("--corpus", metavar="SPEC", help=_CORPUS_HELP)] = None,
    weight: Annotated[float, Option(help="How often an epoch has each pair of SRC and TGT.")] = 1,
    tag: Annotated[str | None, Option(help="A tag for the pairs of SRC and TGT, and of dev.")] = None,
    source_lm: Annotated[str | None, Option(metavar="LM", help=f"{_LM_HELP} SRC]")] = None,
    target_lm: Annotated[str | None, Option(metavar="LM", help=f"{_LM_HELP} TGT]")] = None,
    precision: Annotated[
        Literal["auto", "float32", "bfloat16", "int16"], Option(help="Of the products. auto is the fastest here.")
    ] = "auto",
    threads: options.Threads = None,
    device: Annotated[str, Option(metavar="NAME", help="cpu or cuda. For several GPUs, start with torchrun.")] = "auto",
    encoding: options.Encoding = "utf-8",
    **settings: Any,
) -> None:
    """Train or fine-tune a model. The same command resumes an unfinished run."""
    import unisono

    with terminal.progress("Training (%)", 100) as show:
        unisono.train(
            source,
            target,
            output,
            source_language=source_language,
            target_language=target_language,
            dev=dev,
            corpora=corpora or (),
            weight=weight,
            tag=tag,
            preset=preset,
            init=init,
            vocabulary=vocabulary,
            source_lm=source_lm,
            target_lm=target_lm,
            precision=precision,
            threads=threads,
            device=device,
            encoding=encoding,
            on_progress=lambda share: show(int(100 * share)),
            **settings,
        )


def _with_an_option_for_each_setting() -> None:
    """Each is None unless given, so that the preset decides."""
    parameters = list(inspect.signature(train).parameters.values())[:-1]
    for name, field in Settings.model_fields.items():
        shown = f"  [default: {field.default}]" if field.default else ""
        option = Option(f"--{name.replace('_', '-')}", help=f"{field.description}{shown}")
        kind: Any = field.annotation
        annotation = Annotated[kind | None, option]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    options.with_parameters(train, parameters)


_with_an_option_for_each_setting()

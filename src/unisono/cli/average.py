from typing import Annotated

from typer import Argument, Option

from unisono.cli import options, terminal


def average(
    models: Annotated[
        list[str], Argument(metavar="RUN_OR_MODEL...", help="Ours or transformers'.", show_default=False)
    ],
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="A new folder.")],
    last: Annotated[
        int | None, Option(metavar="N", help="Each run's last N checkpoints.  [default: chosen on --dev, or 5]")
    ] = None,
    best: Annotated[int | None, Option(metavar="N", help="Each run's N checkpoints with the best dev BLEU.")] = None,
    dev: options.Dev = None,
    source_language: options.From = None,
    to: options.Into = None,
    threads: options.Threads = None,
    device: options.Device = "auto",
    encoding: options.Encoding = "utf-8",
) -> None:
    """Average the checkpoints of a run, or fine-tunes of one parent."""
    import unisono

    result = unisono.average(
        models,
        output,
        last=last,
        best=best,
        dev=dev,
        source_language=source_language,
        target_language=to,
        threads=threads,
        device=device,
        encoding=encoding,
    )
    terminal.note(f"{output} is the mean of {', '.join(model.name for model in result.inputs)}.")
    if result.best_input:
        best_input, bleu = result.best_input
        terminal.note(f"Its dev BLEU is {result.bleu:.2f}. The best input, {best_input.name}, has {bleu:.2f}.")

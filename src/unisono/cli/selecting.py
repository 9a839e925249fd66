from typing import Annotated, Literal

from typer import Argument, Option

from unisono.cli import options, terminal


def select(
    files: Annotated[list[str], Argument(metavar="TEXT [TGT]", help="One file, or the two sides of a corpus.")],
    keep: Annotated[str, Option(metavar="N|P%", help="How many lines to keep: a count, or a share such as 10%.")],
    like: Annotated[
        str | None, Option(metavar="FILE", help="Text that the first file's lines should resemble, or a .arpa model.")
    ] = None,
    like_target: Annotated[str | None, Option(metavar="FILE", help="The same for the second file.")] = None,
    method: Annotated[
        Literal["moore-lewis", "perplexity"],
        Option(help="moore-lewis also asks that a line be unlike the rest of its file."),
    ] = "moore-lewis",
    order: Annotated[int, Option(help="The longest n-gram of the models.")] = 3,
    output: Annotated[
        list[str] | None,
        Option("--output", "-o", metavar="FILE", help="Write here, not to standard output. Once for each file."),
    ] = None,
    scores: Annotated[str | None, Option(metavar="FILE", help="Write each line's score; higher is better.")] = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Keep the lines or pairs that a language model finds most like a given text."""
    from unisono.corpus.selection import select_text

    with terminal.staged_progress() as progress:
        selection = select_text(
            files,
            output or ["-"],
            keep=keep,
            like=like,
            like_target=like_target,
            method=method,
            order=order,
            scores=scores,
            encoding=encoding,
            progress=progress,
        )
    terminal.note(f"Selected {len(selection.rows):,} of {len(selection.scores):,} lines.")

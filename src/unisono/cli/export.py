from typing import Annotated, Literal

from typer import Argument, Option

from unisono.cli import options, terminal
from unisono.cli.inputs import open_lines


def export(
    model: Annotated[str, Argument(metavar="MODEL", show_default=False)],
    format: Annotated[Literal["ctranslate2", "transformers"], Option(case_sensitive=False, help="The other decoder.")],
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="A new folder.")],
    source: Annotated[
        str | None, Option(metavar="FILE", help="Check on the first lines of this.  [default: random words]")
    ] = None,
    source_language: options.From = None,
    to: options.Into = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Write a model for another decoder, and check that it translates there as it does here."""
    import unisono

    sample = open_lines(source, encoding) or ()
    tokens = unisono.export(
        model, output, format=format, sample=sample, source_language=source_language, target_language=to
    )
    terminal.note(f"Wrote {output}. In {format} it agrees with Unisono on all {tokens} tokens checked.")

"""The `unisono` command. Each command imports its machinery when it runs, so that `--help` is quick."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from unisono.cli import (
    average,
    check,
    combine,
    export,
    filtering,
    lm,
    run,
    score,
    selecting,
    synthesize,
    train,
    translate,
    tune,
)
from unisono.errors import UnisonoError

app = typer.Typer(
    help="Several machine translators in, one better translation out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    translate.translate,
    combine.combine,
    tune.tune,
    score.score,
    check.check,
    train.train,
    average.average,
    export.export,
    run.run,
):
    app.command()(command)
app.command("filter")(filtering.filter_pairs)
app.command("select")(selecting.select)
app.add_typer(synthesize.app, name="synthesize")
app.add_typer(lm.app, name="lm")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("unisono"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def _close_output() -> None:
    """What cannot be written must fail here, once, and not again as the interpreter ends."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    # Our own threads fill the cores, and NumPy's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log = logging.getLogger("unisono")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        try:
            app()
        finally:
            _close_output()
    except BrokenPipeError:  # the reader has all that it wants
        sys.exit(1)
    except (UnisonoError, OSError) as error:
        print(f"unisono: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("unisono: There is not enough memory for this input.", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last sweep through Numba's and PyTorch's objects

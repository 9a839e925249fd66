import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from unisono.cli import options, terminal
from unisono.errors import UnisonoError

if TYPE_CHECKING:
    from unisono.recipes.scheduling import Statuses


def run(
    recipe: Annotated[str, Argument(metavar="RECIPE.toml", show_default=False)],
    output: Annotated[str, Option("--output", "-o", metavar="OUT", help="The folder for all steps and the report.")],
    data: Annotated[str, Option(metavar="DIR", help="The folder that the recipe's files are in.")] = ".",
    cluster: options.Cluster = None,
    cores: Annotated[int | None, Option(help="Cores to fill on this machine.  [default: every core]")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show which steps would run.")] = False,
) -> None:
    """Run a whole experiment. A rerun does only what has changed."""
    from unisono import run_recipe

    with _live_view() as watch:
        outcome = run_recipe(recipe, data, output, cluster=cluster, cores=cores, dry_run=dry_run, watch=watch)
    if dry_run:
        rows = [[name, own.action, own.state.replace("waiting", "to run")] for name, own in outcome.steps.items()]
        print(terminal.table([["Step", "Action", "State"], *rows]))
        return
    if outcome.results:
        rows = [
            [name, *(f"{own[key]:.2f}" for key in ("dev_bleu", "bleu", "chrf"))]
            for name, own in outcome.results.items()
        ]
        print(terminal.table([["System", "Dev BLEU", "Test BLEU", "Test chrF"], *rows]))
        terminal.note(f"Steps: {_tally(outcome.steps)}. The report is {output}/report.html.")
    if failures := [f"\n  {name}: {own.reason}" for name, own in outcome.steps.items() if own.state == "failed"]:
        raise UnisonoError(f"These steps failed. The others are kept for the next run.{''.join(failures)}")


def _tally(statuses: "Statuses") -> str:
    return terminal.counts(Counter(own.state for own in statuses.values()))


@contextmanager
def _live_view() -> Iterator[Callable[["Statuses"], None]]:
    """A line for each step that ends. A terminal also shows what the running ones last said."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from unisono.recipes.process import last_words

    console, told = Console(stderr=True, markup=False, highlight=False, soft_wrap=not sys.stderr.isatty()), set()

    def watch(statuses: "Statuses") -> None:
        for name, own in statuses.items():
            if own.state in ("done", "failed") and name not in told:
                told.add(name)
                console.print(f"{name}: {own.state}. {own.reason}".strip())
        lines = [
            f"{name:24} {last_words(own.folder or '')}" for name, own in statuses.items() if own.state == "running"
        ]
        live.update(Text("\n".join([_tally(statuses), *lines]), no_wrap=True, overflow="ellipsis"), refresh=True)

    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield watch

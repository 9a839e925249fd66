"""Notes, progress and tables. Results go to standard output, and everything else to standard error."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

Item = TypeVar("Item")


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress(action: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A function that shows how many are done, if somebody is watching."""
    if not sys.stderr.isatty() or os.environ.get("RANK", "0") != "0":  # of torchrun's processes, the first draws
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    clock = bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn()
    columns = bars.TextColumn(action), bars.BarColumn(), bars.MofNCompleteColumn(), clock
    # No thread redraws the bar, because a process with threads cannot safely fork workers.
    bar = bars.Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task, drawn = bar.add_task(action, total=total), 0.0

    def show(count: int) -> None:
        nonlocal drawn
        if time.monotonic() > drawn + 0.1:
            bar.update(task, completed=count, refresh=True)
            drawn = time.monotonic()

    with bar:
        yield show


@contextmanager
def staged_progress() -> Iterator[Callable[[str, int], None]]:
    """A progress bar that starts afresh whenever the action changes."""
    with ExitStack() as stack:
        shown: dict[str, Callable[[int], None]] = {}

        def show(action: str, done: int) -> None:
            if action not in shown:
                stack.close()
                shown[action] = stack.enter_context(progress(action))
            shown[action](done)

        yield show


def with_progress(items: Iterable[Item], action: str) -> Iterator[Item]:
    with progress(action) as show:
        for count, item in enumerate(items, 1):
            show(count)
            yield item


def counts(tally: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in tally.most_common())


def table(rows: Sequence[Sequence[str]]) -> str:
    """Plain columns that are never cut to fit a terminal. The first is set left and the others right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *rest in rows:
        cells = [" " * (width - cell_len(cell)) + cell for cell, width in zip(rest, widths[1:], strict=True)]
        lines.append("  ".join([first + " " * (widths[0] - cell_len(first)), *cells]).rstrip())
    return "\n".join(lines)

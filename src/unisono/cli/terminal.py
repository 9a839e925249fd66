"""Notes, progress and tables. Results go to standard output, and everything else to standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def note(message: str) -> None:
    print(message, file=sys.stderr)


def with_progress(items: Iterable[Item], action: str, total: int | None = None) -> Iterator[Item]:
    """Count `items` as they pass, if somebody is watching."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich import progress
    from rich.console import Console

    clock = progress.TimeRemainingColumn() if total else progress.TimeElapsedColumn()
    columns = progress.TextColumn(action), progress.BarColumn(), progress.MofNCompleteColumn(), clock
    # No thread redraws the bar, because a process with threads cannot safely fork workers.
    bar = progress.Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    )
    with bar:
        task, drawn = bar.add_task(action, total=total), 0.0
        for count, item in enumerate(items, 1):
            if time.monotonic() > drawn + 0.1:
                bar.update(task, completed=count, refresh=True)
                drawn = time.monotonic()
            yield item


def table(rows: Sequence[Sequence[str]]) -> str:
    """Plain columns that are never cut to fit a terminal. The first is set left and the others right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *rest in rows:
        cells = [" " * (width - cell_len(cell)) + cell for cell, width in zip(rest, widths[1:], strict=True)]
        lines.append("  ".join([first + " " * (widths[0] - cell_len(first)), *cells]).rstrip())
    return "\n".join(lines)


def gain_with_interval(gain: float, interval: tuple[float, float]) -> str:
    return f"{gain:+.2f} [{interval[0]:+.2f}, {interval[1]:+.2f}]"

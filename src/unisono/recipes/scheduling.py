"""Run each step when what it needs is done. A failure stops only the steps that need it."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from unisono.recipes.process import Job, last_words, log_path
from unisono.recipes.steps import Ledger, Step
from unisono.recipes.workers import Workers


@dataclass
class Status:
    action: str
    state: Literal["waiting", "running", "cached", "done", "failed", "skipped"] = "waiting"
    folder: Path | None = None
    reason: str = ""


Statuses = dict[str, Status]


def survey(steps: Sequence[Step], ledger: Ledger) -> Statuses:
    """What is done already. A waiting step may yet prove cached, if those before it change nothing."""
    return {step.name: Status(step.action, "cached" if ledger.check_off(step) else "waiting") for step in steps}


def run_steps(
    steps: Sequence[Step], ledger: Ledger, workers: Workers, statuses: Statuses, watch: Callable[[Statuses], object]
) -> None:
    needs, running = {step.name: step.needs() for step in steps}, dict[Future[int], Step]()
    # The step with the most training still behind it goes first, so that the workers finish together.
    urgency: dict[str, int] = {}
    for step in reversed(steps):
        later = max((own for name, own in urgency.items() if step.name in needs[name]), default=0)
        urgency[step.name] = later + (20 if step.action == "train" else 1)
    while True:
        ready, taken = [], {statuses[step.name].folder for step in running.values()}
        failed = {status.folder for status in statuses.values() if status.state == "failed"}
        for step in steps:
            status = statuses[step.name]
            if status.state != "waiting":
                continue
            if any(statuses[name].state in ("failed", "skipped") for name in needs[step.name]):
                status.state = "skipped"
            elif needs[step.name] <= ledger.done.keys():
                status.folder = status.folder or ledger.folder(step)
                if status.folder in taken:  # by the same step for another pair of languages
                    continue
                if ledger.check_off(step, status.folder):
                    status.state = "cached"
                elif status.folder in failed:
                    status.state = "skipped"
                else:
                    ready.append(step)
                    taken.add(status.folder)
        for place, step in enumerate(sorted(ready, key=lambda step: -urgency[step.name])):
            job = Job(step.action, str(statuses[step.name].folder), ledger.arguments(step))
            if future := workers.start(job, len(ready) - place):
                running[future], statuses[step.name].state = step, "running"
        watch(statuses)
        if not running:
            return
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            _close(step := running.pop(future), future, ledger, statuses[step.name])


def _close(step: Step, future: Future[int], ledger: Ledger, status: Status) -> None:
    assert status.folder
    status.state = "done" if ledger.check_off(step) else "failed"
    if status.state == "done":
        return
    if error := future.exception():
        status.reason = str(error)
    elif future.result() < 0:
        status.reason = f"It was killed by signal {-future.result()}, perhaps for want of memory."
    else:
        status.reason = f"{last_words(status.folder)} (see {log_path(status.folder)})"

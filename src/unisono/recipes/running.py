"""Run a recipe."""

import json
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unisono.cluster import Cluster
from unisono.corpus.reading import check_aligned
from unisono.errors import UnisonoError
from unisono.recipes.names import Names
from unisono.recipes.planning import Plan
from unisono.recipes.recipe import KINDS, read_recipes
from unisono.recipes.scheduling import Statuses, run_steps, survey
from unisono.recipes.steps import Ledger, Step
from unisono.recipes.workers import ClusterWorkers, LocalWorkers, Workers
from unisono.text.claims import locking, refuse_strangers
from unisono.text.files import PathLike, copy_whole, read_text

_PRODUCTS = "results.json", "report.html"
_MARK = "steps/made-by-unisono"


@dataclass(frozen=True)
class Outcome:
    steps: Statuses
    results: dict[str, dict[str, Any]]  # as in results.json, for the systems that could be made


def run_recipe(
    recipe: PathLike,
    data: PathLike,
    output: PathLike,
    *,
    cluster: str | None = None,
    cores: int | None = None,
    dry_run: bool = False,
    watch: Callable[[Statuses], object] = lambda _: None,
) -> Outcome:
    """Run the steps that are not done, and write results.json and report.html into `output`.

    A step that fails raises nothing: see the outcome's `steps`. `watch` is shown them about once a second.
    """
    plan, folder = Plan(read_recipes(recipe), Path(data).resolve()), Path(output).resolve()
    if cores is not None and cores < 1:
        raise UnisonoError("cores must be at least 1.")
    for texts in (texts for names in plan.pairs for texts in (names.dev, names.test)):
        if given := [text for text in texts if isinstance(text, Path)]:
            check_aligned(given)
    ledger = Ledger(folder / "steps")
    if dry_run:
        return Outcome(survey(plan.steps, ledger), {})
    refuse_strangers(folder, _PRODUCTS, _PRODUCTS if (folder / _MARK).exists() else (), "run")
    with ExitStack() as stack:
        workers: Workers = (
            ClusterWorkers(stack.enter_context(closing(Cluster(cluster)))) if cluster else LocalWorkers(cores)
        )
        (folder / _MARK).parent.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).touch()
        stack.enter_context(locking(folder / "steps/lock", output))
        statuses = survey(plan.steps, ledger)
        for name in _PRODUCTS:  # an earlier recipe's results must not pass for this one's
            (folder / name).unlink(missing_ok=True)
        run_steps(plan.steps, ledger, workers, statuses, watch)
        if not (last := _report_step(plan, ledger)):
            return Outcome(statuses, {})
        statuses |= survey([last], ledger)
        run_steps([last], ledger, workers, statuses, watch)
        if last.name not in ledger.done:
            return Outcome(statuses, {})
        for name in _PRODUCTS:
            copy_whole(ledger.done[last.name][0] / name, folder / name)
    return Outcome(statuses, json.loads(read_text(folder / "results.json")))


def _report_step(plan: Plan, ledger: Ledger) -> Step | None:
    """For the systems that could be made."""
    pairs = [pair for names in plan.pairs if (pair := _pair_results(names, ledger))["systems"]]
    recipe = plan.pairs[0].recipe
    arguments = {
        "pairs": pairs,
        "sweeps": recipe.sweeps,
        "findings": [finding.model_dump() for finding in recipe.file.findings],
        "title": recipe.file.title,
        "tables": {title: recipe.expand(names) for title, names in recipe.file.tables.items()},
    }
    return Step("results.report", "report", arguments) if pairs else None


def _pair_results(names: Names, ledger: Ledger) -> dict[str, Any]:
    """The fields of `results.Pair`."""
    entries, first = names.recipe.entries, names.recipe.file.baseline or "baseline"
    scored = [name for name, entry in entries.items() if not isinstance(entry, tuple(KINDS["corpora"]))]
    outputs = {name: made for name in sorted(scored, key=lambda name: name != first) if (made := names.output(name))}
    systems = {name: made for name, made in outputs.items() if made.step in ledger.done}
    papers = {name: entries[name].paper for name in systems}
    return {
        "prefix": names.prefix,
        "to": names.pair[1],
        "systems": systems,
        "folders": [ledger.done[made.step][0].name for made in systems.values()],
        "dev": names.dev,
        "test": names.test,
        "papers": {name: own.get(names.pair[0]) if isinstance(own, dict) else own for name, own in papers.items()},
        "missing": [name for name in outputs if name not in systems],
    }

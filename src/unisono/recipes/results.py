"""Score a recipe's systems on the test set, and judge its findings."""

import json
import os
import statistics
from pathlib import Path
from typing import Any

from unisono.metrics.diversity import swapped_bleu
from unisono.metrics.scoring import score
from unisono.recipes.findings import Term, parse_comparison
from unisono.recipes.systems import System, read_output
from unisono.report.study import render_report
from unisono.text.files import read_lines, write_lines, write_whole

Results = dict[str, dict[str, Any]]


def write_results(
    folder: Path,
    systems: dict[str, str],
    references: list[str],
    to: str,
    papers: dict[str, float | None],
    folders: list[str],
    sweeps: dict[str, list[str]],
    findings: list[dict[str, Any]],
    **page: Any,
) -> None:
    """`references` are those of dev and test. Gains are over the system named baseline, or else the first.

    The results name the systems' `folders`, so those are an argument: a change in them must make a new step.
    """
    dev, test = (list(read_lines(path)) for path in references)
    write_lines(folder / "reference.txt", test)
    outputs = {
        name: read_output(systems[name], "test") for name in sorted(systems, key=lambda name: name != "baseline")
    }
    scores = score(outputs, test, to=to, metrics=["bleu", "chrf"])
    results: Results = scores.as_json()
    for name, result in results.items():
        system = System.read(systems[name], dev, to)
        members = [model.partition("@")[0] for model in system.models]
        for key, path in ("output", Path(systems[name], "test.txt")), ("reference", folder / "reference.txt"):
            result[key] = Path(os.path.relpath(path, folder.parent.parent)).as_posix()
        result |= system.model_dump(exclude={"format"}) | {"members": members, "paper": papers.get(name)}
        result["models"] = [f"{folder.parent.name}/{model}" if "@" in model else model for model in system.models]
        if len(members) > 1 and set(members) <= outputs.keys():
            result["diversity"] = swapped_bleu([outputs[member] for member in members], [test], to)
            result["gain"] = result["bleu"] - statistics.mean(results[member]["bleu"] for member in members)
    verdicts = [
        (finding["claim"], {text: _margin(parse_comparison(text), results, sweeps) for text in finding["holds"]})
        for finding in findings
    ]
    with write_whole(folder / "results.json") as file:
        json.dump(results, file, ensure_ascii=False, indent=1)
    with write_whole(folder / "report.html") as file:
        file.write(render_report(results, verdicts, scores.signatures, **page))


def _margin(terms: list[Term], results: Results, sweeps: dict[str, list[str]]) -> float | None:
    """None if a step that it needs has failed, or a system has no such measure."""
    total = 0.0
    for sign, name, measure in terms:
        values: list[Any] = [results.get(own, {}).get(measure) for own in sweeps.get(name, [name])]
        if None in values:
            return None
        total += sign * statistics.mean(values)
    return total

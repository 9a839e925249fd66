"""Score a recipe's systems on the test set, and judge its findings."""

import json
import os
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from unisono.metrics.diversity import swapped_bleu
from unisono.metrics.scoring import score
from unisono.recipes.findings import Term, parse_comparison
from unisono.recipes.systems import System, read_output
from unisono.report.study import Section, render_report
from unisono.text.files import read_lines, write_lines, write_whole

Results = dict[str, dict[str, Any]]


class Pair(NamedTuple):
    """The systems of one pair of languages, with the baseline first."""

    prefix: str  # of their names in results.json
    to: str
    systems: dict[str, str]
    folders: list[str]  # the results name these, so a change in them must make a new step
    dev: list[str]
    test: list[str]
    papers: dict[str, float | None]
    missing: list[str]


def write_results(
    folder: Path, pairs: list[dict[str, Any]], sweeps: dict[str, list[str]], findings: list[dict[str, Any]], **page: Any
) -> None:
    everything, sections = Results(), []
    for pair in (Pair(**own) for own in pairs):
        outputs = {name: read_output(path, "test") for name, path in pair.systems.items()}
        source, reference = (list(read_lines(path)) for path in pair.test)
        results = _measured(pair, outputs, reference, folder)
        verdicts = [
            (own["claim"], {text: _margin(parse_comparison(text), results, sweeps) for text in own["holds"]})
            for own in findings
        ]
        everything |= {pair.prefix + name: result for name, result in results.items()}
        sections.append(Section(pair.prefix.rstrip("/"), results, verdicts, pair.missing, source, reference, outputs))
    with write_whole(folder / "results.json") as file:
        json.dump(everything, file, ensure_ascii=False, indent=1)
    with write_whole(folder / "report.html") as file:
        file.write(render_report(sections, **page))


def _measured(pair: Pair, outputs: dict[str, list[str]], test: list[str], folder: Path) -> Results:
    dev, reference = list(read_lines(pair.dev[1])), folder / f"{pair.prefix}reference.txt"
    write_lines(reference, test)
    results: Results = score(outputs, test, to=pair.to, metrics=["bleu", "chrf"]).as_json()
    for name, result in results.items():
        system = System.read(pair.systems[name], dev, pair.to)
        members = [model.partition("@")[0] for model in system.models]
        for key, path in ("output", Path(pair.systems[name], "test.txt")), ("reference", reference):
            result[key] = Path(os.path.relpath(path, folder.parent.parent)).as_posix()
        result |= system.model_dump(exclude={"format"}) | {"members": members, "paper": pair.papers[name]}
        result["models"] = [f"{folder.parent.name}/{model}" if "@" in model else model for model in system.models]
        if len(members) > 1 and set(members) <= outputs.keys():
            result["diversity"] = swapped_bleu([outputs[member] for member in members], [test], pair.to)
            result["gain"] = result["bleu"] - statistics.mean(results[member]["bleu"] for member in members)
    return results


def _margin(terms: list[Term], results: Results, sweeps: dict[str, list[str]]) -> float | None:
    """None if a step that it needs has failed, or a system has no such measure."""
    total = 0.0
    for sign, name, measure in terms:
        values: list[Any] = [results.get(own, {}).get(measure) for own in sweeps.get(name, [name])]
        if None in values:
            return None
        total += sign * statistics.mean(values)
    return total

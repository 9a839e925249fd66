"""What the steps do: each calls the function behind a command, and writes into its own folder.

A system's folder holds its output as dev.txt and test.txt, and system.json.
"""

import shutil
import time
from pathlib import Path
from typing import Any

import unisono
from unisono.recipes.systems import System, combine_command, read_output, translate_command
from unisono.text.files import read_lines, write_lines


def filter(folder: Path, threads: int, pairs: list[str], **options: Any) -> None:
    from unisono.report.filtering import render_report

    unisono.filter_corpus(pairs[0], pairs[1], folder, report=render_report, **options)


def select(folder: Path, threads: int, files: list[str], names: list[str], **options: Any) -> None:
    unisono.select_text(files, [folder / name for name in names], **options)


def synthesize(folder: Path, threads: int, **options: Any) -> None:
    unisono.synthesize(output=folder, threads=threads, **options)


def train(folder: Path, free_threads: int, threads: int | None = None, **options: Any) -> None:
    unisono.train(output=folder, threads=threads or free_threads, **options)


def average(folder: Path, threads: int, **options: Any) -> None:
    unisono.average(output=folder, threads=threads, **options)


def translate(
    folder: Path,
    threads: int,
    dev: list[str],
    test: str,
    beam: int,
    length_penalty: float | None = None,
    **options: Any,
) -> None:
    ensemble, seconds = unisono.Ensemble(threads=threads, **options), 0.0
    for name, source in ("dev", dev[0]), ("test", test):
        start = time.process_time()
        write_lines(folder / f"{name}.txt", ensemble.translate(read_lines(source), beam, length_penalty=length_penalty))
        seconds = time.process_time() - start
    command = translate_command(folder.parent.parent, **options, beam=beam, length_penalty=length_penalty)
    System(models=[Path(model).name for model in ensemble.models], seconds=seconds, command=command).save(
        folder / "system.json"
    )


def tune(
    folder: Path, threads: int, dev: list[str], test: str, beam: int, budget: float | None, **options: Any
) -> None:
    source, reference = (list(read_lines(path)) for path in dev)
    pool = unisono.Ensemble(threads=threads, **options)
    profile = unisono.tune_ensemble(pool, source, reference, to=options["target_language"], beam=beam, budget=budget)
    profile.save(folder / "profile.json")
    del pool
    translate(folder, threads, dev, test, beam, profile=str(folder / "profile.json"), **options)


def combine(folder: Path, threads: int, systems: dict[str, str], dev: list[str], test: str, to: str) -> None:
    def outputs(split: str) -> dict[str, list[str]]:
        return {name: read_output(path, split) for name, path in systems.items()}

    profile = unisono.tune(outputs("dev"), list(read_lines(dev[1])), to=to, source=read_lines(dev[0]))
    profile.save(folder / "profile.json")
    for split, source in ("dev", dev[0]), ("test", test):
        write_lines(folder / f"{split}.txt", unisono.combine(outputs(split), to, read_lines(source), profile))
    command = combine_command(folder.parent.parent, systems, to, folder / "profile.json")
    # Its own dev output has seen the reference, so it would flatter a choice.
    System(dev_bleu=profile.trials[profile.method]["bleu"].score, command=command).save(folder / "system.json")


def choose(folder: Path, threads: int, systems: dict[str, str], dev: list[str], test: str, to: str) -> None:
    reference = list(read_lines(dev[1]))
    found = {name: System.read(path, reference, to) for name, path in systems.items()}
    best = max(found, key=lambda name: found[name].dev_bleu or 0)
    shutil.copytree(systems[best], folder)
    found[best].model_copy(update={"chosen": best}).save(folder / "system.json")


def report(folder: Path, threads: int, **options: Any) -> None:
    from unisono.recipes.results import write_results

    write_results(folder, **options)

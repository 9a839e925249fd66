"""What a step records about a system that it made."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from unisono.metrics.scoring import corpus_bleu
from unisono.text.files import PathLike, read_lines
from unisono.text.stored import Stored

_OPTIONS = {"source_language": "from", "target_language": "to"}


class System(Stored):
    models: list[str] = Field(default_factory=list)  # their folders' names
    seconds: float | None = None  # of processor time, to translate the test set
    dev_bleu: float | None = None
    chosen: str | None = None
    command: str | None = None  # that runs it on other text, from the output folder

    @classmethod
    def read(cls, folder: PathLike, dev_reference: list[str], to: str) -> Self:
        """With its dev BLEU."""
        system = cls.load(Path(folder, "system.json"))
        if system.dev_bleu is None:
            return system.model_copy(update={"dev_bleu": corpus_bleu(read_output(folder, "dev"), dev_reference, to)})
        return system


def translate_command(root: Path, models: list[Any], **options: Any) -> str:
    """For the `options` of an `Ensemble` and of its search. Paths in `root` are given from there."""

    def short(path: str) -> str:
        return str(Path(path).relative_to(root)) if Path(path).is_relative_to(root) else path

    words = ["unisono", "translate"]
    for model in models:
        words += ["-m", short(model) if isinstance(model, str) else f"{model[0]}:{model[1]}={short(model[2])}"]
    for key, value in options.items():
        if value is not None:
            text = ",".join(map(str, value)) if isinstance(value, list) else short(str(value))
            words += [f"--{_OPTIONS.get(key, key.replace('_', '-'))}", text]
    return shlex.join(words)


def combine_command(root: Path, systems: Iterable[str], to: str, profile: Path) -> str:
    """It expects each system's output as NAME.txt, and their input as source.txt."""
    options = ["--to", to, "--source", "source.txt", "--profile", str(profile.relative_to(root))]
    return shlex.join(["unisono", "combine", *(f"{name}.txt" for name in systems), *options])


def read_output(folder: PathLike, split: str) -> list[str]:
    return list(read_lines(Path(folder, f"{split}.txt")))

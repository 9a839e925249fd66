"""What a step records about a system that it made."""

from pathlib import Path
from typing import Self

from pydantic import Field

from unisono.metrics.scoring import corpus_bleu
from unisono.text.files import PathLike, read_lines
from unisono.text.stored import Stored


class System(Stored):
    models: list[str] = Field(default_factory=list)  # their folders' names
    seconds: float | None = None  # of processor time, to translate the test set
    dev_bleu: float | None = None
    chosen: str | None = None

    @classmethod
    def read(cls, folder: PathLike, dev_reference: list[str], to: str) -> Self:
        """With its dev BLEU."""
        system = cls.load(Path(folder, "system.json"))
        if system.dev_bleu is None:
            return system.model_copy(update={"dev_bleu": corpus_bleu(read_output(folder, "dev"), dev_reference, to)})
        return system


def read_output(folder: PathLike, split: str) -> list[str]:
    return list(read_lines(Path(folder, f"{split}.txt")))

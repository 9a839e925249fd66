"""A run's folder. It is a model too: that of its best checkpoint.

config.json, ...      the model, apart from its weights
model.safetensors     the best checkpoint's weights
checkpoint-STEP/      each a model
run.json, curve.svg   the plan and the progress
work/                 the encoded data and the state to resume from, until the run ends
"""

import logging
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from unisono.errors import UnisonoError
from unisono.models.folders import WEIGHTS, checkpoints_of, copy_settings, write_tensors
from unisono.report.plots import learning_curve
from unisono.text.claims import locking
from unisono.text.files import DRAFT, copy_whole, new_folder, write_whole
from unisono.text.stored import Record, Stored
from unisono.training.batches import Cursor
from unisono.training.corpora import Corpus
from unisono.training.settings import Settings


class Plan(Record):
    """A run resumes only under the same plan. Files and models are named by digests of their content."""

    settings: Settings
    corpora: list[Corpus]
    dev: Corpus | None
    init: str | None
    vocabulary: str | None
    language_models: list[str | None] = []  # noqa: RUF012


class Point(Record):
    """The figures at a checkpoint. Losses are cross-entropies of a token, in nats."""

    step: int
    epochs: float
    seconds: float
    tokens_per_second: float
    loss: float
    dev_loss: float | None = None
    bleu: float | None = None
    rewards: dict[str, float] = {}  # noqa: RUF012  # of dual learning: mean log-probabilities of a sentence

    def describe(self) -> str:
        text = (
            f"Update {self.step}, epoch {self.epochs:.1f}, {self.tokens_per_second:,.0f} tokens/s: loss {self.loss:.3f}"
        )
        text += "".join(f", {name} {value:.1f}" for name, value in self.rewards.items())
        text += "" if self.dev_loss is None else f", dev loss {self.dev_loss:.3f}"
        return text + ("" if self.bleu is None else f", dev BLEU {self.bleu:.2f}")


class Progress(Stored):
    """run.json"""

    complaint: ClassVar[str] = "{path} is damaged ({detail})."

    plan: Plan
    lanes: int  # decides where dropout falls, so a run keeps its number wherever it resumes
    step: int = 0
    cursor: Cursor = Cursor()
    epochs: float = 0
    seconds: float = 0
    setup_seconds: float = 0  # up to the end of the first update
    points: list[Point] = []  # noqa: RUF012
    cooling: tuple[int, int] | None = None  # the updates at which dev stalled, and at which the run is to end
    finished: bool = False

    def best(self) -> Point:
        """By BLEU, and else the latest."""
        return max(self.points, key=lambda point: (point.bleu or 0, point.step))


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self.work = folder, folder / "work"
        self._state, self._record = self.work / "state.safetensors", folder / "run.json"

    def create(self, fresh: Progress, describe: Callable[[Path], None]) -> None:
        """Make the folder, unless it holds a run of the same plan. `describe` writes the model's settings and data."""
        if not self._record.exists():
            with new_folder(self.folder) as draft:
                describe(draft)
                fresh.save(draft / self._record.name)
        stored = Progress.load(self._record).plan
        old, new = (dict(plan) | dict(plan.settings) | {"settings": None} for plan in (stored, fresh.plan))
        if changed := [key for key in new if new[key] != old[key]]:
            raise UnisonoError(
                f"{self.folder} holds a run that differs in {', '.join(changed)}. "
                "Choose another folder; --init builds on a finished run."
            )

    def held(self) -> AbstractContextManager[None]:
        return locking(self.folder / "run.lock", self.folder)

    def resume(self) -> Progress:
        """Put the folder back as it was when the state was last saved."""
        progress = Progress.load(self._record)
        if self._state.exists() and not progress.finished:
            try:
                with safe_open(self._state, "pt") as file:
                    progress = Progress.model_validate_json(file.metadata()["progress"])
            except SafetensorError:
                raise UnisonoError(f"{self._state} is damaged. Start from a checkpoint, with --init.") from None
            logging.getLogger("unisono").info("Resuming after update %d.", progress.step)
        elif progress.step and not progress.finished:
            raise UnisonoError(f"{self._state} is missing. Start from a checkpoint, with --init.")
        for draft in [*self.folder.glob(f"{DRAFT}*"), *self.work.glob(f"{DRAFT}*")]:
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
        if not progress.finished or self.work.exists():
            self._publish(progress)
        return progress

    def state(self) -> dict[str, Tensor]:
        return load_file(self._state)

    def write_checkpoint(self, step: int, weights: Mapping[str, Tensor]) -> Path:
        with new_folder(folder := self.folder / f"checkpoint-{step}") as draft:
            copy_settings(self.folder, draft)
            write_tensors(draft / WEIGHTS, weights)
        return folder

    def save(self, progress: Progress, state: Mapping[str, Tensor]) -> None:
        """The state holds the progress too, so that one rename commits both."""
        write_tensors(self._state, state, progress=progress.model_dump_json())
        self._publish(progress)

    def _publish(self, progress: Progress) -> None:
        kept = [point.step for point in progress.points[-progress.plan.settings.keep :]]
        if progress.points:
            kept.append(progress.best().step)
            copy_whole(self.folder / f"checkpoint-{kept[-1]}" / WEIGHTS, self.folder / WEIGHTS)
            with write_whole(self.folder / "curve.svg") as file:
                file.write(learning_curve([point.model_dump() for point in progress.points]))
        for step, folder in checkpoints_of(self.folder).items():
            if step not in kept:  # renamed first, so that half of it never passes for a checkpoint
                shutil.rmtree(folder.rename(folder.with_name(f"{DRAFT}{step}")))
        progress.save(self._record)
        if progress.finished:
            shutil.rmtree(self.work)

"""Update, save and validate until the budget is spent or dev stops improving."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import fmean

import torch
from torch import Tensor

from unisono.training.batches import Batch
from unisono.training.learner import Learner
from unisono.training.optimizer import learning_rate
from unisono.training.run import Point, Progress, Run
from unisono.training.store import Pairs
from unisono.training.team import Team
from unisono.training.validation import DevSet

_CHECKPOINTS, _MAX_STEPS_APART = 10, 1000  # unless the settings say when
_SECONDS_AT_RISK = 300  # the state is saved at least this often


class Loop:
    def __init__(self, run: Run, progress: Progress, learner: Learner, team: Team, began: float) -> None:
        """`began` is when this process took up the run, by `time.monotonic`."""
        self._run, self._progress, self._learner, self._team = run, progress, learner, team
        self._settings, self._began = progress.plan.settings, began - progress.seconds
        self._closing = 0.0  # the seconds that a checkpoint takes, which a time budget must leave
        if progress.step:
            stored = run.state()
            with torch.no_grad():
                for name, tensor in self._state().items():
                    tensor.copy_(stored[name])

    def _state(self) -> dict[str, Tensor]:
        return self._learner.weights | self._learner.optimizer.state

    def _note(self, **changes: object) -> None:
        self._progress = self._progress.model_copy(update=changes)

    def _share(self, at: Progress | Point) -> float:
        """How much of the run is over."""
        settings, setup = self._settings, self._progress.setup_seconds
        seconds = settings.minutes and max(60 * settings.minutes - setup - self._closing, 1e-3)
        budgets = (at.step, settings.steps), (at.epochs, settings.epochs), (max(0, at.seconds - setup), seconds)
        return max(used / budget for used, budget in budgets if budget)

    def _checkpoint_is_due(self) -> bool:
        settings, now = self._settings, self._progress
        last = now.points[-1] if now.points else Progress(plan=now.plan, lanes=now.lanes)
        if self._share(now) < settings.save_after:
            return False
        if settings.save_steps or settings.save_minutes:
            by_step = bool(settings.save_steps and now.step % settings.save_steps == 0)
            return by_step or bool(settings.save_minutes and now.seconds - last.seconds >= 60 * settings.save_minutes)
        tenth = int(self._share(now) * _CHECKPOINTS) > int(self._share(last) * _CHECKPOINTS + 0.1)  # shares drift
        # Validating a large model takes long enough to eat a short time budget.
        affordable = not settings.minutes or now.seconds - last.seconds > 10 * self._closing
        return (tenth and affordable) or now.step - last.step >= _MAX_STEPS_APART

    def _stalled(self) -> bool:
        """Whether neither BLEU nor the loss has improved lately."""
        old, new = self._progress.points[: -self._settings.patience], self._progress.points[-self._settings.patience :]
        if not old or old[0].bleu is None:
            return False
        bleu = max(point.bleu or 0 for point in new) > max(point.bleu or 0 for point in old)
        return not bleu and min(point.dev_loss or 0 for point in new) >= min(point.dev_loss or 0 for point in old)

    def finish(
        self,
        batches: Iterator[Batch],
        dev: tuple[DevSet, Pairs] | None,
        on_progress: Callable[[float], object],
    ) -> Progress:
        loss, tokens, busy, saved = 0.0, 0.0, 0.0, self._progress.seconds
        earned: list[Mapping[str, float]] = []
        while not self._progress.finished:
            step, start = self._progress.step + 1, time.monotonic()
            lessons, cursor, epochs, rewards = next(batches)
            earned.append(rewards)
            rate = learning_rate(self._settings, step, min(self._share(self._progress), 1))
            if cooling := self._progress.cooling:
                rate *= (cooling[1] - step + 1) / (cooling[1] - cooling[0])
            summed, count = self._learner.update(lessons, step, rate)
            loss, tokens, busy = loss + summed, tokens + count, busy + time.monotonic() - start
            seconds = self._team.by_first(lambda: time.monotonic() - self._began)
            self._note(step=step, cursor=cursor, epochs=epochs, seconds=seconds)
            self._note(setup_seconds=self._progress.setup_seconds or seconds)
            self._note(finished=self._share(self._progress) >= 1 or bool(cooling and step >= cooling[1]))
            on_progress(min(self._share(self._progress), 1))
            if self._progress.finished or self._checkpoint_is_due():
                point = Point(
                    step=step,
                    epochs=epochs,
                    seconds=seconds,
                    tokens_per_second=tokens / busy,
                    loss=loss / tokens,
                    rewards={key: fmean(own[key] for own in earned) for key in rewards},
                )
                dev_loss = self._learner.loss(dev[1]) if dev and len(dev[1].ids) else None
                self._progress, self._closing = self._team.by_first(
                    partial(self._checkpoint, point.model_copy(update={"dev_loss": dev_loss}), dev and dev[0])
                )
                loss, tokens, busy, saved, earned = 0.0, 0.0, 0.0, seconds, []
            elif seconds - saved > _SECONDS_AT_RISK:
                self._team.by_first(lambda: self._run.save(self._progress, self._state()))
                saved = seconds
        return self._progress

    def _checkpoint(self, point: Point, dev: DevSet | None) -> tuple[Progress, float]:
        """The progress with the new point, and the seconds that this took."""
        log, folder = logging.getLogger("unisono"), self._run.write_checkpoint(point.step, self._learner.weights)
        point = point.model_copy(update={"bleu": dev and dev.bleu(folder, beam=1)})
        self._note(points=[*self._progress.points, point])
        log.info(point.describe())
        if not self._progress.finished and not self._progress.cooling and self._stalled():
            log.info("Ending early: the last %d checkpoints gained nothing on dev.", self._settings.patience)
            if self._settings.decay == "linear":  # much of the gain comes as the rate falls, so that is not skipped
                self._note(cooling=(point.step, point.step + -(-point.step // 4)))
            else:
                self._note(finished=True)
        self._run.save(self._progress, self._state())
        if self._progress.finished:
            log.info("%s holds the model of update %d.", self._run.folder, self._progress.best().step)
        return self._progress, time.monotonic() - self._began - point.seconds

"""Choose checkpoints, and average them."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from unisono.errors import UnisonoError
from unisono.models.folders import checkpoints_of, find_folder, run_of
from unisono.models.importers.own import usual_languages
from unisono.text.files import PathLike, as_paths, new_folder
from unisono.training.corpora import make_corpus
from unisono.training.mean import write_mean
from unisono.training.run import Progress
from unisono.training.validation import DevSet

_USUAL_COUNT = 5
_COUNTS = 2, 3, 5, 10, 15, 20  # that dev chooses among
_BEAM = 4


@dataclass(frozen=True)
class Average:
    inputs: list[Path]
    bleu: float | None = None  # on dev, as is the next
    best_input: tuple[Path, float] | None = None


def average(
    models: Sequence[PathLike] | PathLike,
    output: PathLike,
    *,
    last: int | None = None,
    best: int | None = None,
    dev: Sequence[PathLike] | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    threads: int | None = None,
    device: str = "auto",
    encoding: str = "utf-8",
) -> Average:
    """Write the mean of the `last` or `best` checkpoints of each run, and of the models named beside them.

    With neither number, `dev` (a source and a target file) chooses. Without that, a run gives its last five.
    """
    if (last and best) or any(count is not None and count < 1 for count in (last, best)):
        raise UnisonoError("Give either --last or --best, with a number from 1 up.")
    named = [find_folder(model) for model in as_paths(models)]
    series = _series(named)
    everything = [model for own in series for model in own]
    if (last or best or 0) > max(map(len, series)):
        logging.getLogger("unisono").info("There are only %d to average.", max(map(len, series)))

    def pick(count: int, key: Callable[[Path], float] | None = None) -> list[Path]:
        return [model for own in series for model in sorted(sorted(own, key=key or own.index)[-count:], key=own.index)]

    with new_folder(output) as folder:
        if not dev:
            runs = any(map(checkpoints_of, named))
            chosen = pick(best, _recorded_bleu) if best else pick(last or (_USUAL_COUNT if runs else len(named)))
            write_mean(chosen, folder)
            return Average(chosen)
        source, target = usual_languages(everything[-1], source_language, target_language)
        if not (source and target):
            raise UnisonoError("Measuring this model on dev needs --from and --to.")
        corpus = make_corpus(*dev, source_language=source, target_language=target, encoding=encoding)
        dev_set = DevSet(corpus, device, threads)

        @cache
        def bleu(*inputs: Path) -> float:
            with tempfile.TemporaryDirectory(dir=folder) as trial:
                write_mean(inputs, Path(trial))
                return dev_set.bleu(Path(trial), _BEAM)

        if last or best:
            chosen = pick(best, bleu) if best else pick(last or 0)
            leader = max(chosen, key=bleu)
        else:
            leader = max(reversed(pick(max(_COUNTS))), key=bleu)
            chosen = max([*map(pick, _COUNTS), [leader]], key=lambda inputs: bleu(*inputs))
        write_mean(chosen, folder)
        return Average(chosen, bleu(*chosen), (leader, bleu(leader)))


def _series(named: Sequence[Path]) -> list[list[Path]]:
    """The checkpoints of each run by step, and the other models in the order given."""
    if not named:
        raise UnisonoError("Give at least one run or model.")
    series: dict[Path | None, dict[Path, None]] = {}
    for folder in map(Path.resolve, named):
        for model in checkpoints_of(folder).values() or [folder]:
            series.setdefault(run_of(model), {})[model] = None
    return [
        [model for model in (checkpoints_of(run).values() if run else own) if model in own]
        for run, own in series.items()
    ]


def _recorded_bleu(model: Path) -> float:
    record = (run_of(model) or model) / "run.json"
    for point in Progress.load(record).points if record.exists() else ():
        if model.name == f"checkpoint-{point.step}" and point.bleu is not None:
            return point.bleu
    raise UnisonoError(f"No BLEU is recorded for {model}, so --best needs --dev.")

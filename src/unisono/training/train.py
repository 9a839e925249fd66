"""From raw text to a trained model."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from unisono.decoding.legs import serves
from unisono.decoding.loading import blaming
from unisono.errors import UnisonoError
from unisono.models.direction import Direction
from unisono.models.folders import find_folder, model_digest
from unisono.models.importers import import_checkpoint
from unisono.models.importers.checkpoint import Checkpoint
from unisono.models.importers.own import trained_with_muon
from unisono.text.files import PathLike
from unisono.training import start
from unisono.training.batches import batches
from unisono.training.corpora import Corpus, make_corpus
from unisono.training.dual import Game, Side, round_trip_reader
from unisono.training.fluency import fluency_digest, load_fluency
from unisono.training.learner import Learner, lanes_for
from unisono.training.loop import Loop
from unisono.training.precision import choose_type
from unisono.training.run import Plan, Progress, Run
from unisono.training.settings import choose_settings
from unisono.training.store import Pairs, Store, write_store
from unisono.training.team import Team
from unisono.training.validation import DevSet


def train(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    source_language: str,
    target_language: str,
    dev: Sequence[PathLike] | None = None,
    corpora: Sequence[str | Mapping[str, Any]] = (),
    weight: float = 1,
    tag: str | None = None,
    preset: str = "tiny",
    init: PathLike | None = None,
    vocabulary: PathLike | None = None,
    source_lm: PathLike | None = None,
    target_lm: PathLike | None = None,
    precision: str = "auto",
    threads: int | None = None,
    device: str = "auto",
    encoding: str = "utf-8",
    on_progress: Callable[[float], object] = lambda _: None,
    **settings: Any,
) -> Progress:
    """Train into the folder `output`, or resume the run there. `settings` are fields of `Settings`.

    `dev` is a source and a target file. Each of the further `corpora` is a mapping of `Corpus`'s fields, or a
    string as on the command line. `on_progress` is told which share of the run is over.

    With `dual=True`, `source` and `target` are monolingual texts, and the `corpora` join each update.
    """
    began, team, run = time.monotonic(), Team(device, threads), Run(Path(output))
    main = make_corpus(
        source,
        target,
        source_language=source_language,
        target_language=target_language,
        weight=weight,
        tag=tag,
        encoding=encoding,
    )
    texts = [main, *(main.parse_another(own) if isinstance(own, str) else main.but(**own) for own in corpora)]
    dev_text = main.but(*dev, tag=tag) if dev else None
    if init and vocabulary:
        raise UnisonoError("A fine-tuned model keeps its parent's vocabulary. Give --init or --vocabulary, not both.")
    parent, lender = (find_folder(model) if model else None for model in (init, vocabulary))
    after_adam = bool(parent and not trained_with_muon(parent))
    chosen = choose_settings(preset, settings, fine_tuning=bool(parent), gently=after_adam)
    monolingual, lms = main.sides() if chosen.dual else [], [source_lm, target_lm]
    if chosen.dual and not parent:
        raise UnisonoError("Dual learning starts from a model that translates both ways. Name it with --init.")
    if any(lms) and not chosen.dual:
        raise UnisonoError("Language models reward dual learning alone. Add --dual.")
    texts = monolingual + texts[chosen.dual :]
    dtype = choose_type(precision, team.device, only_muon=chosen.optimizer == "muon" and not after_adam)
    dev_set = dev_text and DevSet(dev_text, str(team.device), team.threads)

    def describe(folder: Path) -> None:
        if parent:
            for way in ((own.source_language, own.target_language) for own in monolingual):
                if not serves(str(parent), way):
                    raise UnisonoError(
                        f"Dual learning needs a model that translates {' into '.join(way)}, and {init} does not."
                    )
            start.describe_child(folder, parent, texts)
        else:
            start.describe_new(folder, chosen, texts, lender)
        with blaming(str(init)):
            readers = [_reader(folder, corpus) for corpus in texts]
        if monolingual:
            readers[:2] = round_trip_reader(*readers[:2]), round_trip_reader(*readers[1::-1])
        for number, (corpus, reader) in enumerate(zip(texts, readers, strict=True)):
            write_store(Run(folder).work / str(number), corpus, reader, chosen.max_length)

    def prepare() -> Progress:
        plan = Plan(
            settings=chosen,
            corpora=[corpus.by_content() for corpus in texts],
            dev=dev_text and dev_text.by_content(),
            init=model_digest(parent) if parent else None,
            vocabulary=model_digest(lender, weights=False) if lender else None,
            language_models=[fluency_digest(lm) if lm else None for lm in lms if chosen.dual],
        )
        run.create(Progress(plan=plan, lanes=lanes_for(team, chosen)), describe)
        held.enter_context(run.held())
        return run.resume()

    with ExitStack() as held:
        progress = team.by_first(prepare)
        if progress.finished:
            logging.getLogger("unisono").info("%s is finished already.", output)
            return progress
        checkpoint = _reader(run.folder, main)
        weights = start.parent_weights(parent) if parent else start.new_weights(chosen, len(checkpoint.target.numbers))
        with blaming(str(init)):
            checkpoint.check(checkpoint.rename(weights))
        stores = [Store(run.work / str(number)) for number in range(len(texts))]
        targets = np.unique(np.concatenate([store.targets for store in stores]))
        learner = Learner(checkpoint, weights, chosen, team, dtype, progress.lanes, targets)
        del weights
        paired = slice(len(monolingual), None)
        stream = batches(stores[paired], [corpus.weight for corpus in texts[paired]], chosen, progress.cursor)
        if monolingual:
            readers = [_reader(run.folder, corpus) for corpus in monolingual]
            judges = [
                load_fluency(lm, text, len(store), team) for lm, text, store in zip(lms, texts, stores, strict=False)
            ]
            sides = [Side(stores[n], readers[n], readers[1 - n], judges[1 - n]) for n in (0, 1)]
            stream = Game(sides, learner.weights, chosen, team).batches(
                progress.step, stream if texts[paired] else None
            )
        return Loop(run, progress, learner, team, began).finish(
            stream,
            (dev_set, Pairs.encode(dev_set.pairs, checkpoint, chosen.max_length)) if dev_set else None,
            on_progress,
        )


def _reader(folder: Path, corpus: Corpus) -> Checkpoint:
    return import_checkpoint(folder, Direction(corpus.source_language, corpus.target_language, tag=corpus.tag))

"""Measure a model on a dev set."""

import logging
from pathlib import Path

from unisono.decoding.ensemble import Ensemble
from unisono.errors import UnisonoError
from unisono.metrics.scoring import corpus_bleu
from unisono.training.corpora import Corpus

_MOST_PAIRS = 5000


class DevSet:
    def __init__(self, corpus: Corpus, device: str, threads: int | None) -> None:
        self._corpus, self._device, self._threads = corpus, device, threads
        if not (pairs := list(corpus.pairs())):
            raise UnisonoError(f"The dev set {corpus.source} has no pair with text on both sides.")
        self.pairs = pairs[:: -(-len(pairs) // _MOST_PAIRS)]
        if len(self.pairs) < len(pairs):
            logging.getLogger("unisono").info("Measuring on %d evenly spaced pairs of the dev set.", len(self.pairs))

    def bleu(self, model: Path, beam: int) -> float:
        ensemble = Ensemble(
            model,
            source_language=self._corpus.source_language,
            target_language=self._corpus.target_language,
            tag=self._corpus.tag,
            device=self._device,
            threads=self._threads,
        )
        outputs = ensemble.translate([source for source, _ in self.pairs], beam=beam)
        return corpus_bleu(outputs, [target for _, target in self.pairs], self._corpus.target_language)

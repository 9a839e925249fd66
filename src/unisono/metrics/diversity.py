"""How much systems differ, which is what an ensemble or a combination gains from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unisono.errors import UnisonoError
from unisono.metrics.definitions import Bleu
from unisono.metrics.scoring import References, references_by_segment, tabulate


@dataclass(frozen=True)
class Diversity:
    # The measure of Li et al.: the BLEU of the human reference, with the systems as its references.
    diversity: float | None
    similarity: dict[str, dict[str, float]]  # BLEU between two systems, the mean of both directions


def swapped_bleu(outputs: Sequence[Sequence[str]], references: Sequence[Sequence[str]], to: str) -> float:
    metric, by_segment = Bleu(to), (list(zip(*streams, strict=True)) for streams in (references, outputs))
    return float(metric.score(tabulate(metric, *by_segment).sum(0)).mean())


def diversity(systems: Mapping[str, Sequence[str]], references: References | None = None, *, to: str) -> Diversity:
    """With several references, the measure is their mean. With none, there is only the similarity."""
    if len(systems) < 2:
        raise UnisonoError("Diversity needs at least two systems.")
    by_segment = references_by_segment(references or next(iter(systems.values())), systems)
    metric, outputs = Bleu(to), list(zip(*systems.values(), strict=True))
    against = metric.score(
        np.stack([tabulate(metric, outputs, [[line] for line in lines]).sum(0) for lines in systems.values()])
    )
    rows = ((against + against.T) / 2).tolist()
    return Diversity(
        swapped_bleu(list(systems.values()), list(zip(*by_segment, strict=True)), to) if references else None,
        {name: dict(zip(systems, row, strict=True)) for name, row in zip(systems, rows, strict=True)},
    )

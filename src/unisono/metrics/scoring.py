"""Score several systems against references."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import cast

import numpy as np

from unisono.errors import UnisonoError
from unisono.metrics.definitions import METRICS, Metric
from unisono.metrics.significance import Estimate, estimate
from unisono.native import Array
from unisono.parallel import batched, forked_map

References = Sequence[str] | Sequence[Sequence[str]]  # one reference translation, or several
_BLOCK = 1000  # segments; a few thousand do not repay starting processes


@dataclass(frozen=True)
class Scores:
    """`scores[system][metric]` is an `Estimate` whose baseline is the first system."""

    systems: dict[str, dict[str, Estimate]]
    signatures: dict[str, str]

    def __getitem__(self, system: str) -> dict[str, Estimate]:
        return self.systems[system]

    def as_json(self) -> dict[str, dict[str, object]]:
        """For each system, its score under each metric's name, and the rest under `details`."""
        return {
            name: {
                **{key: result.value for key, result in estimates.items()},
                "details": {
                    key: asdict(result) | {"signature": self.signatures[key]} for key, result in estimates.items()
                },
            }
            for name, estimates in self.systems.items()
        }


def score(
    systems: Mapping[str, Sequence[str]],
    references: References,
    *,
    to: str,
    metrics: Sequence[str] = ("bleu", "chrf", "ter"),
) -> Scores:
    """Score each system's lines in the language `to`, and test each against the first."""
    if not systems or not isinstance(systems, Mapping):
        raise UnisonoError('Give the systems as a mapping of names to lines: {"mine": lines}.')
    by_segment = references_by_segment(references, systems)
    hypotheses = list(zip(*systems.values(), strict=True))
    scores = Scores({name: {} for name in systems}, {})
    for key in metrics:
        if key not in METRICS:
            raise UnisonoError(f"Unknown metric {key!r}. Choose from {', '.join(METRICS)}.")
        metric = METRICS[key](to)
        for name, result in zip(systems, estimate(metric.score, tabulate(metric, hypotheses, by_segment)), strict=True):
            scores[name][key] = result
        metric.standard.num_refs = len(by_segment[0])
        scores.signatures[key] = str(metric.standard.get_signature())
    return scores


def corpus_bleu(lines: Sequence[str], reference: Sequence[str], to: str) -> float:
    """The score alone, without the resampling."""
    metric = METRICS["bleu"](to)
    return float(metric.score(tabulate(metric, [[line] for line in lines], [[line] for line in reference]).sum(0))[0])


def tabulate(metric: Metric, hypotheses: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> Array:
    """[segments, systems, statistics] from each segment's hypotheses and references."""

    def count(block: list[tuple[Sequence[str], Sequence[str]]]) -> Array:
        return np.stack([metric.statistics(*segment) for segment in block])

    segments = zip(hypotheses, references, strict=True)
    return np.concatenate(list(forked_map(count, batched(segments, _BLOCK))))


def references_by_segment(references: References, systems: Mapping[str, Sequence[object]]) -> list[tuple[str, ...]]:
    """Each segment's references, once it is sure that they line up with every system."""
    if any(isinstance(lines, str) for lines in (references, *systems.values())):
        raise UnisonoError("Give systems and references as lists of lines, not as single strings.")
    single = not references or isinstance(references[0], str)
    streams = cast(Sequence[Sequence[str]], [references] if single else references)
    for name, lines in systems.items():
        for number, stream in enumerate(streams, 1):
            if len(stream) != len(lines):
                which = "the reference" if len(streams) == 1 else f"reference {number}"
                remedy = "Line N of each must belong to segment N."
                if len(streams) == len(lines) > 1:
                    remedy = "The references look transposed: give one list of lines for each translator."
                raise UnisonoError(f"{name} has {len(lines)} lines, but {which} has {len(stream)}. {remedy}")
    if not streams[0]:
        raise UnisonoError("There is nothing to score: the reference has no lines.")
    return list(zip(*streams, strict=True))

"""One or more models that translate together."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np

from unisono.decoding.batching import Workers, plan_batches
from unisono.decoding.beam import beam_search
from unisono.decoding.fusion import Fusion
from unisono.decoding.journal import WINDOW
from unisono.decoding.lines import translate_lines
from unisono.decoding.loading import form_groups, load_members, member_name
from unisono.decoding.pooling import force, pooled_search
from unisono.decoding.profile import EnsembleProfile
from unisono.decoding.sampling import sample
from unisono.decoding.settings import Job, Search, Translation
from unisono.decoding.surface import Spelling, surface_search
from unisono.errors import UnisonoError
from unisono.models.direction import Direction
from unisono.models.folders import find_folder, weights_stamp
from unisono.models.placement import choose_precision, parse_devices
from unisono.native import Array
from unisono.parallel import core_count
from unisono.text.files import PathLike, as_paths
from unisono.text.languages import UNSPACED, language_code

_SENTENCE_TOKENS = 160  # past this, models that learned from sentences begin to drop content
_CPU_ROWS, _GPU_ROWS = 256, 2048


class Ensemble:
    """`models` are hub names or folders. Arguments that are given override the `profile`'s."""

    window = WINDOW  # how many lines to give a search at once, when there are very many

    def __init__(
        self,
        models: Sequence[PathLike] | PathLike,
        *,
        fusion: Fusion | None = None,
        weights: Sequence[float] | None = None,
        profile: EnsembleProfile | PathLike | None = None,
        source_language: str | None = None,
        target_language: str | None = None,
        prompt: str | None = None,
        tag: str | None = None,
        precision: str = "auto",
        threads: int | None = None,
        device: str = "auto",
        batch_tokens: int | None = None,
    ) -> None:
        names = [member_name(model) for model in as_paths(models)]
        self._defaults: dict[str, Any] = {}
        if profile is not None:
            profile = profile if isinstance(profile, EnsembleProfile) else EnsembleProfile.load(profile)
            weights, fusion = (
                profile.weights_for(names) if weights is None else weights,
                fusion or profile.fusion,
            )
            self._defaults = {"length_penalty": profile.length_penalty, "length_slope": profile.length_slope}
        shares, fusion = (
            _shares(names, [1.0] * len(names) if weights is None else weights),
            fusion or "arithmetic",
        )
        if fusion not in get_args(Fusion):
            raise UnisonoError(f"Unknown fusion {fusion!r}. Choose from {', '.join(get_args(Fusion))}.")
        if any(count is not None and count < 1 for count in (threads, batch_tokens)):
            raise UnisonoError("threads and batch_tokens must be at least 1.")
        devices = parse_devices(device)
        on_cpu = devices[0].type == "cpu"
        self.precision = choose_precision(precision, devices[0])
        self._spaced = not target_language or language_code(target_language) not in UNSPACED
        self._rows = _CPU_ROWS if on_cpu else _GPU_ROWS
        self._batch_tokens = batch_tokens or 12 * self._rows
        self._workers = Workers(threads or core_count(), on_cpu, split_products=self.precision != "int8")
        self._direction = Direction(source_language, target_language, prompt, tag)
        self.members = load_members(list(shares), self._direction, devices, self.precision)
        self._groups = form_groups(self.members, list(shares.values()), fusion)

    def reweighted(self, weights: Sequence[float], fusion: Fusion) -> Self:
        """The same loaded `members` under other weights."""
        other = copy.copy(self)
        other.__dict__.pop("_spellings", None)
        other._groups = form_groups(self.members, weights, fusion)
        return other

    def translate(
        self,
        lines: Iterable[str],
        beam: int = 4,
        min_length: int | None = None,
        max_length: int | None = None,
        **settings: Any,
    ) -> list[str]:
        """The best translation of each line. `settings` are the other fields of `Search`."""
        found = self.search(lines, beam=beam, min_length=min_length, max_length=max_length, **settings)
        return [candidates[0].text for candidates in found]

    def search(
        self, lines: Iterable[str], on_progress: Callable[[int], object] = lambda _: None, **settings: Any
    ) -> list[list[Translation]]:
        """Each line's `nbest` translations, with scores and flags. `on_progress` is told how many are done."""
        if isinstance(lines, str):
            raise UnisonoError("Give a list of lines, not one string.")
        search = self.settings(**settings)
        if not self._groups[0].reads_source:
            raise UnisonoError(
                "A language model cannot translate alone. Add a translation model, or give it a --prompt."
            )
        if search.sample and (
            len(self._groups) > 1 or (self._groups[0].rule == "vote" and len(self._groups[0].members) > 1)
        ):
            raise UnisonoError("Sampling needs one target vocabulary, and arithmetic or geometric fusion.")
        room = (
            self._max_positions()
            if search.min_length or search.max_length
            else min(self._max_positions(), _SENTENCE_TOKENS)
        )
        encoded: dict[str, list[Any]] = {}

        def encode(text: str) -> list[Any]:
            if text not in encoded:
                encoded[text] = [group.encode_source(text) for group in self._groups]
            return encoded[text]

        overhead = _longest(encode(""))  # of prompts

        def fits(text: str) -> bool:
            return _longest(encode(text.strip())) <= min(room + overhead, self._max_positions())

        def translate(texts: list[str]) -> list[list[Translation]]:
            sources = list(map(encode, texts))
            lengths = np.array([max(1, _longest(own) - overhead + 1) for own in sources])
            limits = search.limits(lengths, self._max_positions())
            alphas = search.alphas(texts)

            def work(batch: list[int]) -> list[list[Translation]]:
                by_group = list(zip(*(sources[place] for place in batch), strict=True))
                return self._decode(
                    Job([texts[place] for place in batch], by_group, limits[batch], alphas[batch]), search
                )

            sentences = max(1, self._rows // search.width)
            return self._workers.run(
                work,
                plan_batches(lengths.tolist(), self._batch_tokens, sentences, self._workers.count),
                on_progress,
            )

        return translate_lines(list(lines), translate, fits, self._spaced)

    def settings(self, **given: Any) -> Search:
        """A length penalty that is given replaces both of the profile's."""
        given = {key: value for key, value in given.items() if value is not None}
        return Search(**({} if "length_penalty" in given else self._defaults) | given)

    def describe(self, **settings: Any) -> str:
        """Everything that decides the output, down to when the models' files were written."""
        groups = [
            (group.rule, group.weights.tolist(), group.weight, [own.name for own in group.members])
            for group in self._groups
        ]
        stamps = [weights_stamp(find_folder(member.name)) for member in self.members]
        return repr((groups, stamps, self._direction, self.precision, self.settings(**settings)))

    def _max_positions(self) -> int:
        return min(member.max_positions for group in self._groups for member in group.members)

    @cached_property
    def _spellings(self) -> list[Spelling]:
        return list(map(Spelling, self._groups))

    def _decode(self, job: Job, search: Search) -> list[list[Translation]]:
        if len(self._groups) == 1:
            return (sample if search.sample else beam_search)(self._groups[0], job.sources[0], job, search)
        if search.mixing == "surface":
            return surface_search(self._groups, self._spellings, job, search)
        return pooled_search(self._groups, job, search)

    def token_scores(self, sources: Sequence[str], targets: Sequence[str], cut: bool = False) -> list[list[Array]]:
        """For each pair and each vocabulary, the natural log-probability of each target token and of the end.

        A pair that is too long for the models is refused, or with `cut` judged by its start.
        """
        if isinstance(sources, str) or len(sources) != len(targets):
            raise UnisonoError(f"Scoring needs as many source lines as targets, not {len(sources)} and {len(targets)}.")
        reach = self._max_positions()
        encoded = {text: [group.encode_source(text.strip()) for group in self._groups] for text in set(sources)}
        lengths = [_longest(encoded[source]) for source in sources]
        for number, (length, target) in enumerate(zip(lengths, targets, strict=True), 1):
            lengths_out = (len(group.members[0].encode_target(target)) for group in self._groups)
            if not cut and max(length, *lengths_out) > reach:
                raise UnisonoError(f"Pair {number} is over the models' {reach} tokens. Split it into sentences.")

        def work(batch: list[int]) -> list[list[Array]]:
            texts = [targets[place].strip() for place in batch]
            by_group = [
                force(group, [encoded[sources[place]][n] for place in batch], texts)
                for n, group in enumerate(self._groups)
            ]
            return list(map(list, zip(*by_group, strict=True)))

        return self._workers.run(work, plan_batches(lengths, self._batch_tokens, self._rows, self._workers.count))

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The natural log-probability of each target, given its source."""
        return [self._weighted(own, np.sum) for own in self.token_scores(sources, targets)]

    def rerank(self, sources: Sequence[str | None], targets: Sequence[str]) -> list[float]:
        """The mean log-probability of each target's tokens. This is a reranker for `combine` and `tune`."""
        if None in sources and self._groups[0].reads_source:
            raise UnisonoError("Reranking with a translation model needs the source text. Pass --source.")
        return [
            self._weighted(own, np.mean)
            for own in self.token_scores([text or "" for text in sources], targets, cut=True)
        ]

    def _weighted(self, scores: Sequence[Array], reduce: Callable[[Array], Any]) -> float:
        return float(sum(group.weight * reduce(own) for group, own in zip(self._groups, scores, strict=True)))


def _longest(encoded: Sequence[Sequence[Sequence[int]]]) -> int:
    return max(len(ids) for source in encoded for ids in source)


def _shares(names: Sequence[str], weights: Sequence[float]) -> dict[str, float]:
    """Weights by name, in order of name. A model named twice loads once, and one without weight never does."""
    if not names:
        raise UnisonoError("Give at least one model.")
    if len(weights) != len(names) or not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise UnisonoError(f"Give {len(names)} weights, one for each model: none negative, and not all zero.")
    shares = dict.fromkeys(sorted(names), 0.0)
    for name, weight in zip(names, weights, strict=True):
        shares[name] += weight
    return {name: weight for name, weight in shares.items() if weight}

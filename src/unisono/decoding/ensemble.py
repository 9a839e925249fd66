"""One or more models that translate together."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self, get_args

import numpy as np

from unisono.decoding.batching import Workers, plan_batches
from unisono.decoding.beam import UNFINISHED, beam_search
from unisono.decoding.fusion import Fusion
from unisono.decoding.group import Seat, Source
from unisono.decoding.journal import WINDOW
from unisono.decoding.legs import Given, Models, deal_seats, leading_to, place_models, read_models
from unisono.decoding.lines import translate_lines
from unisono.decoding.loading import form_groups, load_members
from unisono.decoding.members import Member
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
from unisono.text.files import PathLike
from unisono.text.languages import UNSPACED, language_code
from unisono.text.protected import needs_no_translation

_SENTENCE_TOKENS = 160  # past this, models that learned from sentences begin to drop content
_CPU_ROWS, _GPU_ROWS = 256, 2048
MAX_PIVOTS = 64


class Ensemble:
    """`models` are hub names or folders. Arguments that are given override the `profile`'s.

    With pivot languages `via`, `members` are the models that write the target language. Those that read a pivot do
    so `pivots` times over, from the best translations into it.
    """

    window = WINDOW  # how many lines to give a search at once, when there are very many

    def __init__(
        self,
        models: Models,
        *,
        fusion: Fusion | None = None,
        weights: Sequence[float] | None = None,
        profile: EnsembleProfile | PathLike | None = None,
        source_language: str | None = None,
        target_language: str | None = None,
        via: Sequence[str] | str = (),
        pivots: int = 4,
        prompt: str | None = None,
        tag: str | None = None,
        precision: str = "auto",
        threads: int | None = None,
        device: str = "auto",
        batch_tokens: int | None = None,
    ) -> None:
        via = [via] if isinstance(via, str) else list(via)
        self._direction, self._defaults = Direction(source_language, target_language, prompt, tag), dict[str, Any]()
        shares = place_models(read_models(models), weights, self._direction, via)
        last = sorted(
            (use for use in shares if use.target == target_language), key=lambda use: (use.source or "", use.model)
        )
        if profile is not None:
            profile = profile if isinstance(profile, EnsembleProfile) else EnsembleProfile.load(profile)
            if weights is None:
                shares |= zip(last, profile.weights_for(list(map(self._name, last))), strict=True)
            fusion = fusion or profile.fusion
            self._defaults = {"length_penalty": profile.length_penalty, "length_slope": profile.length_slope}
        if not (last := [use for use in last if shares[use]]):  # one without weight never loads
            raise UnisonoError("The weights must not all be zero.")
        if (fusion := fusion or "arithmetic") not in get_args(Fusion):
            raise UnisonoError(f"Unknown fusion {fusion!r}. Choose from {', '.join(get_args(Fusion))}.")
        if any(count is not None and count < 1 for count in (threads, batch_tokens)):
            raise UnisonoError("threads and batch_tokens must be at least 1.")
        if not 1 <= pivots <= MAX_PIVOTS:
            raise UnisonoError(f"pivots must be from 1 to {MAX_PIVOTS}.")
        devices = parse_devices(device)
        on_cpu = devices[0].type == "cpu"
        self.precision, self._pivots = choose_precision(precision, devices[0]), pivots
        self._spaced = not target_language or language_code(target_language) not in UNSPACED
        self._rows = _CPU_ROWS if on_cpu else _GPU_ROWS
        self._batch_tokens = batch_tokens or 12 * self._rows
        self._workers = Workers(threads or core_count(), on_cpu, split_products=self.precision != "int8")
        inherited = {"prompt": prompt, "precision": precision, "threads": threads, "device": device, "pivots": pivots}
        self.members, self._readings = list[Member](), list[range]()  # by member; see `Seat`
        self.models, self._upstream = [use.model for use in last], list[Ensemble]()
        for language, uses in groupby(last, lambda use: use.source):
            names, readings = [use.model for use in uses], range(1)
            if language and language != source_language:
                readings = range(first := 1 + pivots * len(self._upstream), first + pivots)
                self._upstream.append(self._into(language, shares, via, batch_tokens=batch_tokens, **inherited))
                self.models += self._upstream[-1].models
            self.members += load_members(names, replace(self._direction, source=language), devices, self.precision)
            self._readings += [readings] * len(names)
        for member, use in zip(self.members, last, strict=True):
            member.name = self._name(use)
        self._seat([shares[use] for use in last], fusion)

    def _into(self, pivot: str, shares: dict[Given, float], via: Sequence[str], **options: Any) -> "Ensemble":
        way = leading_to(pivot, shares)
        legs: dict[Any, float] = {use: weight for use, weight in shares.items() if use.target in way}
        return Ensemble(
            list(legs),
            weights=list(legs.values()),
            source_language=self._direction.source,
            target_language=pivot,
            via=[own for own in via if own in way - {pivot}],
            **options,
        )

    def _name(self, use: Given) -> str:
        return use.model if use.source == self._direction.source else f"{use.model} via {use.source}"

    def _seat(self, weights: Sequence[float], fusion: Fusion) -> None:
        members = zip(self.members, weights, self._readings, strict=True)
        self._groups = form_groups([Seat(member, w / len(own), n) for member, w, own in members for n in own], fusion)

    def reweighted(self, weights: Sequence[float], fusion: Fusion) -> Self:
        """The same loaded `members` under other weights."""
        other = copy.copy(self)
        other.__dict__.pop("_spellings", None)
        other._seat(weights, fusion)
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
        room = self._max_positions() if search.min_length or search.max_length else _SENTENCE_TOKENS
        return translate_lines(
            list(lines), lambda texts: self._translate(texts, search, on_progress), self._fits(room), self._spaced
        )

    def _fits(self, room: int) -> Callable[[str], bool]:
        """Whether a text is short enough for the models that read it."""
        direct = [member for member, own in zip(self.members, self._readings, strict=True) if not own.start]
        limits = [(own, min(room + len(own.encode_source("")), self._max_positions())) for own in direct]
        upstream = [own._fits(room) for own in self._upstream]

        def fits(text: str) -> bool:
            within = all(len(own.encode_source(text.strip())) <= limit for own, limit in limits)
            return within and all(own(text) for own in upstream)

        return fits

    def _read(self, texts: Sequence[str], search: Search) -> tuple[list[list[Source]], list[list[Translation]]]:
        """Each text's tokens by group, and its best translation into each pivot."""
        readings, leaders = [[text] for text in texts], [list[Translation]() for _ in texts]
        for upstream in self._upstream:
            pivots = upstream.search(texts, beam=search.beam, nbest=self._pivots, length_penalty=search.length_penalty)
            for own, best, found in zip(readings, leaders, pivots, strict=True):
                own += deal_seats(found, self._pivots)
                best.append(found[0])
        return [[group.encode_source(own) for group in self._groups] for own in readings], leaders

    def _translate(
        self, texts: list[str], search: Search, on_progress: Callable[[int], object]
    ) -> list[list[Translation]]:
        sources, leaders = self._read(texts, search)
        reach, overhead = self._max_positions(), max(len(member.encode_source("")) for member in self.members)
        sizes = list(map(_longest, sources))
        lengths = np.maximum(1, np.array(sizes) - overhead + 1)  # without prompts
        limits, alphas = search.limits(lengths, reach), search.alphas(texts)

        def work(batch: list[int]) -> list[list[Translation]]:
            by_group = list(zip(*(map(_cut(reach), sources[place]) for place in batch), strict=True))
            return self._decode(Job([texts[place] for place in batch], by_group, limits[batch], alphas[batch]), search)

        batches = plan_batches(
            lengths.tolist(), self._batch_tokens, max(1, self._rows // search.width), self._workers.count
        )
        results = self._workers.run(work, batches, on_progress)
        for place, best in enumerate(leaders):
            if best and all(needs_no_translation(own.text) for own in best):
                results[place] = best[:1]
            elif flags := {flag for own in best for flag in own.flags} | (
                {UNFINISHED} if sizes[place] > reach else set()
            ):
                results[place] = [own._replace(flags=tuple(sorted({*own.flags, *flags}))) for own in results[place]]
        return results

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
        stamps = [weights_stamp(find_folder(model)) for model in self.models]
        return repr(
            (
                groups,
                stamps,
                [own.describe() for own in self._upstream],
                self._direction,
                self.precision,
                self.settings(**settings),
            )
        )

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
        distinct = list(dict.fromkeys(sources))
        encoded = dict(zip(distinct, self._read([text.strip() for text in distinct], Search())[0], strict=True))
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


def _cut(reach: int) -> Callable[[Source], Source]:
    """Only a pivot translation that ran on can be too long here."""
    return lambda source: [ids[:reach] for ids in source]

"""A segment's candidates and their features: the hypotheses as they are, and paths through networks of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unisono.combining import features as f
from unisono.combining.affinity import bleu_to_systems, chrf_to_systems
from unisono.combining.consensus import Evidence, chances
from unisono.combining.guards import Guard
from unisono.combining.lexicon import Lexicon
from unisono.combining.network import NULL, build_network
from unisono.combining.profile import Method
from unisono.combining.search import ORDER, Guide, best_path, slot_confidences
from unisono.combining.segment import CHARACTER_ORDER, Segment
from unisono.combining.splices import render
from unisono.lm.model import END, NO_MODEL, START, LanguageModel, score_sequences
from unisono.metrics.ngrams import MISSING, Sequences, bounds_of, characters, find, sum_hits
from unisono.native import Array, kernel

SKELETONS = 3
_SHORTEST_SPLICE = 0.85  # of its skeleton's characters; below that, it has lost content
# Past these, a segment is chosen whole.
MAX_SPLICED_WORDS = 5000
MAX_NETWORK_CELLS = 1 << 30


class Candidate(NamedTuple):
    runs: list[str]  # each is copied from one hypothesis; joined, they are the text
    features: Array  # [FEATURES]


@dataclass(frozen=True)
class Judges:
    """The models that value a segment's n-grams. Without a consensus model, the share of systems does."""

    word_consensus: Array | None
    character_consensus: Array | None
    lexicon: Lexicon
    spaced: bool


class Proposer:
    """Makes the candidates of one segment."""

    def __init__(self, segment: Segment, guard: Guard, judges: Judges, lm: LanguageModel | None) -> None:
        self._segment, self._guard, self._judges = segment, guard, judges
        self._words = words = segment.words
        self._word_chances = self._chances(judges.word_consensus, words.evidence)
        self._character_chances = self._chances(judges.character_consensus, segment.characters)
        self._lm = lm
        self._lm_words = np.array([START, END, *lm.numbers(words.spellings[2:])] if lm else words.kinds, np.int32)
        self.features = self._measure(  # [hypotheses, FEATURES]
            words.evidence.sequences,
            words.evidence.hits,
            segment.characters.sequences,
            segment.characters.hits,
        )

    def _chances(self, model: Array | None, evidence: Evidence) -> Array:
        return evidence.clues[self._segment.ballots.shape[1]] if model is None else chances(model, evidence.clues)

    def _measure(self, words: Sequences, word_hits: Array, letters: Sequences, letter_hits: Array) -> Array:
        features = _count(
            word_hits, words.bounds, self._word_chances, letter_hits, letters.bounds, self._character_chances
        )
        if self._lm:
            features[:, f.LANGUAGE_MODEL] = score_sequences(
                self._lm.tables, self._lm_words[words.symbols], words.bounds
            )
        return features

    def splice(self, method: Method, weightings: Array) -> list[Candidate]:
        """The skeletons, and the best path through each one's network, under each row of `weightings`."""
        segment, hypotheses = self._segment, self._words.evidence.sequences
        count, paper = len(segment.texts), method == "paper"
        if not can_splice(segment):
            return [Candidate([segment.texts[h]], self.features[h]) for h in self._guard.shortlist(range(count), count)]
        guide, related = self._guide(), self._judges.lexicon.related(self._words.spellings)
        tables = self._lm.tables if self._lm else NO_MODEL
        networks: dict[int, tuple[Array, Array]] = {}
        candidates: list[Candidate] = []
        paths: dict[bytes, tuple[Array, float, int]] = {}
        for weights in weightings:
            ranking = list(range(count)) if paper else np.argsort(-(self.features @ weights), kind="stable").tolist()
            for skeleton in self._guard.shortlist(ranking, count if paper else SKELETONS):
                if skeleton not in networks:
                    network = build_network(hypotheses, related, joining_order(skeleton, ranking))
                    networks[skeleton] = network, confidences = (
                        network,
                        slot_confidences(network, segment.votes),
                    )
                    own = self.features[skeleton].copy()
                    _, own[f.CONFIDENCE], own[f.NULLS] = _follow(
                        network, confidences, np.full(network.shape[1], skeleton, np.int32)
                    )
                    candidates.append(Candidate([segment.texts[skeleton]], own))
                network, confidences = networks[skeleton]
                arcs = best_path(network, confidences, skeleton, guide, tables, weights, not paper)
                path = _follow(network, confidences, arcs)
                if self._words.lengths[path[0]].sum() >= _SHORTEST_SPLICE * self.features[skeleton, f.CHARACTERS] - 4:
                    paths.setdefault(path[0].tobytes(), path)
        return candidates + (self._finish(list(paths.values()), candidates[0].runs[0]) if paths else [])

    def _finish(self, paths: list[tuple[Array, float, int]], skeleton: str) -> list[Candidate]:
        """Spell the paths out and measure them exactly, where the search had to estimate characters."""
        runs = [render(path, self._words, self._judges.spaced) for path, _, _ in paths]
        texts = ["".join(parts) for parts in runs]
        words = Sequences(np.concatenate([path[0] for path in paths]), bounds_of(len(path[0]) for path in paths))
        letters = characters(texts)
        features = self._measure(
            words,
            find(self._words.evidence.ngrams, words, ORDER),
            letters,
            find(self._segment.characters.ngrams, letters, CHARACTER_ORDER),
        )
        features[:, [f.CONFIDENCE, f.NULLS]] = [path[1:] for path in paths]
        allowed = self._guard.missing_terms(skeleton)
        return [
            Candidate(parts, row)
            for parts, text, row in zip(runs, texts, features, strict=True)
            if text.strip() and self._guard.missing_terms(text) <= allowed
        ]

    def _guide(self) -> Guide:
        words, evidence = self._words, self._words.evidence
        gains = _character_gains(
            evidence.hits,
            words.lengths[evidence.sequences.symbols],
            len(self._word_chances),
            self._segment.characters.hits,
            self._character_chances,
        )
        holders = _holders(evidence.hits, evidence.sequences.bounds, len(gains))
        return Guide(evidence.ngrams, self._word_chances, gains, holders, words.kinds, words.lengths, self._lm_words)


def can_splice(segment: Segment) -> bool:
    words = segment.words
    cells = len(words.evidence.hits) * len(words.spellings)
    return max(map(len, words.tokens)) <= MAX_SPLICED_WORDS and cells <= MAX_NETWORK_CELLS


def joining_order(skeleton: int, ranking: list[int]) -> Array:
    return np.array([skeleton, *(other for other in ranking if other != skeleton)], np.int32)


def whole_features(segment: Segment, proposer: Proposer | None) -> Array:
    """[hypotheses, FEATURES] for choosing among the hypotheses as they are. N-gram features need a `proposer`."""
    features = proposer.features if proposer else np.zeros((len(segment.texts), f.COUNT))
    features[:, f.RESTYLED] = list(map(str.__ne__, segment.texts, segment.originals))
    features[:, f.LOG_LENGTH] = np.log1p(list(map(len, segment.texts)))
    return features


def affinities(segment: Segment, with_bleu: bool) -> Array:
    """[hypotheses, systems, 2] each hypothesis's chrF and BLEU against each system."""
    result = np.zeros((*segment.ballots.shape, 2))
    letters = segment.characters
    result[..., 0] = chrf_to_systems(letters, segment.ballots, letters.hits, letters.sequences.bounds)
    if with_bleu:
        words = segment.words.evidence
        result[..., 1] = bleu_to_systems(words, segment.ballots, words.hits, words.sequences.bounds)
    return result


@kernel
def _holders(hits: Array, bounds: Array, items: int) -> Array:
    """[items] a bit for each hypothesis that has the item. Past 63 hypotheses, some share a bit."""
    holders = np.zeros(items + 1, np.int64)  # the last cell takes the misses
    for hypothesis in range(len(bounds) - 1):
        for position in range(bounds[hypothesis], bounds[hypothesis + 1]):
            for n in range(ORDER):
                holders[hits[position, n]] |= 1 << hypothesis % 63
    return holders


@kernel
def _follow(network: Array, confidences: Array, arcs: Array) -> tuple[Array, float, int]:
    """The words of a path, its log confidence and its number of null arcs."""
    words, size, confidence = np.empty(len(arcs), np.int32), 0, 0.0
    for slot in range(len(arcs)):
        words[size] = network[arcs[slot], slot]
        size += words[size] != NULL
        confidence += confidences[arcs[slot], slot]
    return words[:size], confidence, len(arcs) - size


@kernel
def _count(
    word_hits: Array,
    word_bounds: Array,
    word_chances: Array,
    hits: Array,
    bounds: Array,
    character_chances: Array,
) -> Array:
    """[candidates, FEATURES] with the features that come from counting n-grams filled in."""
    features = np.zeros((len(bounds) - 1, f.COUNT))
    matches, character_matches = (
        sum_hits(word_hits, word_bounds, word_chances),
        sum_hits(hits, bounds, character_chances),
    )
    for candidate in range(len(features)):
        row, start, stop = features[candidate], word_bounds[candidate], word_bounds[candidate + 1]
        row[f.WORDS], row[f.CHARACTERS] = stop - start, bounds[candidate + 1] - bounds[candidate]
        row[f.CHARACTER_MATCH] = character_matches[candidate].sum() / CHARACTER_ORDER
        for n in range(ORDER):
            row[f.MATCH + n] = matches[candidate, n]
    return features


@kernel
def _character_gains(word_hits: Array, lengths: Array, items: int, hits: Array, character_chances: Array) -> Array:
    """[word items] the expected character matches of an n-gram's last word, averaged over where it occurs."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    for position in range(len(lengths)):
        bounds[position + 1] = bounds[position] + lengths[position]
    matches, gains, counts = sum_hits(hits, bounds, character_chances), np.zeros(items), np.zeros(items)
    for position in range(len(lengths)):
        gain = matches[position].sum() / CHARACTER_ORDER
        for n in range(ORDER):
            item = word_hits[position, n]
            if item != MISSING:
                counts[item] += 1
                gains[item] += (gain - gains[item]) / counts[item]
    return gains

"""Combine several systems' translations into one, a block of segments at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast, get_args

import numpy as np

from unisono.combining import features as f
from unisono.combining.affinity import chrf_to_systems
from unisono.combining.candidates import Candidate, Judges, Proposer, affinities, whole_features
from unisono.combining.fluency import models_for
from unisono.combining.glossary import Glossary
from unisono.combining.guards import Guard
from unisono.combining.inputs import Output, Row, screened_blocks
from unisono.combining.lexicon import Lexicon
from unisono.combining.profile import Method, Profile
from unisono.combining.results import Result, Span
from unisono.combining.segment import CHARACTER_ORDER, Electorate, Segment
from unisono.errors import UnisonoError
from unisono.lm.arpa import read_arpa
from unisono.lm.model import LanguageModel
from unisono.metrics.ngrams import characters, find
from unisono.native import Array
from unisono.parallel import batched, forked_map
from unisono.text.files import PathLike, one_line
from unisono.text.languages import UNSPACED, language_code
from unisono.text.tokens import tokenize, tokenize_chinese_words

Reranker = Callable[[list[str | None], list[str]], Iterable[float]]  # sources, translations -> higher is better
RERANKED = 8  # candidates a segment
_TASK_SEGMENTS = 50


@dataclass(frozen=True)
class Resources:
    """The user's optional aids."""

    glossary: Glossary | None = None
    lm: LanguageModel | None = None
    thesaurus: PathLike | None = None
    rerank: Reranker | None = None

    @classmethod
    def load(
        cls,
        glossary: Glossary | Mapping[str, str] | PathLike | None,
        lm: LanguageModel | PathLike | None,
        thesaurus: PathLike | None,
        rerank: Reranker | None,
        encoding: str = "utf-8",
    ) -> "Resources":
        if isinstance(glossary, Mapping):
            glossary = Glossary(glossary)
        elif glossary is not None and not isinstance(glossary, Glossary):
            glossary = Glossary.load(glossary, encoding)
        return cls(glossary, lm if lm is None or isinstance(lm, LanguageModel) else read_arpa(lm), thesaurus, rerank)


class Shortlist(NamedTuple):
    """A segment's candidates, ready to be ranked."""

    segment: Segment
    guard: Guard
    candidates: list[Candidate]
    scores: Array  # [candidates] without the reranker's part


class Combiner:
    """A profile and a method, applied to systems in the order of `names`."""

    def __init__(self, names: Sequence[str], profile: Profile, method: str, resources: Resources) -> None:
        if method not in ("auto", *get_args(Method)):
            raise UnisonoError(f"Unknown method {method!r}. Choose auto, select, network or paper.")
        self.names, self.profile, self.resources = list(names), profile, resources
        self.method = profile.method if method == "auto" else cast(Method, method)
        tuned = profile.weights.get(self.method)
        if tuned is None and profile.trials and self.method != "single":
            raise UnisonoError(f"The profile was not tuned for {method}. Tune again with --method {method}.")
        self.weights = f.weight_vector(f.DEFAULT_WEIGHTS[self.method] if tuned is None else tuned)
        self._fit_resources()
        self.electorate = Electorate(
            profile.language,
            np.array([profile.priors[name] for name in names]),
            profile.rank_weights == "uniform",
            profile.styles,
            tokenize_chinese_words if profile.unit == "chinese-word" else tokenize,
        )
        words, letters = (
            model.matrix(names) if model else None for model in (profile.word_consensus, profile.character_consensus)
        )
        lexicon = Lexicon(profile.language, resources.thesaurus)
        self.judges = Judges(words, letters, lexicon, profile.language not in UNSPACED)
        self._affinities = np.array([profile.affinities.get(name, (0.0, 0.0)) for name in names])  # [systems, 2]

    def _fit_resources(self) -> None:
        """Tuned weights hold only for the aids that they were tuned with. Untuned, an aid gets a fair say."""
        for need in ("lm", "rerank", "thesaurus"):
            given = getattr(self.resources, need) is not None
            if self.profile.trials and given != (need in self.profile.needs):
                state = "without" if given else "with"
                raise UnisonoError(f"The profile was tuned {state} --{need}. Combine {state} it too, or tune again.")
        if not self.profile.trials and self.resources.rerank:
            self.weights[f.RERANKER] = 1e6
        if not self.profile.trials and self.resources.lm and not self.weights[f.LANGUAGE_MODEL]:
            self.weights[f.LANGUAGE_MODEL] = 0.1 if self.method == "network" else 0.003

    def language_models(self, rows: Sequence[Row]) -> list[LanguageModel | None]:
        paper = self.method == "paper"
        teachers = [place for place, name in enumerate(self.names) if paper or name in self.profile.fluent_systems]
        return models_for(rows, teachers, self.electorate.tokenize, self.resources.lm, held_out=not paper)

    def combine_block(self, rows: Sequence[Row]) -> list[Result]:
        models = self.language_models(rows) if self.weights[f.LANGUAGE_MODEL] else [None] * len(rows)
        shortlists = (self._shortlist(Segment(row, self.electorate), lm) for row, lm in zip(rows, models, strict=True))
        if not self.weights[f.RERANKER]:
            return [self._result(shortlist, shortlist.scores) for shortlist in shortlists]
        held = list(shortlists)
        texts = [["".join(candidate.runs) for candidate in shortlist.candidates] for shortlist in held]
        return [
            self._result(shortlist, shortlist.scores + self.weights[f.RERANKER] * opinions)
            for shortlist, opinions in zip(held, self.rerank(rows, texts), strict=True)
        ]

    def rerank(self, rows: Sequence[Row], texts: Sequence[Sequence[str]]) -> list[Array]:
        """The reranker's scores of each row's texts, from one call."""
        assert self.resources.rerank
        pairs = list(dict.fromkeys((row.source, text) for row, own in zip(rows, texts, strict=True) for text in own))
        scores = np.fromiter(self.resources.rerank([pair[0] for pair in pairs], [pair[1] for pair in pairs]), float)
        if len(scores) != len(pairs) or not np.isfinite(scores).all():
            raise UnisonoError(f"The reranker must return a finite number for each of its {len(pairs)} texts.")
        by_pair = dict(zip(pairs, scores, strict=True))
        return [np.array([by_pair[row.source, text] for text in own]) for row, own in zip(rows, texts, strict=True)]

    def _shortlist(self, segment: Segment, lm: LanguageModel | None) -> Shortlist:
        guard = Guard(segment, self.resources.glossary, equals=not self.profile.trials)
        size = RERANKED if self.weights[f.RERANKER] else 1
        if len(segment.texts) == 1:
            return Shortlist(segment, guard, [Candidate(segment.originals, np.zeros(f.COUNT))], np.zeros(1))
        if self.method in ("network", "paper"):
            candidates = Proposer(segment, guard, self.judges, lm).splice(self.method, self.weights[None])
            scores = np.array([candidate.features for candidate in candidates]) @ self.weights
            best = np.argsort(-scores, kind="stable")[:size].tolist()
            return Shortlist(segment, guard, [candidates[place] for place in best], scores[best])
        proposer = Proposer(segment, guard, self.judges, lm) if self.weights[: f.RESTYLED].any() else None
        features = whole_features(segment, proposer)
        scores = features @ self.weights
        if self.method == "single":
            scores = segment.ballots[:, self.names.index(self.profile.best_system)] + 1e-3 * segment.votes
        elif self._affinities.any():
            pairwise = affinities(segment, with_bleu=bool(self._affinities[:, 1].any()))
            scores += pairwise.reshape(len(scores), -1) @ self._affinities.ravel()
        # Rounding keeps a tie a tie, whatever order the systems were summed in.
        best = guard.shortlist(np.argsort(-scores.round(5), kind="stable").tolist(), size)
        return Shortlist(segment, guard, [Candidate([segment.originals[h]], features[h]) for h in best], scores[best])

    def _result(self, shortlist: Shortlist, scores: Array) -> Result:
        segment, runs = shortlist.segment, shortlist.candidates[scores.argmax()].runs
        text = "".join(runs)
        if text in segment.originals or text in segment.texts:
            place = (segment.originals if text in segment.originals else segment.texts).index(text)
            spans, compared = [self._span(segment, text, [place])], segment.texts[place]
        else:
            holders = [[h for h, whole in enumerate(segment.texts) if run.strip() in whole] for run in runs]
            spans, compared = [self._span(segment, *pair) for pair in zip(runs, holders, strict=True)], text
        agreement = 1.0
        if len(segment.texts) > 1:
            letters = characters([compared])
            hits = find(segment.characters.ngrams, letters, CHARACTER_ORDER)
            priors = self.electorate.priors
            agreement = (
                chrf_to_systems(segment.characters, segment.ballots, hits, letters.bounds)[0] @ priors / priors.sum()
            )
        faults = {self.names[system]: fault.value for system, fault in segment.row.faults.items()}
        return Result(spans, min(1.0, float(agreement)), shortlist.guard.flags(text), faults)

    def _span(self, segment: Segment, text: str, hypotheses: list[int]) -> Span:
        systems = dict.fromkeys(self.names[system] for h in hypotheses for system in segment.supporters[h])
        return Span(one_line(text), tuple(systems))


def make_combiner(
    names: Iterable[str], to: str, profile: Profile | PathLike | None, method: str, resources: Resources
) -> Combiner:
    """Systems are put in order of name, so that the order of arguments changes nothing."""
    names, language = sorted(names), language_code(to)
    if not names:
        raise UnisonoError("Give at least one system.")
    if profile is None:
        profile = Profile.untuned(names, language)
    elif not isinstance(profile, Profile):
        profile = Profile.load(profile)
    profile.check_fits(names, language)
    return Combiner(names, profile, method, resources)


def combine_stream(
    combiner: Combiner, systems: Mapping[str, Output], source: Iterable[str] | None
) -> Iterator[tuple[Row, Result]]:
    """Each segment's inputs and result, in order and in constant memory."""
    if combiner.resources.glossary and source is None:
        raise UnisonoError("A glossary needs the source text, to know which terms occur. Pass --source.")
    blocks = screened_blocks(systems, source)
    if not combiner.weights[f.LANGUAGE_MODEL]:  # which learns from a whole block
        blocks = (rows for block in blocks for rows in batched(block, _TASK_SEGMENTS))
    waiting: deque[list[Row]] = deque()  # not `tee`, which frees what it holds only in batches

    def tasks() -> Iterator[list[Row]]:
        for rows in blocks:
            waiting.append(rows)
            yield rows

    # A reranker brings its own threads or devices, which do not survive a fork.
    for results in (map if combiner.resources.rerank else forked_map)(combiner.combine_block, tasks()):
        yield from zip(waiting.popleft(), results, strict=True)


def combine(
    systems: Mapping[str, Output],
    to: str,
    source: Iterable[str] | None = None,
    profile: Profile | PathLike | None = None,
    *,
    method: str = "auto",
    glossary: Glossary | Mapping[str, str] | PathLike | None = None,
    lm: LanguageModel | PathLike | None = None,
    thesaurus: PathLike | None = None,
    rerank: Reranker | None = None,
) -> list[Result]:
    """Combine the systems' translations into the language `to`, with one `Result` a segment.

    Each system gives, for each segment, a line or a list of candidates with the best first.
    """
    combiner = make_combiner(systems, to, profile, method, Resources.load(glossary, lm, thesaurus, rerank))
    return [result for _, result in combine_stream(combiner, systems, source)]

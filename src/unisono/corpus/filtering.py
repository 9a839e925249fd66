"""Filter a parallel corpus: screen it by rules, learn from what is left, then score and write every pair."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unisono.cluster import Cluster
from unisono.corpus.characters import SCRIPTS
from unisono.corpus.embeddings import Similarity
from unisono.corpus.learning import Learned, learn
from unisono.corpus.lessons import Lessons
from unisono.corpus.measuring import Side, measure
from unisono.corpus.normalizing import normalize
from unisono.corpus.outputs import Figures, Sorted, claim_folder, output_names, sort_block
from unisono.corpus.reading import Table, read_aligned
from unisono.corpus.rules import Rules, check_languages, fit_rules, overrule
from unisono.corpus.scanning import scan
from unisono.corpus.scorer import chances
from unisono.corpus.screening import Screened, screen
from unisono.corpus.settings import VERDICTS, FilterSettings
from unisono.corpus.spool import Block, Progress, Spool, no_progress, spooled
from unisono.corpus.summary import FilterSummary, Limits
from unisono.errors import UnisonoError
from unisono.native import Array
from unisono.parallel import Mapper, forked_map
from unisono.text.claims import LOCK, locking
from unisono.text.files import PathLike, write_whole
from unisono.text.identifying import is_known
from unisono.text.languages import CHINESE, language_code

_SAMPLE = 10_000, 5_000_000  # the most pairs and bytes that limits are fitted to
_BROKEN_SHARE = 0.1  # of its score is left to a pair that breaks a rule of quality
_log = logging.getLogger("unisono")


def filter_corpus(
    source: PathLike,
    target: PathLike | None,
    output: PathLike,
    *,
    source_language: str,
    target_language: str,
    clean: tuple[PathLike, PathLike] | None = None,
    exclude: Sequence[PathLike] = (),
    preset: str = "adaptive",
    columns: tuple[int, int] | None = None,
    cluster: str | None = None,
    encoding: str = "utf-8",
    report: Callable[[FilterSummary], str] | None = None,
    progress: Progress = no_progress,
    **changes: Any,
) -> FilterSummary:
    """Filter two line-aligned files, or one TSV if `target` is None, into the folder `output`.

    `changes` are fields of `FilterSettings`, and override the preset. `report` draws report.html.
    """
    languages = language_code(source_language), language_code(target_language)
    settings = FilterSettings.from_preset(preset, languages[0], changes)
    if settings.rules_only and clean:
        raise UnisonoError("--rules-only learns nothing, so it has no use for --clean.")
    if columns and target is not None:
        raise UnisonoError("--columns is for one TSV file, not for two files.")
    if languages[0] == languages[1]:  # between variants of one language, many lines rightly stay as they are
        settings = settings.model_copy(update={"skip": (*settings.skip, "copy")})
    folder, files = Path(output), output_names(languages, not settings.rules_only, report is not None)
    stale = claim_folder(folder, files.values(), [source, target, *(clean or ()), *exclude])
    sides = _side(source_language, settings), _side(target_language, settings)
    similarity = Similarity(settings.embeddings) if settings.embeddings else None
    excluded = _hash_lines(exclude, encoding)
    with ExitStack() as stack:
        mapper: Mapper = stack.enter_context(closing(Cluster(cluster))).map if cluster else forked_map

        def spool_of(blocks: Iterable[Block]) -> Spool:
            steps = settings.normalize_source, settings.normalize_target
            normal = (list(map(normalize, block, steps)) for block in blocks)
            return stack.enter_context(spooled(normal, folder, progress, named=bool(cluster)))

        trusted = spool_of(read_aligned(clean, encoding)) if clean else None
        if target is None:
            table = Table(source, languages, columns, encoding)
            corpus, malformed = spool_of(table.blocks()), table.malformed
        else:
            corpus, malformed = spool_of(read_aligned([source, target], encoding)), []
        sample = corpus.sample(*_SAMPLE)
        measures = measure(sample, sides)
        check_languages(sample, measures, sides)
        rules = fit_rules(measures, sides, settings, excluded)
        lessons = None if settings.rules_only else Lessons()
        screened = screen(corpus, sides, rules, np.array(malformed, np.int64), lessons, progress, mapper)
        learned = learn(corpus, screened.verdicts, trusted, lessons, sides, rules, similarity) if lessons else None
        job, figures = _Job(corpus, sides, rules, screened, learned), Figures()

        stack.enter_context(locking(folder / LOCK, folder))
        # All are drafts until the stack closes, so that a failure leaves an earlier run's files as they were.
        drafts = {key: stack.enter_context(write_whole(folder / name)) for key, name in files.items()}
        for rows, block in zip(corpus.rows, job.sorted_blocks(mapper), strict=True):
            for key, text in block.texts.items():
                drafts[key].write(text)
            figures.add(block)
            progress("Scoring", rows.stop)
        summary = FilterSummary(
            languages=languages,
            pairs=corpus.lines,
            kept=figures.kept(),
            rejected=figures.rejected(),
            files=files,
            settings=settings,
            limits=job.limits(),
            histograms=figures.histograms(),
            examples=figures.examples(),
        )
        drafts["summary"].write(summary.model_dump_json(indent=1) + "\n")
        if learned:
            drafts["dictionary"].writelines(learned.dictionary.rows(learned.spellings))
        if report:
            drafts["report"].write(report(summary))
        for draft in drafts.values():
            draft.flush()  # a full disk must show before the first draft takes its place
    for path in stale:
        path.unlink()
    return summary


def _side(tag: str, settings: FilterSettings) -> Side:
    language, identified = language_code(tag), "language" not in settings.skip
    if identified and not is_known(language):
        _log.info(f"The language identifier does not know {language}, so that side is checked by its script alone.")
        identified = False
    return Side(tag, language, settings.chinese == "words" and language in CHINESE, identified)


def _hash_lines(paths: Sequence[PathLike], encoding: str) -> Array:
    """The sorted near hashes of the lines of these files, and of their cells in case they are TSV."""
    texts = (text for path in paths for [text] in read_aligned([path], encoding))
    scans = (scan(text + text.replace("\t", "\n")) for text in texts)
    return np.unique(np.concatenate([np.zeros(0, np.int64), *(found.near[found.words.any(1)] for found in scans)]))


class _Job(NamedTuple):
    """The last pass, which scores each block and sorts its pairs into kept and rejected."""

    corpus: Spool
    sides: tuple[Side, Side]
    rules: Rules
    screened: Screened
    learned: Learned | None

    def sorted_blocks(self, mapper: Mapper) -> Iterator[Sorted]:
        if self.rules.settings.embeddings:  # PyTorch has threads of its own, and does not survive a fork
            return map(self._sort, range(len(self.corpus)))
        return mapper(self._sort, range(len(self.corpus)))

    def _sort(self, index: int) -> Sorted:
        block, rows, settings = self.corpus[index], self.corpus.rows[index], self.rules.settings
        verdicts, leads, words, ratios = (values[..., rows] for values in self.screened)
        scores, broken = np.ones(len(verdicts)), {}
        if self.learned:
            measures = measure(block, self.sides, leads)
            if self.learned.weights is not None:
                scores = chances(self.learned.signals.of(block, measures), self.learned.weights)
            if settings.min_coverage:
                coverage = self.learned.dictionary.coverage(measures.source.tokens, measures.target.tokens)
                broken["coverage"] = coverage < np.float32(settings.min_coverage)
        scores[verdicts < VERDICTS["overlap"]] *= _BROKEN_SHARE
        scores[verdicts <= VERDICTS["empty"]] = 0
        broken["score"] = scores.round(6) < self._min_score()
        verdicts = overrule(verdicts.copy(), broken, settings.skip)
        return sort_block(block, rows.start, verdicts, {"score": scores, "words": words, "ratio": ratios})

    def _min_score(self) -> float:
        settings = self.rules.settings
        if "score" in settings.skip or not self.learned:
            return 0
        return round(self.learned.threshold, 6) if settings.min_score is None else settings.min_score

    def limits(self) -> Limits:
        _, centre, limit = self.rules.balance
        source, target = (np.array(SCRIPTS)[ours].tolist() for ours in self.rules.scripts)
        return Limits(
            max_words=self.rules.max_words,
            ratio=self.rules.settings.ratio or np.exp([centre - limit, centre + limit]).round(3).tolist(),
            scripts=(source, target),
            min_score=self._min_score(),
        )

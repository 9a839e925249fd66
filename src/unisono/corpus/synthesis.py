"""Synthetic pairs: back-translation (Sennrich et al. 2016) and sequence-level distillation (Kim and Rush 2016)."""

import logging
import re
from collections.abc import Sequence
from dataclasses import fields
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from unisono.corpus.identifying import is_known, language_leads
from unisono.corpus.mixing import write_mix
from unisono.corpus.reading import check_aligned, read_aligned
from unisono.corpus.shards import Pair, make_shards, parse_share, read_shards
from unisono.corpus.spool import Progress, block_of, no_progress, text_of
from unisono.decoding.beam import UNFINISHED
from unisono.decoding.lines import COPIED
from unisono.decoding.remote import open_ensemble
from unisono.decoding.settings import Search
from unisono.errors import UnisonoError
from unisono.text.files import PathLike, locking, read_lines, refuse_overwriting
from unisono.text.languages import file_endings, language_code
from unisono.text.stored import Stored

_RECORD = "synthesis.json"
_GARBLED = re.compile(r"[\0-\x08\x0b-\x1f\x85\u2028\u2029\ufffd]")  # sampling can draw stray bytes


class Synthesis(Stored):
    """synthesis.json. The counts are None until every shard is done."""

    complaint: ClassVar[str] = "{path} is damaged ({detail}). Choose another folder."

    kind: Literal["back", "distil"]
    synthetic: list[str]  # the source's file and the target's
    mixed: list[str]
    synthetic_pairs: int | None = None
    real_pairs: int | None = None


def synthesize(
    kind: Literal["back", "distil"],
    text: PathLike,
    output: PathLike,
    *,
    models: Sequence[PathLike] | PathLike,
    source_language: str,
    target_language: str,
    real: Sequence[PathLike] | None = None,
    tag: str | None = None,
    shard: str | None = None,
    cluster: str | None = None,
    encoding: str = "utf-8",
    progress: Progress = no_progress,
    **options: Any,
) -> Synthesis:
    """Make pairs for training a model from `source_language` into `target_language`.

    For `back`, `text` is in the target language and the `models` translate the other way. For `distil`, it is in
    the source language. `options` are those of `Ensemble` and of its search.
    """
    if kind not in ("back", "distil"):
        raise UnisonoError(f"Unknown kind {kind!r}. Choose back or distil.")
    tag = ("bt" if kind == "back" else "") if tag is None else tag
    if not re.fullmatch(r"[\w-]*", tag):
        raise UnisonoError(f"A tag is one word, such as bt, not {tag!r}.")
    order, folder, share = -1 if kind == "back" else 1, Path(output), parse_share(shard)
    codes = [language_code(source_language), language_code(target_language)]
    endings = file_endings(source_language, target_language)
    record = Synthesis(
        kind=kind,
        synthetic=[f"synthetic.{ending}" for ending in endings],
        mixed=[f"mixed.{ending}" for ending in endings if real],
    )
    alone, mixed = ([folder / name for name in names] for names in (record.synthetic, record.mixed))
    refuse_overwriting([text, *(real or ())], [*alone, *mixed])
    for paths in filter(None, [[text], real]):
        check_aligned(paths, encoding)
    lines = filter(None, map(str.strip, read_lines(text, encoding)))
    head = list(islice(lines, 200))
    _require_language(text, head, *codes[::order])
    search = {own.name: options.pop(own.name) for own in fields(Search) if own.name in options}
    written_in, wanted = (source_language, target_language)[::order]
    teacher = open_ensemble(models, cluster, source_language=written_in, target_language=wanted, **options)
    settings = f"{kind} {teacher.describe(**search)}"
    _claim(folder, record)

    def make_pairs(batch: list[str]) -> list[Pair]:
        found = zip(batch, teacher.search(batch, **search), strict=True)
        made = [
            (line, own.text)
            for line, candidates in found
            for own in candidates
            if not {UNFINISHED, COPIED} & {*own.flags} and not _GARBLED.search(own.text)
        ]
        return [(machine, human) if kind == "back" else (human, machine) for human, machine in made]

    shards = make_shards(chain(head, lines), make_pairs, settings, folder / "shards", share, progress)
    if missing := sum(not path.exists() for path in shards):
        logging.getLogger("unisono").info(
            "%d shards are left for other workers. The last one writes the corpus.", missing
        )
        return record
    with locking(folder / "lock", folder, wait=True):
        blocks = map(block_of, filter(None, read_shards(shards)))
        counts = write_mix(read_aligned(real, encoding) if real else (), blocks, tag and f"<{tag}> ", alone, mixed)
        record = record.model_copy(update={"real_pairs": counts[0], "synthetic_pairs": counts[1]})
        record.save(folder / _RECORD)
    return record


def _claim(folder: Path, record: Synthesis) -> None:
    """Only files that an earlier run recorded may be replaced."""
    present = {path.name for path in folder.glob("*")}  # listed first, as another worker may be starting too
    if _RECORD in present:
        earlier = Synthesis.load(folder / _RECORD)
        if (earlier.kind, earlier.synthetic) != (record.kind, record.synthetic) or earlier.mixed not in (
            [],
            record.mixed,
        ):
            raise UnisonoError(f"{folder} holds a corpus of another kind, direction or mix. Choose another folder.")
        present -= {*earlier.synthetic, *earlier.mixed}
    if taken := present & {*record.synthetic, *record.mixed}:
        raise UnisonoError(f"{folder / min(taken)} exists, and `synthesize` did not write it. Choose another folder.")
    record.save(folder / _RECORD)


def _require_language(path: PathLike, head: list[str], language: str, other: str) -> None:
    """Text in the other language would put the machine's words where the real ones belong."""
    if not head:
        raise UnisonoError(f"{path} has no text.")
    if language != other and is_known(language):
        leads, rivals = language_leads(text_of(head), language)
        if np.mean((leads < 0) & (rivals == other)) > 0.6:
            raise UnisonoError(
                f"{path} looks like {other}, not {language}. --from and --to name the direction of the model that "
                "you will train: `back` takes text in the --to language, and `distil` in the --from language."
            )

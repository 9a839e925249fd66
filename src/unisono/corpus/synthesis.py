"""Make a corpus of synthetic pairs, by one of the `routes`."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, get_args

import numpy as np

from unisono.corpus.mixing import write_mix
from unisono.corpus.reading import check_aligned, read_aligned, rows_with_text
from unisono.corpus.routes import ROUTES, Judge, PairMaker, Part, Route, legs_needed
from unisono.corpus.shards import Work, make_shards, parse_share, read_shards
from unisono.corpus.spool import Progress, block_of, no_progress, text_of
from unisono.decoding.ensemble import Ensemble
from unisono.decoding.legs import Models, checked_weights, legs_of, read_models, require_distinct
from unisono.decoding.remote import open_ensemble
from unisono.decoding.settings import Search
from unisono.errors import UnisonoError
from unisono.text.claims import LOCK, locking, refuse_file, refuse_overwriting, refuse_strangers
from unisono.text.files import PathLike
from unisono.text.identifying import is_known, language_leads
from unisono.text.languages import file_endings, language_code
from unisono.text.stored import Stored

_RECORD = "synthesis.json"
Files = Sequence[PathLike]


class Synthesis(Stored):
    """synthesis.json. The counts are None until every shard is done."""

    complaint: ClassVar[str] = "{path} is damaged ({detail}). Choose another folder."

    kind: Route
    synthetic: list[str]  # the source's file and the target's
    mixed: list[str]
    synthetic_pairs: int | None = None
    real_pairs: int | None = None


def synthesize(
    route: Route,
    text: PathLike | None,
    output: PathLike,
    *,
    models: Models,
    source_language: str,
    target_language: str,
    via: str | None = None,
    source_pairs: Files | None = None,
    target_pairs: Files | None = None,
    keep: float = 1,
    judge: Judge = "score",
    real: Files | None = None,
    tag: str | None = None,
    shard: str | None = None,
    encoding: str = "utf-8",
    progress: Progress = no_progress,
    **options: Any,
) -> Synthesis:
    """Make pairs for training a model from `source_language` into `target_language`.

    `text` is in the language that the route starts from. The routes through a pivot `via` also take what they need
    from `source_pairs` (source and pivot) and `target_pairs` (pivot and target). `judge` picks the share to `keep`.
    `options` are those of `open_ensemble` and of its search.
    """
    if route not in ROUTES:
        raise UnisonoError(f"Unknown route {route!r}. Choose from {', '.join(ROUTES)}.")
    if not 0 < keep <= 1 or judge not in get_args(Judge):
        raise UnisonoError("Keep a share above 0 and up to 1, judged by score or round-trip.")
    tag = ("bt" if route == "back" else "") if tag is None else tag
    if not re.fullmatch(r"[\w-]*", tag):
        raise UnisonoError(f"A tag is one word, such as bt, not {tag!r}.")
    if bool(via) != ("P" in "".join(ROUTES[route][0].legs)):
        raise UnisonoError(f"The route {route} {'takes no' if via else 'needs a'} pivot language (--via).")
    languages = {"S": source_language, "T": target_language} | ({"P": via} if via else {})
    if via:
        require_distinct(*languages.values())
    folder, share, endings = Path(output), parse_share(shard), file_endings(source_language, target_language)
    record = Synthesis(
        kind=route,
        synthetic=[f"synthetic.{ending}" for ending in endings],
        mixed=[f"mixed.{ending}" for ending in endings if real],
    )
    alone, mixed = ([folder / name for name in names] for names in (record.synthetic, record.mixed))
    refuse_overwriting([text, *chain(*filter(None, [source_pairs, target_pairs, real]))], [*alone, *mixed])
    if real:
        check_aligned(real, encoding)
    inputs = [
        (part, _checked_rows(files, part, languages, encoding))
        for part, files in _real_texts(route, text, {"SP": source_pairs, "PT": target_pairs})
    ]
    search = {own.name: options.pop(own.name) for own in fields(Search) if own.name in options}
    legs = legs_needed([part for part, _ in inputs], judge if keep < 1 else "score")
    maker = PairMaker(_translators(models, legs, languages, **options), languages, search, keep, judge)
    settings = repr([keep, judge, *(own.describe(**search) for own in maker.translators.values())])
    _claim(folder, record)
    work = [Work(rows, partial(maker.make, part), f"{part} {settings}") for part, rows in inputs]
    shards = make_shards(work, folder / "shards", share, progress)
    if missing := sum(not path.exists() for path in shards):
        logging.getLogger("unisono").info(
            "%d shards are left for other workers. The last one writes the corpus.", missing
        )
        return record
    with locking(folder / LOCK, folder, wait=True):
        blocks = map(block_of, filter(None, read_shards(shards)))
        counts = write_mix(read_aligned(real, encoding) if real else (), blocks, tag and f"<{tag}> ", alone, mixed)
        record = record.model_copy(update={"real_pairs": counts[0], "synthetic_pairs": counts[1]})
        record.save(folder / _RECORD)
    return record


def _real_texts(route: Route, text: PathLike | None, corpora: Mapping[str, Files | None]) -> list[tuple[Part, Files]]:
    found: list[tuple[Part, Files]] = []
    for part in ROUTES[route]:
        if text and len(part.real) > 1:
            raise UnisonoError(f"The route {route} takes --source-pairs and --target-pairs, and no monolingual text.")
        found += [(part, [text])] if text else []
        for sides, files in corpora.items():
            if files and part.real in sides:
                found.append((part, [files[sides.index(side)] for side in part.real]))
    if not found:
        raise UnisonoError(f"The route {route} has no text to start from. Give a file, or pairs with its language.")
    return found


def _checked_rows(files: Files, part: Part, languages: Mapping[str, str], encoding: str) -> Iterator[Sequence[str]]:
    """Text in another of the languages would put the machine's words where the real ones belong."""
    check_aligned(files, encoding)
    head = list(islice(rows := rows_with_text(files, encoding), 200))
    if not head:
        raise UnisonoError(f"{files[0]} has no text.")
    codes = {side: language_code(tag) for side, tag in languages.items()}
    for path, side, lines in zip(files, part.real, zip(*head, strict=True), strict=True):
        if is_known(code := codes[side]):
            leads, rivals = language_leads(text_of(lines), code)
            for other in set(codes.values()) - {code}:
                if np.mean((leads < 0) & (rivals == other)) > 0.6:
                    option = {"S": "--from", "P": "--via", "T": "--to"}[side]
                    raise UnisonoError(
                        f"{path} looks like {other}, not {code}. It must be in the {option} language, where --from "
                        "and --to name the direction of the model that you will train."
                    )
    return chain(head, rows)


def _translators(
    models: Models,
    legs: Sequence[str],
    languages: Mapping[str, str],
    cluster: str | None = None,
    weights: Sequence[float] | None = None,
    **options: Any,
) -> dict[str, Ensemble]:
    """An ensemble for each leg. Models for other legs between these languages are passed over."""
    given, named = read_models(models), {leg: (languages[leg[0]], languages[leg[1]]) for leg in legs}
    needed, shares = list(named.values()), checked_weights(weights, len(given))
    if len(legs) == 1 and "P" not in languages:
        served = [needed] * len(given)
    else:
        others = [
            (source, target) for source in languages.values() for target in languages.values() if source != target
        ]
        served = [legs_of(own, needed, others, options.get("prompt")) for own in given]
    translators = {}
    for leg, (source, target) in named.items():
        if not (places := [place for place, own in enumerate(served) if (source, target) in own]):
            raise UnisonoError(f"No model translates from {source} into {target}. Add one with -m.")
        translators[leg] = open_ensemble(
            [given[place].model for place in places],
            cluster,
            weights=None if weights is None else [shares[place] for place in places],
            source_language=source,
            target_language=target,
            **options,
        )
    return translators


def _claim(folder: Path, record: Synthesis) -> None:
    """Other workers may be starting too, so each takes its turn."""
    refuse_file(folder)
    with locking(folder / LOCK, folder, wait=True):
        earlier = Synthesis.load(folder / _RECORD) if (folder / _RECORD).exists() else None
        if earlier and (
            (earlier.kind, earlier.synthetic) != (record.kind, record.synthetic)
            or earlier.mixed not in ([], record.mixed)
        ):
            raise UnisonoError(f"{folder} holds a corpus of another kind, direction or mix. Choose another folder.")
        ours = earlier.synthetic + earlier.mixed if earlier else []
        refuse_strangers(folder, record.synthetic + record.mixed, ours, "synthesize")
        record.save(folder / _RECORD)

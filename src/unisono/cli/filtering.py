from collections import Counter
from typing import Annotated, Any, Literal

from typer import Argument, Option

from unisono.cli import options, terminal

_STEPS = "Any of width, cedillas, nfc and spaces, with commas between."


def filter_pairs(
    source: Annotated[str, Argument(metavar="SRC", help="The source side, or a TSV with both sides.")],
    source_language: Annotated[str, Option("--from", metavar="LANG", help="The language of the source side.")],
    to: options.To,
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    target: Annotated[str | None, Argument(metavar="[TGT]", help="The target side, line for line.")] = None,
    clean: Annotated[tuple[str, str] | None, Option(metavar="SRC TGT", help="Trusted pairs to learn from.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="FILE", help="Dev or test text that no kept side may match. Repeat it.")
    ] = None,
    preset: Annotated[
        Literal["adaptive", "paper"], Option(help="Fit the limits to the corpus, or use the paper's fixed ones.")
    ] = "adaptive",
    skip: Annotated[
        list[str] | None, Option(metavar="RULE", help="Rules to turn off, such as numbers,language.")
    ] = None,
    max_words: Annotated[int | None, Option(help="The most words on a side.  [default: fitted]")] = None,
    ratio: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Source over target words.  [default: fitted]")
    ] = None,
    min_coverage: Annotated[float | None, Option(help="The least share of words that the dictionary covers.")] = None,
    min_score: Annotated[float | None, Option(help="The least score, from 0 to 1.  [default: fitted]")] = None,
    chinese: Annotated[
        Literal["characters", "words"] | None, Option(help="The unit of Chinese.  [default: characters]")
    ] = None,
    normalize_source: Annotated[list[str] | None, Option(metavar="STEPS", help=_STEPS)] = None,
    normalize_target: Annotated[list[str] | None, Option(metavar="STEPS", help=_STEPS)] = None,
    embeddings: Annotated[
        str | None, Option(metavar="MODEL", help="A multilingual sentence encoder as a further signal. Slow.")
    ] = None,
    rules_only: Annotated[bool, Option("--rules-only", help="Learn no aligner and no score.")] = False,
    columns: Annotated[
        tuple[int, int] | None, Option(metavar="SRC TGT", help="The sides' columns in a TSV, from 1.")
    ] = None,
    cluster: options.Cluster = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Score the pairs of a parallel corpus, and keep the sound ones."""
    from pathlib import Path

    from unisono.corpus.filtering import filter_corpus
    from unisono.report.filtering import render_report

    changes: dict[str, Any] = {
        "skip": _names(skip),
        "max_words": max_words,
        "ratio": ratio,
        "min_coverage": min_coverage,
        "min_score": min_score,
        "chinese": chinese,
        "normalize_source": _names(normalize_source),
        "normalize_target": _names(normalize_target),
        "embeddings": embeddings,
        "rules_only": rules_only,
    }
    with terminal.staged_progress() as progress:
        summary = filter_corpus(
            source,
            target,
            output,
            source_language=source_language,
            target_language=to,
            clean=clean,
            exclude=exclude or (),
            preset=preset,
            columns=columns,
            cluster=cluster,
            encoding=encoding,
            report=render_report,
            progress=progress,
            **{key: value for key, value in changes.items() if value is not None},
        )
    terminal.note(f"Kept {summary.kept:,} of {summary.pairs:,} pairs ({summary.kept / summary.pairs:.1%}).")
    if summary.rejected:
        terminal.note(f"Rejected: {terminal.counts(Counter(summary.rejected))}.")
    terminal.note(f"See {Path(output, summary.files['report'])}.")


def _names(values: list[str] | None) -> list[str] | None:
    return values and [name for value in values for name in value.lower().replace(",", " ").split()]

from collections import Counter
from contextlib import ExitStack
from typing import Annotated, Literal

from typer import Option

from unisono.cli import options, terminal
from unisono.cli.inputs import load_reranker, open_lines, open_systems, read_references
from unisono.errors import UnisonoError


def combine(
    files: options.Files,
    to: options.To,
    source: options.Source = None,
    profile: options.Profile = None,
    method: Annotated[
        Literal["auto", "select", "network", "paper"],
        Option(help="Whole segments, word by word, or the plain four-term network. auto follows the profile."),
    ] = "auto",
    output: options.Output = None,
    explain: Annotated[str | None, Option(metavar="FILE", help="Write origins and agreement as JSON Lines.")] = None,
    report: Annotated[str | None, Option(metavar="FILE", help="Write an HTML page for review.")] = None,
    references: options.References = None,
    glossary: options.Glossary = None,
    lm: options.Lm = None,
    thesaurus: options.Thesaurus = None,
    rerank: options.Rerank = None,
    source_language: options.From = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Combine several systems' translations into one."""
    from unisono.combining.combiner import Resources, combine_stream, make_combiner
    from unisono.text.claims import refuse_overwriting
    from unisono.text.files import write_whole
    from unisono.text.systems import json_line

    if references and not report:
        raise UnisonoError("--ref only adds scores to --report. To learn from a reference, run `unisono tune`.")
    systems, paths = open_systems(files, encoding)
    refuse_overwriting(
        [*paths, source, profile, glossary, lm, thesaurus, *(references or ())], [output, explain, report]
    )
    resources = Resources.load(glossary, lm, thesaurus, load_reranker(rerank, source_language, to), encoding)
    combiner = make_combiner(systems, to, profile, method, resources)
    streams = read_references(references, encoding)
    rows, results, flags, faults = [], [], Counter[str](), Counter[str]()
    with ExitStack() as stack:
        text, explanation = (
            stack.enter_context(write_whole(output)),
            explain and stack.enter_context(write_whole(explain)),
        )
        combined = combine_stream(combiner, systems, open_lines(source, encoding))
        for place, (row, result) in enumerate(terminal.with_progress(combined, "Combining")):
            text.write(result + "\n")
            if explanation:
                explanation.write(json_line(place, result, **result.explanation()) + "\n")
            if report:
                rows.append(row)
                results.append(result)
            flags.update(result.flags)
            faults.update(result.faults.keys())
    if report:
        from unisono.combining.review import review
        from unisono.report.combination import render_report

        with write_whole(report) as page:
            page.write(render_report(review(combiner, rows, results, streams)))
    for label, counts in (
        ("Lines without a vote (see `unisono check`)", faults),
        ("Flags (see --report)", flags),
    ):
        if counts:
            terminal.note(f"{label}: {terminal.counts(counts)}.")

"""Time the filter beside OpusFilter, and the aligner beside eflomal, as whole processes on all cores.

Each pair of the corpus joins two random Estonian-English pairs of DATA, which is laid out as in filter_quality.py.
Memory is the peak, over all processes together, of their proportional set sizes. This needs Linux.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from filter_quality import read_pairs

LANGUAGES = ("et", "en")
OURS = [sys.executable, "-m", "unisono", "filter", "--from", "et", "--to", "en"]


def make_corpus(data, folder, size):
    paths = [folder / f"{size}.{language}" for language in LANGUAGES]
    if not paths[1].exists():
        stems = ("pivot/train.et-en", "parallel/ntrex/test", "noisy/et-en")
        pairs = [pair for stem in stems for pair in read_pairs(data / stem, *LANGUAGES)]
        for side, path in enumerate(paths):
            chance, lines = random.Random(0), [pair[side] for pair in pairs]
            with path.open("w", encoding="utf-8") as file:
                file.writelines(" ".join(chance.choices(lines, k=2)) + "\n" for _ in range(size))
    return paths


def megabytes(process):
    with suppress(OSError, TypeError):  # it has just ended
        own = int(re.search(r"Pss:\s+(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text())[1]) // 1024
        return own + sum(map(megabytes, Path(f"/proc/{process}/task/{process}/children").read_text().split()))
    return 0


def measure(name, command):
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.25)
        peak = max(peak, megabytes(process.pid))
    if process.returncode:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
    print(f"{name:24} {time.perf_counter() - start:7.1f} s {peak:6} MB", flush=True)


def opusfilter_settings(paths, folder, identifier):
    """Its nearest equivalents of our rules, cheapest first. It has none for copies that is as cheap as ours."""
    rules = [
        {"LengthFilter": {"unit": "word", "min_length": 1, "max_length": 150}},
        {"LengthRatioFilter": {"unit": "char", "threshold": 2}},
        {"RegExpFilter": {"regexps": r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]|[ÃÂ][\xa1-\xbf]|â€"}},
        {"NonZeroNumeralsFilter": {"threshold": 0.5}},
        {"CharacterScoreFilter": {"scripts": ["Latin", "Latin"], "thresholds": [0.2, 0.2]}},
        {"LanguageIDFilter": {"languages": LANGUAGES, "id_method": identifier}},
    ]
    screened, inputs = ["screened.et", "screened.en"], [str(path.resolve()) for path in paths]
    steps = [
        {"type": "filter", "parameters": {"inputs": inputs, "outputs": screened, "filters": rules, "n_jobs": 2}},
        {"type": "remove_duplicates", "parameters": {"inputs": screened, "outputs": ["kept.et", "kept.en"]}},
    ]
    settings = folder / "opusfilter.yaml"
    settings.write_text(json.dumps({"common": {"output_directory": str(folder / "opusfilter")}, "steps": steps}))
    return settings


def align_files(paths, outputs):
    """What eflomal-align does: read, train on every pair, and write the links of both directions."""
    from unisono.corpus.aligner import MAX_TOKENS, align, train_aligner
    from unisono.corpus.reading import read_aligned
    from unisono.corpus.scanning import join_tokens, scan

    blocks = ([scan(text).tokens for text in block] for block in read_aligned(paths, "utf-8"))
    sides = list(map(join_tokens, zip(*blocks, strict=True)))
    partners = align(train_aligner(*sides).lexicon, *sides)
    names = np.array([[f"{i}-{j} " for j in range(MAX_TOKENS)] for i in range(MAX_TOKENS)], object)
    for side, output in enumerate(outputs):
        own, other, linked = sides[side].bounds, sides[1 - side].bounds, np.flatnonzero(partners[side] >= 0)
        bounds = np.searchsorted(linked, own)
        pairs = np.repeat(np.arange(len(own) - 1), np.diff(bounds))
        places = linked - own[pairs], partners[side][linked] - other[pairs]
        output.write_text("".join(np.insert(names[places[side], places[1 - side]], bounds[1:], "\n").tolist()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path, help="for the corpus, which later runs reuse, and the outputs")
    parser.add_argument("jobs", nargs="*", help="any of: rules filter opusfilter aligner eflomal")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--peers", type=Path, default=Path(), help="the folder of opusfilter and eflomal-align")
    parser.add_argument("--identifier", default="langid", help="OpusFilter's; langid is an older release of ours")
    parser.add_argument("--align", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    paths, links = make_corpus(arguments.data, folder, arguments.pairs), [folder / "reverse", folder / "forward"]
    if arguments.align:
        align_files(paths, links)
    eflomal = [arguments.peers / "eflomal-align", "--overwrite", "-s", paths[0], "-t", paths[1]]
    commands = {
        "rules": [*OURS, *paths, "--rules-only", "-o", folder / "rules"],
        "filter": [*OURS, *paths, "-o", folder / "filter"],
        "opusfilter": [
            *(arguments.peers / "opusfilter", "--overwrite"),
            opusfilter_settings(paths, folder, arguments.identifier),
        ],
        "aligner": [sys.executable, __file__, arguments.data, folder, "--pairs", arguments.pairs, "--align"],
        "eflomal": [*eflomal, "-r", links[0], "-f", links[1]],
    }
    for job in arguments.jobs:
        measure(f"{job}, {arguments.pairs:,}", commands[job])


if __name__ == "__main__":
    main()

"""Measure the filter: its ranking of labelled crawled pairs, and what it keeps of clean pairs with noise mixed in.

DATA holds noisy/XX-en.{XX,en,label,bicleaner}, pivot/train.XX-en.*, and parallel/{multi30k,tatoeba-zh-en,ntrex}.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from unisono.corpus.filtering import filter_corpus
from unisono.text.files import read_lines

DEV_LABELS = 1000
CLEAN_SETS = {
    "multi30k": ("parallel/multi30k/train", "de", "en"),
    "tatoeba-zh-en": ("parallel/tatoeba-zh-en/train", "zh", "en"),
}
DEV_SETS = {
    "multi30k-cs-fr": ("parallel/multi30k/train", "cs", "fr"),
    "software-lv-en": ("pivot/train.lv-en", "lv", "en"),
    "software-zh-en": ("pivot/train.zh-en", "zh", "en"),
    "ntrex-et-zh": ("parallel/ntrex/test", "et", "zh"),
    "tatoeba-dev": ("parallel/tatoeba-zh-en/dev", "zh", "en"),
}


def read_pairs(stem, *languages):
    return list(zip(*(read_lines(f"{stem}.{language}") for language in languages), strict=True))


def write_pairs(stem, pairs, *languages):
    paths = [Path(f"{stem}.{language}") for language in languages]
    for side, path in enumerate(paths):
        path.write_text("".join(f"{pair[side]}\n" for pair in pairs), "utf-8")
    return paths


def run(paths, languages, **options):
    """Each line's score, and the rule of each rejected line."""
    with tempfile.TemporaryDirectory() as folder:
        filter_corpus(*paths, folder, source_language=languages[0], target_language=languages[1], **options)
        rejected = {row["line"] - 1: row["rule"] for row in map(json.loads, read_lines(f"{folder}/rejected.jsonl"))}
        return np.loadtxt(f"{folder}/scores.txt"), rejected


def auc(good, bad):
    return np.mean((good[:, None] > bad) + (good[:, None] == bad) / 2)


def ranking(data, split, scratch, embeddings):
    part = slice(DEV_LABELS) if split == "dev" else slice(DEV_LABELS, None)
    results = {}
    for language in ("et", "ro"):
        stem, languages = data / f"noisy/{language}-en", (language, "en")
        labels = np.array(list(read_lines(f"{stem}.label")))[part]
        good, bad = np.isin(labels, ["V", "F"]), np.isin(labels, ["A", "L"])
        trusted = read_pairs(data / f"pivot/train.{language}-en", *languages)
        trusted += read_pairs(data / "parallel/ntrex/test", *languages)
        ways = {"default": {}, "--clean": {"clean": write_pairs(scratch / "clean", trusted, *languages)}}
        if embeddings:
            ways["--embeddings"] = {"embeddings": embeddings}
        scores = np.loadtxt(f"{stem}.bicleaner")[part]
        results.setdefault("Bicleaner", []).append((auc(scores[good], scores[bad]), np.nan, np.nan))
        for name, options in ways.items():
            scores, rejected = run([f"{stem}.{side}" for side in languages], languages, **options)
            scores, kept = scores[part], ~np.isin(np.arange(len(scores)), list(rejected))[part]
            results.setdefault(name, []).append((auc(scores[good], scores[bad]), kept[good].mean(), kept[bad].mean()))
    for name, (et, ro) in results.items():
        mean, good, bad = np.mean([et, ro], 0)
        kept = "" if np.isnan(good) else f"; keeps {good:.1%} of V and F, {bad:.1%} of A and L"
        print(f"{name:13} AUC et {et[0]:.3f}, ro {ro[0]:.3f}, mean {mean:.3f}{kept}", flush=True)


def misalign(pairs, share, by_length=False):
    """The pairs in random order, with the targets of a `share` of them passed round. Also which those are.

    A misaligned pair replaces its original, so that the filter never sees the right translation of either side.
    """
    chance = random.Random(1)
    pairs, count = chance.sample(pairs, len(pairs)), round(share * len(pairs))
    if by_length:  # each gets a target as long as its own, which is harder to notice
        pairs[:count] = sorted(pairs[:count], key=lambda pair: len(pair[1]))
    mix = [((pairs[place][0], pairs[(place + 1) % count][1]), True) for place in range(count)]
    mix += [(pair, False) for pair in pairs[count:]]
    chance.shuffle(mix)
    return [pair for pair, _ in mix], np.array([wrong for _, wrong in mix])


def rates(data, sets, folder, share):
    for name, (stem, *languages) in sets.items():
        pairs = list(dict.fromkeys(read_pairs(data / stem, *languages)))
        _, rejected = run(write_pairs(folder / f"{name}.clean", pairs, *languages), languages)
        print(f"{name}: keeps {1 - len(rejected) / len(pairs):.2%} of {len(pairs)}", dict(Counter(rejected.values())))
        for kind in ("mix", "mix-by-length"):
            mix, wrong = misalign(pairs, share, kind != "mix")
            _, rejected = run(write_pairs(folder / f"{name}.{kind}", mix, *languages), languages)
            removed = np.isin(np.arange(len(mix)), list(rejected))
            print(f"  {kind}: keeps {1 - removed[~wrong].mean():.2%} of the sound, removes {removed[wrong].mean():.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="dev has other labels and corpora")
    parser.add_argument("--only", choices=["ranking", "rates"])
    parser.add_argument("--share", type=float, default=0.2, help="of misaligned pairs in a mix")
    parser.add_argument("--mixes", type=Path, help="leave NAME.mix.LANG and NAME.clean.LANG in this folder")
    parser.add_argument("--embeddings", metavar="MODEL", help="also rank with this sentence encoder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "rates":
            ranking(arguments.data, arguments.split, Path(scratch), arguments.embeddings)
        if arguments.only != "ranking":
            folder = arguments.mixes or Path(scratch)
            folder.mkdir(parents=True, exist_ok=True)
            rates(arguments.data, DEV_SETS if arguments.split == "dev" else CLEAN_SETS, folder, arguments.share)


if __name__ == "__main__":
    main()

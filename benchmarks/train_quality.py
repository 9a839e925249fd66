"""Experiments that train models and report BLEU on a test set, at beam 4.

    python benchmarks/train_quality.py EXPERIMENT DATA FROM TO [--minutes 5]

DATA holds train, dev and test files that end in the languages' codes.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

from unisono import Ensemble, export, filter_corpus, score, synthesize, train
from unisono.text.files import read_lines


def files(stem, languages=None):
    return [arguments.data / f"{stem}.{code}" for code in languages or arguments.languages]


def write(name, lines):
    (work / name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return work / name


def trained(name, corpus=None, languages=None, **settings):
    """Models that are compared get the same budget."""
    source, target = languages = languages or arguments.languages
    budget = {"steps": arguments.steps} if arguments.steps else {"minutes": arguments.minutes}
    settings = {**budget, "threads": arguments.threads, "dev": files("dev", languages)} | settings
    train(*(corpus or files("train")), work / name, source_language=source, target_language=target, **settings)
    return work / name


def report(name, models, split="test", **search):
    (source, target), (sources, references) = arguments.languages, (list(read_lines(path)) for path in files(split))
    ensemble = Ensemble(models, source_language=source, target_language=target, threads=arguments.threads)
    start = time.perf_counter()
    outputs = ensemble.translate(sources, **search)
    seconds = time.perf_counter() - start
    bleu = score({name: outputs}, references, to=target, metrics=["bleu"])[name]["bleu"].value
    print(f"{name:32} {split:4} {bleu:6.2f} BLEU {seconds:6.1f} s", flush=True)


def preset():
    report("tiny", trained("tiny"))


def fine_tuning():
    report("t5-small", "google-t5/t5-small")
    report("fine-tuned", run := trained("tuned", init="google-t5/t5-small", dev=None, save_minutes=60))
    for format in "transformers", "ctranslate2":
        tokens = export(
            run,
            work / format,
            format=format,
            sample=read_lines(files("test")[0]),
            source_language=arguments.languages[0],
            target_language=arguments.languages[1],
        )
        print(f"{format} agrees on {tokens} tokens")


def vocabularies():
    members = [trained(f"{size} pieces", vocabulary_size=size, seed=size) for size in (4096, 6144)]
    for split in "dev", "test":
        for member in members:
            report(member.name, member, split)
        for mixing in "pool", "surface":
            report(f"both, by {mixing}", members, split, mixing=mixing)


def back_translation():
    """The first 10,000 pairs are real, and the other targets are monolingual text."""
    source, target = arguments.languages
    sides = [list(read_lines(path)) for path in files("train")]
    real = [write(f"real.{code}", side[:10_000]) for code, side in zip(arguments.languages, sides, strict=True)]
    report("real pairs", trained("real", real))
    backward = trained("backward", real[::-1], [target, source])
    text = write("monolingual", sides[1][10_000:])
    made = synthesize(
        "back",
        text,
        work / "back",
        models=backward,
        source_language=source,
        target_language=target,
        real=real,
        threads=arguments.threads,
    )
    report("with back-translations", trained("mixed", [work / "back" / name for name in made.mixed]))


def filtering():
    """--noisy names a mix that `filter_quality.py --mixes` wrote."""
    source, target = arguments.languages
    noisy = arguments.noisy
    filter_corpus(*noisy, work / "filtered", source_language=source, target_language=target)
    report("unfiltered", trained("unfiltered", noisy))
    report("filtered", trained("kept", [work / f"filtered/kept.{code}" for code in arguments.languages]))


EXPERIMENTS = {
    own.__name__.replace("_", "-"): own for own in (preset, fine_tuning, vocabularies, back_translation, filtering)
}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("experiment", choices=EXPERIMENTS)
parser.add_argument("data", type=Path)
parser.add_argument("languages", nargs=2)
parser.add_argument("--minutes", type=float, default=5, help="for each model")
parser.add_argument("--steps", type=int, help="updates for each model, in place of minutes")
parser.add_argument("--threads", type=int)
parser.add_argument("--noisy", nargs=2, metavar=("SRC", "TGT"))
parser.add_argument("--keep", type=Path, help="a folder for the models, which a second run then reuses")
arguments = parser.parse_args()
logging.getLogger("unisono").addHandler(logging.StreamHandler())
logging.getLogger("unisono").setLevel(logging.INFO)
with tempfile.TemporaryDirectory() as scratch:
    (work := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
    EXPERIMENTS[arguments.experiment]()

"""Time every command through the CLI and the Python API, on 10 lines, a usual input and ten times that.

Any parallel text will do. Larger inputs splice halves of its pairs, so that no line repeats, and the four "systems"
are its target side with seeded damage. The CLI's time is a whole process. The API's is one call, in a process that has
made the same call on 10 lines before. Memory is the CLI's largest process.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from timing import time_process

import unisono
from unisono.text.files import read_lines, write_lines

SYSTEMS = "a", "b", "c", "d"
FILES = " ".join(SYSTEMS)
WAY = "--from {0.source_language} --to {0.target_language}"
RECIPE = """
from = "{0.source_language}"
to = "{0.target_language}"
corpora = {{ train.files = ["source", "target"], dev.files = ["few", "few"], test.files = ["few", "few"] }}
models.one = {{ train = "train", epochs = 1, dev = false, save_after = 1 }}
"""


def lines(name):
    return list(read_lines(name))


def systems():
    return {name: lines(name) for name in SYSTEMS}


def jobs(given):
    """By name: the usual number of lines, the command, and the call. Later jobs use what earlier commands wrote."""
    to, model = given.target_language, given.model
    way = {"source_language": given.source_language, "target_language": to}
    hub = f"-m {model} {WAY}"

    def tune_ensemble(_):
        return unisono.tune_ensemble(unisono.Ensemble(model, **way), lines("source"), lines("target"), to=to)

    return {
        "check": (
            2000,
            f"check a target --to {to}",
            lambda _: unisono.check({"a": lines("a"), "t": lines("target")}, to),
        ),
        "score": (
            2000,
            f"score {FILES} --to {to} --ref target",
            lambda _: unisono.score(systems(), lines("target"), to=to),
        ),
        "combine": (2000, f"combine {FILES} --to {to} -o OUT", lambda _: unisono.combine(systems(), to)),
        "tune": (
            500,
            f"tune {FILES} --to {to} --ref target -o OUT",
            lambda _: unisono.tune(systems(), lines("target"), to=to),
        ),
        "combine, tuned": (
            2000,
            f"combine {FILES} --to {to} --profile ../profile -o OUT",
            lambda _: unisono.combine(systems(), to, profile="../profile"),
        ),
        "lm train": (10_000, "lm train target -o OUT", None),
        "select": (
            10_000,
            "select source --like few --keep 50% -o OUT",
            lambda out: unisono.select_text(["source"], [out], like="few", keep="50%"),
        ),
        "filter": (
            10_000,
            f"filter source target {WAY} -o OUT",
            lambda out: unisono.filter_corpus("source", "target", out, **way),
        ),
        "translate": (
            30,
            f"translate {hub} -i source -o OUT",
            lambda _: unisono.Ensemble(model, **way).translate(lines("source")),
        ),
        "tune -m": (15, f"tune {hub} --source source --ref target -o OUT", tune_ensemble),
        "synthesize": (
            30,
            f"synthesize distil source {hub} -o OUT",
            lambda out: unisono.synthesize("distil", "source", out, models=model, **way),
        ),
        "train": (
            100,
            f"train source target {WAY} --epochs 1 -o OUT",
            lambda out: unisono.train("source", "target", out, epochs=1, **way),
        ),
        "run": (100, "run ../recipe --data . -o OUT", lambda out: unisono.run_recipe("../recipe", ".", out)),
        "average": (None, "average ../run -o OUT", lambda out: unisono.average("../run", out)),
        "export": (
            None,
            "export ../run --format ctranslate2 -o OUT",
            lambda out: unisono.export("../run", out, format="ctranslate2"),
        ),
    }


def write_inputs(folder, pairs, count):
    chance, made = random.Random(0), pairs[:count]
    while len(made) < count:
        halves = zip(chance.choice(pairs), chance.choice(pairs), strict=True)
        made.append([head[: len(head) // 2] + tail[len(tail) // 2 :] for head, tail in halves])
    made = [[" ".join(side) for side in pair] for pair in made]
    source, target = zip(*made, strict=True)
    words = [word for _, side in pairs for word in side if word.isalpha()]

    def damaged(line):
        return " ".join(
            chance.choice(words) if own.isalpha() and chance.random() < 0.2 else own for own in line.split()
        )

    folder.mkdir()
    files = {"source": source, "target": target, "few": source[:10]} | {name: map(damaged, target) for name in SYSTEMS}
    for name, content in files.items():
        write_lines(folder / name, content)


def time_call(call, folder):
    with chdir(folder), tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        call(Path(scratch, "out"))
        return time.perf_counter() - start


def sizes(usual):
    return [10, usual, 10 * usual] if usual else [10]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "source", "target":
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("source_language")
    parser.add_argument("target_language", help="a language that is written with spaces")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--only", nargs="+", metavar="JOB")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.call:
        usual, _, call = jobs(given)[given.call]
        print(*[time_call(call, str(count)) for count in (10, *sizes(usual))][1:])
        return
    pairs = [[side.split() for side in pair] for pair in zip(lines(given.source), lines(given.target), strict=True)]
    itself = [sys.executable, Path(__file__).resolve(), given.source, given.target, given.source_language]
    itself += [given.target_language, "--model", given.model, "--call"]
    with tempfile.TemporaryDirectory() as scratch:

        def inputs(count):
            if not (folder := Path(scratch, str(count))).exists():
                write_inputs(folder, pairs, count)
            return folder

        def cli(command, count, output=None):
            output = output or Path(tempfile.mkdtemp(dir=scratch), "out")
            words = [output if word == "OUT" else word for word in command.format(given).split()]
            return time_process([sys.executable, "-m", "unisono", *words], 0, statuses=(0, 1), cwd=inputs(count))

        Path(scratch, "recipe").write_text(RECIPE.format(given))
        cli(jobs(given)["tune"][1] + " --method network", 500, "../profile")
        cli(f"train source target {WAY} --steps 5 --batch-tokens 100 -o OUT", 500, "../run")
        print(f"--help: {time_process([sys.executable, '-m', 'unisono', '--help'], 5)[0]:.2f} s")
        print("| Job | Usual lines | CLI seconds | API seconds | MB |\n|---|---|---|---|---|")
        for name, (usual, command, call) in jobs(given).items():
            if given.only and name not in given.only:
                continue
            cli(command, 10)  # compiles what it needs
            seconds, megabytes = zip(*(cli(command, count) for count in sizes(usual)), strict=True)
            calls = map(float, subprocess.check_output([*itself, name], cwd=scratch).split()) if call else ()
            cells = (" / ".join(f"{own:.2f}" for own in row) for row in (seconds, calls))
            print(f"| {name} | {usual or ''} | {' | '.join(cells)} | {' / '.join(map(str, megabytes))} |", flush=True)


if __name__ == "__main__":
    main()

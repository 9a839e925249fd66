"""Peak memory of `train` as the corpus grows. Larger corpora join the halves of random pairs.

python benchmarks/train_memory.py SRC TGT FROM TO [PAIRS ...]
"""

import random
import sys
import tempfile
from pathlib import Path

from timing import time_process

source, target, source_language, target_language, *sizes = sys.argv[1:]
sides = [[line.split() for line in Path(path).read_text(encoding="utf-8").splitlines()] for path in (source, target)]
for size in map(int, sizes or [30_000, 3_000_000]):
    with tempfile.TemporaryDirectory() as scratch:
        for name, lines in zip("st", sides, strict=True):
            draw = random.Random(0).choice
            with Path(scratch, name).open("w", encoding="utf-8") as file:
                for first, second in ((draw(lines), draw(lines)) for _ in range(size)):
                    print(*first[: len(first) // 2], *second[len(second) // 2 :], file=file)
        command = [
            sys.executable,
            "-m",
            "unisono",
            "train",
            "s",
            "t",
            "--from",
            source_language,
            "--to",
            target_language,
        ]
        # By default the vocabulary, and so the model, would grow with the corpus.
        command += ["--vocabulary-size", 4096, "--steps", 20, "--save-steps", 20, "-o", "run"]
        seconds, megabytes = time_process(command, repeats=0, cwd=scratch)
        print(f"{size:>10,} pairs {seconds:6.1f} s {megabytes:6} MB", flush=True)

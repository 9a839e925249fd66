"""Race ensemble decoding against Marian and CTranslate2, on the same random Transformer-base models.

    python benchmarks/race.py FOLDER --marian PYTHON [members=8 beam=1 ...]

FOLDER keeps the models, 0.9 GB each. PYTHON has pymarian. Each change is raced alone, after the usual workload.
On AMD, give --preload a library whose mkl_serv_intel_cpu_true returns 1, or Marian's MKL will shun AVX-512.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

USUAL = {"members": 4, "sentences": 64, "length": 24, "beam": 4, "threads": 2, "precision": "int8"}


def unisono(folders, job):
    from unisono import Ensemble

    models = [folder / "hub" for folder in folders]
    ensemble = Ensemble(models, fusion="geometric", precision=job.precision, threads=job.threads, device="cpu")
    return lambda lines: ensemble.translate(lines, job.beam, job.length, job.length)


def marian(folders, job):
    import pymarian

    words = str(folders[0] / "vocabulary.yml")
    flags = ["--models", *(str(folder / "model.npz") for folder in folders), "--vocabs", words, words, "--quiet"]
    flags += [f"--beam-size {job.beam} --cpu-threads {job.threads} --mini-batch {job.batch} --maxi-batch 100"]
    flags += ["--max-length-factor 1 --workspace 1024 --quiet-translation"]
    flags += ["--optimize --gemm-type packed8"] * (job.precision == "int8")
    return pymarian.Translator(" ".join(flags)).translate


def ctranslate2(folders, job):
    """It has no ensembles, so the members run in turn and nothing is fused."""
    from ctranslate2 import Translator

    batches = min(job.threads, job.sentences)
    threads = {"inter_threads": batches, "intra_threads": job.threads // batches}
    members = [Translator(str(folder / "ct2"), compute_type=job.precision, **threads) for folder in folders]
    limits = {"max_batch_size": job.batch, "min_decoding_length": job.length, "max_decoding_length": job.length}

    def translate(lines):
        sources = [[*("▁" + word for word in line.split()), "</s>"] for line in lines]
        outputs = [member.translate_batch(sources, beam_size=job.beam, **limits) for member in members]
        return [" ".join(result.hypotheses[0]) for result in outputs[0]]

    return translate


DECODERS = {"Marian": marian, "CTranslate2": ctranslate2, "Unisono": unisono}


def time_one(name, root, settings):
    """Runs in a process of its own. Prints the median seconds of three passes after a warm-up, and the peak MB."""
    job, times = SimpleNamespace(**json.loads(settings)), []
    job.batch = min(32, -(-job.sentences // job.threads))
    translate = DECODERS[name]([Path(root, str(number)) for number in range(job.members)], job)
    for turn in range(4):
        draw = random.Random(turn).randrange
        lines = [" ".join(f"t{draw(2, 31_000)}" for _ in range(job.length - 1)) for _ in range(job.sentences)]
        start = time.perf_counter()
        outputs = translate(lines)
        times.append(time.perf_counter() - start)
        assert [len(output.split()) for output in outputs] == [job.length] * job.sentences
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024
    print(statistics.median(times[1:]), peak)


def main():
    from race_models import write_member

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE", help=f"to {USUAL}")
    parser.add_argument("--marian", required=True, metavar="PYTHON")
    parser.add_argument("--preload", default="", metavar="LIBRARY")
    arguments = parser.parse_intermixed_args()
    for change in ["members=4", *arguments.changes]:
        key, value = change.split("=")
        job, seconds, cells = USUAL | {key: type(USUAL[key])(value)}, {}, [f"{change:18}"]
        for number in range(job["members"]):
            write_member(arguments.folder / str(number), seed=number)
        for name in DECODERS:
            python, preload = (arguments.marian, arguments.preload) if name == "Marian" else (sys.executable, "")
            command = [python, __file__, "one", name, arguments.folder, json.dumps(job)]
            taken, peak = subprocess.check_output(command, env=os.environ | {"LD_PRELOAD": preload}).split()[-2:]
            seconds[name] = float(taken)
            cells.append(f"{name} {seconds[name]:.3f} s, {int(peak)} MB;")
        print(*cells, *(f"{seconds[name] / seconds['Unisono']:.2f}x {name}" for name in list(DECODERS)[:2]), flush=True)


if __name__ == "__main__":
    time_one(*sys.argv[2:]) if sys.argv[1:2] == ["one"] else main()

"""Race training against Sockeye, on the same pieces, model shape and cores.

    python benchmarks/train_speed.py DATA/multi30k de en --sockeye PYTHON

PYTHON has torch, pyyaml, sacrebleu and `pip install --no-deps sockeye`. Speeds count real target tokens, and leave
out start-up and the first updates. Set ONEDNN_MAX_CPU_ISA=AVX512_CORE_VNNI to see a CPU without bfloat16.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import sentencepiece

from unisono import train
from unisono.training.settings import Settings

WARM_UP, UPDATES = 20, 60

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("languages", nargs=2)
parser.add_argument("--sockeye", required=True)
parser.add_argument("--precisions", nargs="+", default=["bfloat16", "float32"])
arguments, tiny = parser.parse_args(), Settings()
files = [arguments.data / f"train.{language}" for language in arguments.languages]


def ours(run, precision):
    source, target = arguments.languages
    settings = {"steps": UPDATES, "save_steps": WARM_UP, "vocabulary_size": 4000, "precision": precision}
    points = train(*files, run, source_language=source, target_language=target, **settings).points[1:]
    return len(points) / sum(1 / point.tokens_per_second for point in points)


def sockeye(run, precision):
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(run / "vocabulary.model"))
    for file in files:
        sentences = pieces.encode(file.read_text().splitlines(), out_type=str)
        (run / file.name).write_text("".join(" ".join(sentence) + "\n" for sentence in sentences))
    mean_length = sum(len(sentence) + 1 for sentence in sentences) / len(sentences)
    source, target = (run / file.name for file in files)
    (run / "dev").write_text("a\n")
    command = f"""
        -m sockeye.train -s {source} -t {target} -vs {run}/dev -vt {run}/dev -o {run}/sockeye --use-cpu --shared-vocab
        --num-layers {tiny.encoder_layers}:{tiny.decoder_layers} --transformer-model-size {tiny.width}
        --transformer-attention-heads {tiny.heads} --transformer-feed-forward-num-hidden {tiny.feed_forward}
        --transformer-dropout-prepost {tiny.dropout} --transformer-dropout-attention 0 --transformer-dropout-act 0
        --batch-size {tiny.batch_tokens} --batch-type word --bucket-width 4 --bucket-scaling --decode-and-evaluate 0
        --max-updates 101 --checkpoint-interval 1000 --dtype {precision}
    """
    log = subprocess.run([arguments.sockeye, *command.split()], capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"\ts/sec=([\d.]+)", log)[-1]) * mean_length


with tempfile.TemporaryDirectory() as scratch:
    for precision in arguments.precisions:
        mine, theirs = ours(Path(scratch, precision), precision), sockeye(Path(scratch, precision), precision)
        print(
            f"{precision}: Unisono {mine:,.0f} tokens/s, Sockeye {theirs:,.0f}, ratio {mine / theirs:.2f}", flush=True
        )

"""Translate a real file with a T5 model: Unisono's command beside CTranslate2, with start-up.

Needs ctranslate2. With --transformers, it also scores transformers' `generate`, which takes minutes.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import time_process

PROMPT = "translate English to German: "


def run_ctranslate2(folder, source, output, threads):
    """As quick as we can make it: no transformers, sorted batches, a batch on each thread."""
    import ctranslate2
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    translator = ctranslate2.Translator(folder, compute_type="int8", inter_threads=int(threads), intra_threads=1)
    lines = Path(source).read_text(encoding="utf-8").split("\n")[:-1]
    tokens = [encoding.tokens for encoding in tokenizer.encode_batch([PROMPT + line for line in lines])]
    results = translator.translate_batch(tokens, beam_size=4, max_batch_size=32)
    texts = tokenizer.decode_batch([list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results])
    Path(output).write_text("".join(text + "\n" for text in texts), encoding="utf-8")


def run_transformers(name, lines):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)
    ordered, texts = sorted(lines, key=len), {}
    for first in range(0, len(ordered), 32):
        batch = ordered[first : first + 32]
        inputs = tokenizer([PROMPT + line for line in batch], return_tensors="pt", padding=True)
        ids = model.generate(**inputs, num_beams=4, max_new_tokens=256)
        texts |= zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
    return [texts[line] for line in lines]


def main():
    import sacrebleu
    from ctranslate2.converters import TransformersConverter

    from unisono.text.files import read_lines

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="English lines")
    parser.add_argument("reference", help="German lines")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--transformers", action="store_true")
    arguments = parser.parse_args()

    def bleu(lines):
        return f"{sacrebleu.corpus_bleu(list(lines), [list(read_lines(arguments.reference))]).score:.2f} BLEU"

    with tempfile.TemporaryDirectory() as scratch:
        folder, output = f"{scratch}/model", f"{scratch}/output.txt"
        TransformersConverter(arguments.model, copy_files=["tokenizer.json"]).convert(folder, quantization="int8")
        ours = [sys.executable, "-m", "unisono", "translate", "-m", arguments.model, "--from", "en", "--to", "de"]
        ours += ["-i", arguments.source, "-o", output, "--threads", arguments.threads, "--precision"]
        commands = {
            "CTranslate2 int8": [sys.executable, __file__, "peer", folder, arguments.source, output, arguments.threads],
            "Unisono int8": [*ours, "int8"],
            "Unisono float32": [*ours, "float32"],
        }
        for name, command in commands.items():
            seconds, megabytes = time_process(command, arguments.repeats)
            print(f"{name:18} {seconds:6.1f} s {megabytes:6} MB  {bleu(read_lines(output))}", flush=True)
    if arguments.transformers:
        print("transformers", bleu(run_transformers(arguments.model, list(read_lines(arguments.source)))))


if __name__ == "__main__":
    run_ctranslate2(*sys.argv[2:]) if sys.argv[1:2] == ["peer"] else main()

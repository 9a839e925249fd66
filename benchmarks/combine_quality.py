"""Tune on each set's dev, and print the gains on its test over the system with the best dev BLEU.

Needs fastchrf for the peer's selection. With --judge, also PyTorch and transformers.
"""

import argparse
import math
from pathlib import Path

import fastchrf
import numpy as np
import sacrebleu
from sets import read_split

from unisono import combine, tune
from unisono.text.marks import unpaired

COLUMNS = ["Default", "Selection", "Plain network", "No profile", "Uniform MBR"]


def scores(lines, reference, language):
    metrics = sacrebleu.BLEU(trg_lang=language, force=True), sacrebleu.CHRF()
    return np.array([metric.corpus_score(list(lines), [reference]).score for metric in metrics])


def uniform_mbr(systems):
    rows = [list(row) for row in zip(*systems.values(), strict=True)]
    best = np.mean(fastchrf.pairwise_chrf(rows, rows), axis=2).argmax(1)
    return [row[place] for row, place in zip(rows, best, strict=True)]


def perplexity(judge, lines):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(judge), AutoModelForCausalLM.from_pretrained(judge)
    encoded = sorted(([tokenizer.bos_token_id, *ids] for ids in tokenizer(list(lines)).input_ids), key=len)
    loss = 0.0
    for first in range(0, len(encoded), 16):
        rows = [torch.tensor(ids) for ids in encoded[first : first + 16]]
        batch = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        with torch.inference_mode():
            loss += model(batch.clamp(min=0), labels=batch, num_items_in_batch=1).loss.item()
    return math.exp(loss / sum(len(ids) - 1 for ids in encoded))


def rated_selection(dev, test, language):
    """The mean rating of selection tuned to ratings, and of the system that is rated best on dev."""
    dev_systems, systems = ({name: split.systems[name] for name in dev.ratings} for split in (dev, test))
    profile = tune(dev_systems, None, to=language, source=dev.source, method="select", human_scores=dev.ratings)
    chosen = combine(systems, language, test.source, profile)
    ratings = [
        np.mean([test.ratings[name][i] for name in systems if systems[name][i] == line])
        for i, line in enumerate(chosen)
    ]
    return np.mean(ratings), np.mean(test.ratings[profile.best_system])


def row(label, gains):
    return f"| {label} | " + " | ".join(f"{bleu:+.2f} / {chrf:+.2f}" for bleu, chrf in gains) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets, laid out as in sets.py")
    parser.add_argument("--judge", help="a language model for the English sets, such as openai-community/gpt2")
    arguments = parser.parse_args()
    print("| Set | " + " | ".join(COLUMNS) + " |\n" + "|---" * (1 + len(COLUMNS)) + "|")
    table, notes, judged = [], [], []
    for folder in sorted(path for path in arguments.data.iterdir() if path.is_dir()):
        dev, test, to = read_split(folder / "dev"), read_split(folder / "test"), folder.name.split("-")[-1]
        best = max(dev.systems, key=lambda name: scores(dev.systems[name], dev.reference, to)[0])
        profile, plain = (
            tune(dev.systems, dev.reference, to=to, source=dev.source, method=m) for m in ("auto", "paper")
        )
        settings = (profile, "auto"), (profile, "select"), (plain, "auto"), (None, "auto")
        outputs = [combine(test.systems, to, test.source, own, method=method) for own, method in settings]
        baseline = scores(test.systems[best], test.reference, to)
        table.append([scores(lines, test.reference, to) - baseline for lines in [*outputs, uniform_mbr(test.systems)]])
        print(row(folder.name, table[-1]), flush=True)
        inputs = zip(*test.systems.values(), strict=True)
        broken = sum(
            bool(unpaired(ours)) and not any(map(unpaired, own)) for ours, own in zip(outputs[0], inputs, strict=True)
        )
        notes.append(f"{folder.name}: {profile.method} by {profile.unit}, {broken} segments newly unbalanced")
        if dev.ratings:
            notes.append(
                "{}: rated {:.3f}, the best system {:.3f}".format(folder.name, *rated_selection(dev, test, to))
            )
        if arguments.judge and to == "en":
            judged.append((folder.name, outputs[0], test.systems[best]))
    print(row("Mean", np.mean(table, axis=0)), *notes, sep="\n", flush=True)
    for name, *texts in judged:
        ours, theirs = (perplexity(arguments.judge, lines) for lines in texts)
        print(
            f"{name}: perplexity {ours:.1f}, the best system {theirs:.1f} ({ours / theirs - 1:+.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main()

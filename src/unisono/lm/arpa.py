"""The ARPA text format for n-gram models."""

import math
import re
from array import array
from collections import Counter

import numpy as np

from unisono.errors import UnisonoError
from unisono.lm.model import MAX_ORDER, NEVER, SPECIAL_WORDS, LanguageModel, Tables
from unisono.metrics.ngrams import ROOT, Vocabulary, hash_keys
from unisono.text.files import PathLike, read_lines, write_whole

_COUNT = re.compile(r"ngram +(\d{1,2}) *= *(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,2})-grams:")
_FIELD = re.compile(r"[^ \t]+")


def write_arpa(model: LanguageModel, path: PathLike | None) -> None:
    _, keys, log_probabilities, backoffs, order = model.tables
    words, texts, orders = list(model.vocabulary), [""], [0]
    for key in keys[1:].tolist():
        suffix, word = key >> 32, words[key & 0xFFFFFFFF]
        texts.append(word if suffix == ROOT else f"{word} {texts[suffix]}")
        orders.append(orders[suffix] + 1)
    listed = np.where(np.isnan(log_probabilities), 0, orders)
    with write_whole(path) as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {n}={np.count_nonzero(listed == n)}\n" for n in range(1, order + 1))
        for n in range(1, order + 1):
            file.write(f"\n\\{n}-grams:\n")
            nodes = np.flatnonzero(listed == n)
            rows = zip(nodes.tolist(), log_probabilities[nodes].tolist(), backoffs[nodes].tolist(), strict=True)
            for node, log_probability, backoff in rows:
                file.write(f"{log_probability:.7g}\t{texts[node]}" + (f"\t{backoff:.7g}\n" if backoff else "\n"))
        file.write("\n\\end\\\n")


def read_arpa(path: PathLike, encoding: str = "utf-8") -> LanguageModel:
    vocabulary = Vocabulary({word: number for number, word in enumerate(SPECIAL_WORDS)})
    nodes, log_probabilities, backoffs = {-1: ROOT}, array("f", [0]), array("f", [0])

    def add(words: list[str], log_probability: float, backoff: float) -> None:
        node = ROOT
        for word in reversed(words):
            node = nodes.setdefault(node << 32 | vocabulary[word], len(nodes))
            if node == len(backoffs):  # pruning may have removed this suffix; it stays NaN then
                log_probabilities.append(math.nan)
                backoffs.append(0)
        log_probabilities[node], backoffs[node] = max(log_probability, NEVER - 1), backoff

    for word in SPECIAL_WORDS:
        add([word], -math.inf, 0)
    declared, found, n = Counter[int](), Counter[int](), 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        line = line.strip(" \t")
        if line == "\\end\\" and declared and +declared == found:
            keys = np.fromiter(nodes, np.int64)
            tables = Tables(hash_keys(keys), keys, np.array(log_probabilities), np.array(backoffs), max(declared))
            return LanguageModel(dict(vocabulary), tables)
        if line.startswith("\\") and (match := _SECTION.fullmatch(line)):
            n = int(match[1])
        elif not n and (match := _COUNT.fullmatch(line)):
            if not 1 <= int(match[1]) <= MAX_ORDER:
                raise UnisonoError(f"{path}, line {number}: orders from 1 to {MAX_ORDER} are supported.")
            declared[int(match[1])] = int(match[2])
        elif n and line and line != "\\end\\":
            fields = _FIELD.findall(line)
            words = fields[1 : n + 1]
            try:
                log_probability, backoff = map(float, [fields[0], *(fields[n + 1 :] or ["0"])])
                known = n == 1 or all(word in vocabulary for word in words)
                if len(words) < n or not (known and log_probability <= 0 and abs(backoff) < 1e9):
                    raise ValueError
            except ValueError:
                raise UnisonoError(
                    f"{path}, line {number}: expected a log-probability, {n} listed words and maybe a back-off."
                ) from None
            add(words, log_probability, backoff)
            found[n] += 1
    raise UnisonoError(f"{path} is not a whole ARPA file: it lacks \\end\\, or the n-grams that its header counts.")

"""Learn one lossless vocabulary for both sides. The same text always gives the same one, whatever the seed."""

import io
import logging
from collections.abc import Sequence
from itertools import chain

import sentencepiece

from unisono.errors import UnisonoError
from unisono.models.importers.own import END, START, TAG_SLOTS
from unisono.training.corpora import Corpus

_SAMPLE_CHARACTERS = 16_000_000
_USUAL_LARGEST = 32_000
_RESERVED = 3 + len(TAG_SLOTS) + 256  # special tokens, tags and bytes


def learn_vocabulary(corpora: Sequence[Corpus], size: int | None) -> bytes:
    """A SentencePiece model. Of each pair of languages only the first corpus counts, so that members which
    differ in their further data still share a vocabulary."""
    firsts: dict[frozenset[str], Corpus] = {}
    for corpus in corpora:
        firsts.setdefault(frozenset([corpus.source_language, corpus.target_language]), corpus)
    lines, total_bytes = _sample(list(firsts.values()))
    if not lines:
        raise UnisonoError(f"{corpora[0].source} and {corpora[0].target} have no pair with text on both sides.")
    least = _RESERVED + len(set(chain.from_iterable(lines))) + 1
    usual = min(least + 2 * int(total_bytes**0.5), _USUAL_LARGEST)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type="bpe",
        vocab_size=max(size or -(-usual // 64) * 64, least),
        hard_vocab_limit=False,
        character_coverage=0.9999,  # the rest is spelled in bytes, which thus get some training
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        eos_id=0,
        eos_piece=END,
        unk_id=1,
        pad_id=2,
        pad_piece=START,
        bos_id=-1,
        control_symbols=TAG_SLOTS,
        minloglevel=2,
    )
    if size and (found := len(sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()))) != size:
        cause = "is too small for" if found < size else "has too many characters for"
        logging.getLogger("unisono").info("The corpus %s %d pieces, so the vocabulary has %d.", cause, size, found)
    return model.getvalue()


def _sample(corpora: Sequence[Corpus]) -> tuple[list[str], int]:
    """Evenly spaced pairs' lines, and the size of the whole text."""
    kept: list[tuple[str, str]] = []
    stride, characters, total_bytes = 1, 0, 0
    for number, (source, target) in enumerate(chain.from_iterable(corpus.pairs() for corpus in corpora)):
        total_bytes += len(source.encode()) + len(target.encode())
        if number % stride == 0:
            kept.append(pair := (source[:1000], target[:1000]))  # SentencePiece skips longer lines
            characters += len(pair[0]) + len(pair[1])
            if characters > _SAMPLE_CHARACTERS:
                kept, stride, characters = kept[::2], 2 * stride, characters // 2
    return sorted(chain.from_iterable(kept)), total_bytes  # sorted, so that both directions get one vocabulary

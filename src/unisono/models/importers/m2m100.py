"""M2M100 and NLLB, which share an architecture and differ in tokenizer."""

import re
from pathlib import Path

from unisono.models.direction import Direction, pick_code
from unisono.models.folders import read_json
from unisono.models.importers import bart_layout
from unisono.models.importers.checkpoint import Checkpoint, Config, Weights, end_token
from unisono.models.vocabulary import HubVocabulary, PieceVocabulary, Vocabulary


def load(folder: Path, config: Config, direction: Direction) -> Checkpoint:
    spec, end = bart_layout.read_spec(config, pre_norm=True), end_token(config)
    settings = read_json(folder / "tokenizer_config.json", optional=True)
    vocabulary: Vocabulary
    if (folder / "vocab.json").exists():
        from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

        # M2M100's language tokens follow its pieces, in an order that only transformers records.
        numbers = read_json(folder / "vocab.json")
        codes = [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES[settings.get("language_codes", "m2m100")]]
        numbers |= {code: number for number, code in enumerate(codes, len(numbers))}
        vocabulary = PieceVocabulary(folder / "sentencepiece.bpe.model", numbers)
    else:
        vocabulary = HubVocabulary.load(folder)
        codes = [piece for piece in vocabulary.numbers if re.fullmatch(r"[a-z]{3}_[A-Z][a-z]{3}", piece)]
    source, target = (vocabulary.numbers[pick_code(tag, codes)] for tag in direction.both())
    before, after = ([], [end, source]) if settings.get("legacy_behaviour") else ([source], [end])

    def rename(theirs: Weights) -> Weights:
        positions = bart_layout.sinusoids(spec, first=config["pad_token_id"] + 1, longest_wave=True)
        return bart_layout.rename(theirs, spec, config) | positions

    start = [config["decoder_start_token_id"], target]
    return Checkpoint(spec, rename, lambda text: before + vocabulary.encode(text) + after, vocabulary, start, end)

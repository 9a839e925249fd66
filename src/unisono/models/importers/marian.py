"""Marian and OPUS-MT."""

from pathlib import Path

import langcodes
import torch

from unisono.errors import UnisonoError
from unisono.models.cpu.products import NEVER
from unisono.models.direction import Direction, pick_code
from unisono.models.folders import read_json
from unisono.models.importers import bart_layout
from unisono.models.importers.checkpoint import Checkpoint, Config, Weights, end_token
from unisono.models.vocabulary import PieceVocabulary


def load(folder: Path, config: Config, direction: Direction) -> Checkpoint:
    spec, end = bart_layout.read_spec(config, pre_norm=False), end_token(config)
    settings, numbers = (
        read_json(folder / "tokenizer_config.json", optional=True),
        read_json(folder / "vocab.json"),
    )
    source = PieceVocabulary(folder / "source.spm", numbers)
    target_numbers = read_json(folder / "target_vocab.json") if settings.get("separate_vocabs") else numbers
    target = PieceVocabulary(folder / "target.spm", target_numbers)
    tags, prefix = [piece for piece in numbers if piece.startswith(">>") and piece.endswith("<<")], []
    if tags and direction.target:
        prefix = [numbers[pick_code(direction.target, tags)]]
    elif len(tags) > 1:
        raise UnisonoError("it has several target languages, so it needs --to")

    def rename(theirs: Weights) -> Weights:
        ours = bart_layout.rename(theirs, spec, config)
        # The original has no pad token. Conversion added a row of zeros, whose logit would take probability.
        if config["pad_token_id"] != end:
            ours["output.bias"][config["pad_token_id"]] = NEVER
        if (words := ours["decoder.embedding"]).requires_grad:  # other decoders rely on that row staying zero
            pad = torch.arange(len(words), device=words.device)[:, None] == config["pad_token_id"]
            held = torch.where(pad, words.detach(), words)
            ours = {name: held if tensor is words else tensor for name, tensor in ours.items()}
        return ours | bart_layout.sinusoids(spec)

    languages = (
        _one_language(settings.get("source_lang")),
        None if tags else _one_language(settings.get("target_lang")),
    )
    start = [config["decoder_start_token_id"]]
    return Checkpoint(
        spec, rename, lambda text: [*prefix, *source.encode(text), end], target, start, end, languages, source
    )


def _one_language(code: str | None) -> str | None:
    """OPUS-MT also names groups, such as ROMANCE, gem or mul, which rule out no language."""
    if not code or not langcodes.tag_is_valid(code):
        return None
    language = langcodes.Language.get(code).prefer_macrolanguage().language or ""
    return language if len(language) == 2 else None

"""mBART-25 and mBART-50."""

import re
from pathlib import Path

from unisono.models.direction import Direction, pick_code
from unisono.models.folders import read_json
from unisono.models.importers import bart_layout
from unisono.models.importers.checkpoint import Checkpoint, Config, Weights, end_token
from unisono.models.vocabulary import HubVocabulary


def load(folder: Path, config: Config, direction: Direction) -> Checkpoint:
    spec, end, vocabulary = (
        bart_layout.read_spec(config, pre_norm=True),
        end_token(config),
        HubVocabulary.load(folder),
    )
    codes = [piece for piece in vocabulary.numbers if re.fullmatch(r"[a-z]{2}_[A-Z]{2}", piece)]
    source, target = (vocabulary.numbers[pick_code(tag, codes)] for tag in direction.both())
    settings = config | read_json(folder / "tokenizer_config.json", optional=True)
    # mBART-50 puts the language first on both sides. mBART-25 ends the source with it and starts the target.
    if "50" in (settings.get("tokenizer_class") or "") or len(codes) > 25:
        before, after, start = [source], [end], [end, target]
    else:
        before, after, start = [], [end, source], [target]

    def rename(theirs: Weights) -> Weights:
        tables = {
            f"{side}.positions": theirs[f"model.{side}.embed_positions.weight"][2:] for side in ("encoder", "decoder")
        }
        return bart_layout.rename(theirs, spec, config) | tables

    return Checkpoint(spec, rename, lambda text: before + vocabulary.encode(text) + after, vocabulary, start, end)

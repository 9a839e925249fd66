"""Importers map a published checkpoint's names and settings onto our Transformer's."""

from dataclasses import replace
from pathlib import Path

from unisono.errors import UnisonoError
from unisono.models.direction import Direction
from unisono.models.folders import read_json
from unisono.models.importers import m2m100, marian, mbart, own, t5
from unisono.models.importers.checkpoint import Checkpoint

FAMILIES = {"unisono": own.load, "marian": marian.load, "m2m_100": m2m100.load, "mbart": mbart.load, "t5": t5.load}


def import_checkpoint(folder: Path, direction: Direction) -> Checkpoint:
    """Everything but the weights is read and checked now, so that a wrong model is refused early."""
    generation = read_json(folder / "generation_config.json", optional=True)
    config = read_json(folder / "config.json") | {key: value for key, value in generation.items() if value is not None}
    if config.get("model_type") not in FAMILIES:
        raise UnisonoError(
            f"its type {config.get('model_type')!r} is none of {', '.join(FAMILIES)} or a decoder-only model"
        )
    checkpoint = FAMILIES[config["model_type"]](folder, config, direction)
    if direction.tag and config["model_type"] != "unisono":  # with no token for it, a tag is text
        return replace(checkpoint, encode_source=lambda text: checkpoint.encode_source(f"<{direction.tag}> {text}"))
    return checkpoint

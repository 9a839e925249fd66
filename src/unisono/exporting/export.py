"""Export a model, and keep the result only if the other decoder agrees with ours."""

import random
from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from unisono.decoding.loading import blaming
from unisono.errors import UnisonoError, require_extra
from unisono.models.direction import Direction
from unisono.models.folders import find_folder, map_weights, read_weights
from unisono.models.importers import import_checkpoint
from unisono.models.importers.checkpoint import Checkpoint
from unisono.models.importers.own import usual_languages
from unisono.models.torch_operations import TorchOperations
from unisono.models.transformer import Tokens, Transformer
from unisono.text.files import PathLike, new_folder

FORMATS = ("ctranslate2", "transformers")
_LINES, _TOKENS = 8, 30
_TIE = 0.01  # logits this close may fall either way


def export(
    model: PathLike,
    output: PathLike,
    *,
    format: str,
    sample: Iterable[str] = (),
    source_language: str | None = None,
    target_language: str | None = None,
) -> int:
    """Returns how many tokens of greedy translations were checked. Without a `sample`, the text is random words."""
    if format not in FORMATS:
        raise UnisonoError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
    if format == "ctranslate2":
        require_extra(format, "This format")
    folder, writer = find_folder(model), import_module(f"unisono.exporting.to_{format}")
    source, target = usual_languages(folder, source_language, target_language)
    with blaming(str(model)):
        # Any language serves to compare two decoders. With none named, the commonest two stand in.
        prompt = None if source and target else "{text}"
        checkpoint = import_checkpoint(folder, Direction(source or "en", target or "de", prompt))
        checkpoint.check(checkpoint.rename(map_weights(folder)))
    lines = list(islice(filter(str.strip, sample), _LINES)) or _random_lines(checkpoint)
    sources = [checkpoint.encode_source(line.strip())[-checkpoint.spec.max_positions :] for line in lines]
    with new_folder(output) as draft:
        writer.write(folder, checkpoint, draft)
        outputs = writer.translate(draft, checkpoint, sources, _TOKENS)
        if not _agrees(folder, checkpoint, sources, outputs):
            raise UnisonoError(f"In {format}, {model} does not translate as it does here. Nothing was written.")
    return sum(map(len, outputs))


def _random_lines(checkpoint: Checkpoint) -> list[str]:
    words = sorted(set(checkpoint.target.numbers.values()) - checkpoint.target.special)[:2000]
    return [checkpoint.target.decode(random.Random(seed).choices(words, k=3 + 3 * seed)) for seed in range(_LINES)]


@torch.inference_mode()
def _agrees(folder: Path, checkpoint: Checkpoint, sources: list[list[int]], outputs: list[list[int]]) -> bool:
    """Whether each token that they chose is the one that we choose after the same beginning."""
    operations = TorchOperations(torch.device("cpu"), torch.float32)
    model = Transformer(checkpoint.spec, checkpoint.rename(read_weights(folder)), operations, operations)
    for source, output in zip(sources, outputs, strict=True):
        target = Tokens.pack([[*checkpoint.start, *output[:-1]]])
        logits = model.force(Tokens.pack([source]), target, np.zeros(1, np.int64))[len(checkpoint.start) - 1 :]
        if (logits.max(1).values - logits[range(len(output)), output]).max() > _TIE:
            return False
    return True

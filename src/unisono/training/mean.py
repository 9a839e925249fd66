"""The element-wise mean of models' weights, in the memory of about two of them."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from unisono.errors import UnisonoError
from unisono.models.folders import (
    WEIGHTS,
    copy_settings,
    map_weights,
    read_json,
    run_of,
    vocabulary_files,
    write_tensors,
)
from unisono.text.files import digest

_SLICES = 8
_LEAST_LIKENESS = 0.6  # the cosine of weights: near 0 for different seeds, and near 1 for fine-tunes of one parent


def write_mean(models: Sequence[Path], folder: Path) -> None:
    """The last model gives the settings, and whatever is not a float."""
    newest = map_weights(models[-1])
    for model in models[:-1]:
        _require_kinship(model, models[-1], newest)
    result = {name: tensor.clone() for name, tensor in newest.items() if not tensor.is_floating_point()}
    forms = {name: (tensor.shape, tensor.dtype) for name, tensor in newest.items() if name not in result}
    del newest
    # A slice at a time, so that little of a file is mapped and little is held in double precision.
    for names in (list(forms)[first::_SLICES] for first in range(_SLICES)):
        sums = {name: torch.zeros(forms[name][0], dtype=torch.float64) for name in names}
        for model in models:
            weights = map_weights(model)
            for name in names:
                if not weights[name].isfinite().all():
                    raise UnisonoError(f"{name} in {model} holds NaN or infinity. Leave that checkpoint out.")
                sums[name] += weights[name]
        result |= {name: sums.pop(name).div_(len(models)).to(forms[name][1]) for name in names}
    copy_settings(run_of(models[-1]) or models[-1], folder)  # transformers may keep the tokenizer only there
    copy_settings(models[-1], folder)
    write_tensors(folder / WEIGHTS, result)


def _require_kinship(model: Path, other: Path, theirs: dict[str, Tensor]) -> None:
    ours = map_weights(model)
    shapes = [{(name, tensor.shape) for name, tensor in weights.items()} for weights in (ours, theirs)]
    vocabularies = [{file.name: digest(file) for file in vocabulary_files(folder)} for folder in (model, other)]
    tags = [read_json(folder / "config.json", optional=True).get("tags") for folder in (model, other)]
    if odd := shapes[0] ^ shapes[1]:
        cause = f"they differ in the tensor {min(odd)[0]}"
    elif any(vocabularies[1].get(name, own) != own for name, own in vocabularies[0].items()) or tags[0] != tags[1]:
        cause = "their vocabularies or tags differ"
    elif not (run_of(model) and run_of(model) == run_of(other)) and _likeness(ours, theirs) < _LEAST_LIKENESS:
        cause = "they come from different seeds or parents, and their mean would be nonsense"
    else:
        return
    raise UnisonoError(f"Cannot average {model} and {other}: {cause}. Use an ensemble: translate -m A -m B.")


def _likeness(ours: dict[str, Tensor], theirs: dict[str, Tensor]) -> float:
    matrices = [name for name, tensor in ours.items() if tensor.dim() == 2 and tensor.is_floating_point()]
    samples = ([weights[name].flatten()[:50_000].double() for weights in (ours, theirs)] for name in matrices)
    return statistics.median([float((a @ b / a.norm() / b.norm()).nan_to_num(1)) for a, b in samples] or [1])

"""Find a model's folder, on disk or on the Hugging Face hub, and read its files."""

import json
import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from unisono.errors import UnisonoError
from unisono.text.files import PathLike, read_text

_SETTINGS = ["*.json", "*.spm", "*.model", "merges.txt", "*.jinja"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


def find_folder(model: PathLike) -> Path:
    """A hub model that is in the cache is used as it is, without asking the hub for a newer one."""
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(str(model), "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        for pattern in _WEIGHTS:
            folder = Path(snapshot_download(str(model), allow_patterns=[*_SETTINGS, pattern], ignore_patterns="*/*"))
            if _weight_files(folder):
                break
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UnisonoError(f"{model} is not a folder, and the Hugging Face hub did not supply it: {reason}") from None
    return folder


def _is_whole(folder: Path) -> bool:
    files = _weight_files(folder)
    vocabulary = any(
        (folder / name).exists() for name in ("tokenizer.json", "vocab.json", "sentencepiece.bpe.model", "spiece.model")
    )
    return vocabulary and bool(files) and all(file.exists() for file in files)


def read_json(path: Path, optional: bool = False) -> dict[str, Any]:
    if optional and not path.exists():
        return {}
    text = read_text(path)
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise UnisonoError(f"{path} is damaged: {error}.") from None


def _weight_files(folder: Path) -> list[Path]:
    for name in (pattern.replace("*", "") for pattern in _WEIGHTS):
        if (folder / name).exists():
            return [folder / name]
        if index := read_json(folder / f"{name}.index.json", optional=True):
            return [folder / Path(shard).name for shard in sorted(set(index["weight_map"].values()))]
    return []


def weights_stamp(folder: Path) -> list[tuple[int, int]]:
    """Changes when the weights do."""
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in _weight_files(folder)]


def read_weights(folder: Path) -> dict[str, Tensor]:
    """Tensors mapped from disk. Older `.bin` files are read as data only, so they cannot run code."""
    weights: dict[str, Tensor] = {}
    for file in _weight_files(folder):
        try:
            weights |= load_file(file) if file.suffix != ".bin" else torch.load(file, "cpu", weights_only=True)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError):
            raise UnisonoError(f"{file} is damaged, cut short, or holds more than weights. Fetch it again.") from None
    if not weights:
        raise UnisonoError(f"{folder} has no model.safetensors or pytorch_model.bin.")
    return {name: tensor.float() for name, tensor in weights.items()}

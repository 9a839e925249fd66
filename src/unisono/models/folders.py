"""Find a model's folder, on disk or on the Hugging Face hub, and read and write its files."""

import hashlib
import json
import pickle
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from unisono.errors import UnisonoError
from unisono.text.files import PathLike, digest, read_text, replacing, write_whole

WEIGHTS = "model.safetensors"
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_NOT_THE_MODELS = (".index.json", "run.json", "trainer_state.json")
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


def vocabulary_files(folder: Path) -> list[Path]:
    return [file for file in settings_files(folder) if file.name.endswith(("tokenizer.json", "vocab.json", ".model"))]


def _is_whole(folder: Path) -> bool:
    files = _weight_files(folder)
    return bool(vocabulary_files(folder)) and bool(files) and all(file.exists() for file in files)


def read_json(path: Path, optional: bool = False) -> dict[str, Any]:
    if optional and not path.exists():
        return {}
    text = read_text(path)
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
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


def model_digest(folder: Path, weights: bool = True) -> str:
    """Changes when the content does, wherever the model lies."""
    files = settings_files(folder) + (_weight_files(folder) if weights else [])
    return hashlib.sha256(" ".join(map(digest, files)).encode()).hexdigest()[:32]


def map_weights(folder: Path) -> dict[str, Tensor]:
    """Tensors as stored, mapped from disk, and a tied one under its first name only.

    Older `.bin` files are read as data only, so they cannot run code.
    """
    weights: dict[str, Tensor] = {}
    for file in _weight_files(folder):
        try:
            if file.suffix == ".bin":
                weights |= torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
            else:
                weights |= load_file(file)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError):
            raise UnisonoError(f"{file} is damaged, cut short, or holds more than weights. Fetch it again.") from None
    if not weights:
        raise UnisonoError(f"{folder} has no model.safetensors or pytorch_model.bin.")
    first_names: dict[object, str] = {}
    for name, tensor in weights.items():
        first_names.setdefault((tensor.data_ptr(), tensor.shape), name)
    return {name: weights[name] for name in first_names.values()}


def read_weights(folder: Path) -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in map_weights(folder).items()}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], **notes: str) -> None:
    with replacing(path) as draft:
        mode = draft.stat().st_mode
        try:
            save_file(
                {name: own.detach().contiguous() for name, own in tensors.items()}, draft, {"format": "pt"} | notes
            )
        except SafetensorError as error:
            raise UnisonoError(f"Cannot write {path}: {error}.") from None
        draft.chmod(mode)  # safetensors leaves it readable by its owner alone


def settings_files(folder: Path) -> list[Path]:
    """What makes up a model, apart from its weights."""
    files = sorted(file for pattern in _SETTINGS for file in folder.glob(pattern))
    return [file for file in files if not file.name.startswith(".") and not file.name.endswith(_NOT_THE_MODELS)]


def copy_settings(folder: Path, target: Path) -> None:
    for file in settings_files(folder):
        shutil.copyfile(file, target / file.name)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with write_whole(path) as file:
        json.dump(content, file, ensure_ascii=False, indent=1)


def run_of(model: Path) -> Path | None:
    """The run, if the model is a checkpoint of one."""
    return model.parent if _CHECKPOINT.fullmatch(model.name) else None


def checkpoints_of(run: Path) -> dict[int, Path]:
    """By step, oldest first. Our runs name them as transformers' Trainer does."""
    found = (_CHECKPOINT.fullmatch(folder.name) for folder in run.iterdir())
    return dict(sorted((int(match[1]), run / match[0]) for match in found if match))

"""For transformers. Our own models become Pegasus, which computes the same thing, with Marian's tokenizer."""

import shutil
from pathlib import Path

import torch
import transformers

from unisono.errors import UnisonoError
from unisono.models.folders import (
    WEIGHTS,
    copy_settings,
    map_weights,
    read_json,
    read_weights,
    write_json,
    write_tensors,
)
from unisono.models.importers import bart_layout
from unisono.models.importers.checkpoint import Checkpoint
from unisono.models.importers.own import VOCABULARY, is_own, named_pieces
from unisono.models.pretrained import load_pretrained


def write(folder: Path, checkpoint: Checkpoint, output: Path) -> None:
    if is_own(folder):
        _write_own(folder, checkpoint, output)
    else:  # a fine-tuned model is stored as its family is
        copy_settings(folder, output)
        write_tensors(output / WEIGHTS, map_weights(folder))


def _write_own(folder: Path, checkpoint: Checkpoint, output: Path) -> None:
    spec, ours = checkpoint.spec, read_weights(folder)
    if any(name.endswith("distance_keys") for name in ours):
        raise UnisonoError("transformers has no translation model with Shaw's relative positions. CTranslate2 has.")
    theirs = {"model.shared.weight": ours["embedding"], "final_logits_bias": torch.zeros(1, len(ours["embedding"]))}
    for name, parts in bart_layout.names(spec).items():
        if (weight := ours.get(f"{name}.weight")) is not None:
            for kind, tensor in ("weight", weight), ("bias", ours.get(f"{name}.bias", torch.zeros(len(weight)))):
                chunks = zip(parts, tensor.chunk(len(parts)), strict=True)
                theirs |= {f"model.{part}.{kind}": chunk.clone() for part, chunk in chunks}
    positions = bart_layout.sinusoids(spec)
    for side in "encoder", "decoder":
        theirs[f"model.{side}.embed_positions.weight"] = positions[f"{side}.positions"].clone()
    write_tensors(output / WEIGHTS, theirs)
    tokens = {
        "decoder_start_token_id": checkpoint.start[0],
        "pad_token_id": checkpoint.start[0],
        "eos_token_id": checkpoint.end,
    }
    config = {
        "model_type": "pegasus",
        "architectures": ["PegasusForConditionalGeneration"],
        "vocab_size": len(ours["embedding"]),
        "forced_eos_token_id": None,
    }
    write_json(output / "config.json", config | bart_layout.write_spec(spec) | tokens)
    banned = sorted(checkpoint.target.special - {checkpoint.end})
    write_json(
        output / "generation_config.json", tokens | {"num_beams": 4, "max_length": 512, "suppress_tokens": banned}
    )
    write_tokenizer(folder, output)


def write_tokenizer(folder: Path, output: Path) -> None:
    for name in "source.spm", "target.spm":
        shutil.copyfile(folder / VOCABULARY, output / name)
    write_json(output / "vocab.json", {piece: number for number, piece in enumerate(named_pieces(folder))})
    settings = {"tokenizer_class": "MarianTokenizer", "clean_up_tokenization_spaces": False, "model_max_length": 1024}
    write_json(output / "tokenizer_config.json", settings)


def translate(folder: Path, checkpoint: Checkpoint, sources: list[list[int]], limit: int) -> list[list[int]]:
    """Greedily, with nothing banned but what the family's decoders always ban."""
    model = load_pretrained("AutoModelForSeq2SeqLM", folder, dtype=torch.float32)
    marian = read_json(folder / "config.json")["model_type"] == "marian"
    model.generation_config = transformers.GenerationConfig(
        max_new_tokens=limit,
        decoder_start_token_id=checkpoint.start[0],
        eos_token_id=checkpoint.end,
        pad_token_id=model.config.pad_token_id,
        suppress_tokens=[model.config.pad_token_id] if marian else None,
    )
    start = torch.tensor([checkpoint.start])
    outputs = (model.generate(torch.tensor([source]), decoder_input_ids=start) for source in sources)
    return [output[0, len(checkpoint.start) :].tolist() for output in outputs]

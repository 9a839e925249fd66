"""One random Transformer-base, in the formats of all three decoders."""

import io
import json
import shutil

import numpy as np
import sentencepiece
import torch
import transformers

from unisono import export
from unisono.models.direction import Direction
from unisono.models.folders import read_weights
from unisono.models.importers import import_checkpoint

WORDS, WIDTH, HIDDEN, LAYERS, HEADS = 32_000, 512, 2048, 6, 8
PIECES = ["</s>", "<unk>", *(f"▁t{number}" for number in range(2, WORDS - 1)), "<pad>"]


def write_member(folder, seed):
    """In `folder`: `hub` for Unisono, `ct2`, and Marian's `model.npz` and `vocabulary.yml`."""
    if (folder / "vocabulary.yml").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    sizes = {"layers": LAYERS, "ffn_dim": HIDDEN, "attention_heads": HEADS}
    config = transformers.MarianConfig(
        vocab_size=WORDS, d_model=WIDTH, activation_function="relu", scale_embedding=True, eos_token_id=0,
        pad_token_id=WORDS - 1, decoder_start_token_id=WORDS - 1, forced_eos_token_id=None,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )  # fmt: skip
    torch.manual_seed(seed)
    model = transformers.MarianMTModel(config)
    model.final_logits_bias[0, :2] = -50  # so that every hypothesis runs to the length limit
    model.save_pretrained(hub := folder / "hub")
    words = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(piece[1:] for piece in PIECES[2:-1]), model_writer=words, model_type="word",
        vocab_size=WORDS, hard_vocab_limit=False, character_coverage=1.0, minloglevel=2,
    )  # fmt: skip
    for name in "source.spm", "target.spm":
        (hub / name).write_bytes(words.getvalue())
    (hub / "vocab.json").write_text(json.dumps({piece: number for number, piece in enumerate(PIECES)}))
    export(hub, folder / "ct2", format="ctranslate2")
    _write_marian(import_checkpoint(hub, Direction()).rename(read_weights(hub)), folder)


def _write_marian(ours, folder):
    theirs = {"Wemb": ours["decoder.embedding"], "decoder_ff_logit_out_b": ours["output.bias"].clamp(min=-50)[None]}
    letters = {"qkv": "qkv", "q": "q", "kv": "kv", "out": "o", "up": "1", "down": "2"}
    for name, tensor in ours.items():
        if name.count(".") != 4:
            continue
        side, layer, kind, part, role = name.split(".")
        block = f"{side}_l{int(layer) + 1}_{kind.replace('cross', 'context')}"
        if part == "norm":
            theirs[f"{block}_{'ffn' if kind == 'ffn' else 'Wo'}_ln_{role.replace('weight', 'scale')}"] = tensor[None]
            continue
        for letter, chunk in zip(letters[part], tensor.chunk(len(letters[part])), strict=True):
            theirs |= {f"{block}_W{letter}": chunk.T} if role == "weight" else {f"{block}_b{letter}": chunk[None]}
    settings = f"""
        type: transformer
        version: v1.12.0
        dim-vocabs: [{WORDS}, {WORDS}]
        dim-emb: {WIDTH}
        enc-depth: {LAYERS}
        dec-depth: {LAYERS}
        tied-embeddings-all: true
        transformer-heads: {HEADS}
        transformer-dim-ffn: {HIDDEN}
        transformer-ffn-activation: relu
        transformer-preprocess: ""
        transformer-postprocess: dan
    \0"""
    arrays = {name: tensor.contiguous().numpy() for name, tensor in theirs.items()}
    np.savez(folder / "model.npz", **arrays, **{"special:model.yml": np.frombuffer(settings.encode(), np.int8)})
    (folder / "vocabulary.yml").write_text("".join(f'"{piece.lstrip("▁")}": {n}\n' for n, piece in enumerate(PIECES)))

"""For CTranslate2, in float32. It quantises a model when it loads one.

Every family goes through our own Transformer's names, as CTranslate2's converters assume too much about each.
"""

import json
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2 import specs

from unisono.exporting.to_transformers import write_tokenizer
from unisono.models.folders import copy_settings, read_json, read_weights
from unisono.models.importers.checkpoint import Checkpoint
from unisono.models.importers.own import is_own, named_pieces
from unisono.models.importers.t5 import distance_buckets
from unisono.models.spec import Spec
from unisono.models.vocabulary import Vocabulary
from unisono.native import Array
from unisono.text.files import read_text

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "silu": "SWISH"}


def write(folder: Path, checkpoint: Checkpoint, output: Path) -> None:
    stored, config, spec = read_weights(folder), read_json(folder / "config.json"), checkpoint.spec
    ours = {name: tensor.numpy() for name, tensor in checkpoint.rename(stored).items()}
    model = specs.TransformerSpec(_stack("encoder", spec, ours), _stack("decoder", spec, ours))
    _fill(model.decoder.projection, "output", ours)
    for side in "encoder", "decoder":
        for layer in getattr(model, side).layer if f"{side}.distance_bias" in ours else ():
            buckets, reach = distance_buckets(stored, side, config)
            layer.self_attention.relative_attention_bias = buckets.numpy()
            layer.self_attention.relative_attention_max_distance = np.int32(reach)
    if is_own(folder):
        write_tokenizer(folder, output)
        sources = targets = named_pieces(folder)
    else:
        copy_settings(folder, output)
        sources = _pieces(checkpoint.source or checkpoint.target, len(ours["encoder.embedding"]))
        targets = _pieces(checkpoint.target, len(ours["decoder.embedding"]))
    model.register_source_vocabulary(sources)
    model.register_target_vocabulary(targets)
    # mBART-25 starts with the language, which the user then gives as a prefix.
    starts_with_language = config["model_type"] == "mbart" and len(checkpoint.start) == 1
    model.config.decoder_start_token = None if starts_with_language else targets[checkpoint.start[0]]
    model.config.bos_token = model.config.eos_token = targets[checkpoint.end]
    model.config.layer_norm_epsilon = spec.epsilon
    model.validate()
    model.optimize()
    model.save(str(output))


def _pieces(vocabulary: Vocabulary, size: int) -> list[str]:
    by_number = {number: piece for piece, number in vocabulary.numbers.items()}
    return [by_number.get(number, f"<unused{number}>") for number in range(size)]


def _fill(linear: Any, name: str, ours: dict[str, Array], rows: slice = slice(None)) -> None:
    linear.weight = ours[f"{name}.weight"][rows]
    if f"{name}.bias" in ours:
        linear.bias = ours[f"{name}.bias"][rows]


def _stack(side: str, spec: Spec, ours: dict[str, Array]) -> Any:
    shape, shaw = getattr(spec, side), f"{side}.0.self.distance_keys" in ours
    stack = (specs.TransformerEncoderSpec if side == "encoder" else specs.TransformerDecoderSpec)(
        shape.layers,
        shape.heads,
        pre_norm=spec.pre_norm,
        activation=specs.Activation[_ACTIVATIONS[spec.activation]],
        layernorm_embedding=f"{side}.embedding_norm.weight" in ours,
        relative_position=shaw,
        relative_attention_bias=f"{side}.distance_bias" in ours,
        ffn_glu=spec.gated,
        rms_norm=not spec.centred_norm,
    )
    (stack.embeddings[0] if side == "encoder" else stack.embeddings).weight = ours[f"{side}.embedding"]
    stack.scale_embeddings = spec.embedding_scale != 1
    if f"{side}.positions" in ours:
        stack.position_encodings.encodings = ours[f"{side}.positions"]
    outer = {"embedding_norm": "layernorm_embedding", "final_norm": "layer_norm"}
    norms = {name: getattr(stack, theirs) for name, theirs in outer.items() if f"{side}.{name}.weight" in ours}
    for n, layer in enumerate(stack.layer):
        attentions = {"self": layer.self_attention} | ({"cross": layer.attention} if side == "decoder" else {})
        norms |= {f"{n}.{kind}.norm": block.layer_norm for kind, block in (attentions | {"ffn": layer.ffn}).items()}
        for kind, block in attentions.items():
            for part, linear in zip(
                ["qkv", "out"] if kind == "self" else ["q", "kv", "out"], block.linear, strict=True
            ):
                _fill(linear, f"{side}.{n}.{kind}.{part}", ours)
            if not spec.scaled_attention:
                block.queries_scale = 1.0
        _fill(layer.ffn.linear_0, f"{side}.{n}.ffn.up", ours, slice(shape.feed_forward))
        if spec.gated:
            _fill(layer.ffn.linear_0_noact, f"{side}.{n}.ffn.up", ours, slice(shape.feed_forward, None))
        _fill(layer.ffn.linear_1, f"{side}.{n}.ffn.down", ours)
        if shaw:
            layer.self_attention.relative_position_keys = keys = ours[f"{side}.{n}.self.distance_keys"]
            layer.self_attention.relative_position_values = np.zeros_like(keys)
    for name, norm in norms.items():
        norm.gamma = ours[f"{side}.{name}.weight"]
        if spec.centred_norm:
            norm.beta = ours[f"{side}.{name}.bias"]
    return stack


def translate(folder: Path, checkpoint: Checkpoint, sources: list[list[int]], limit: int) -> list[list[int]]:
    """Greedily."""
    shared = folder / "shared_vocabulary.json"
    source_pieces, target_pieces = (
        json.loads(read_text(shared if shared.exists() else folder / f"{side}_vocabulary.json"))
        for side in ("source", "target")
    )
    forced = checkpoint.start[bool(read_json(folder / "config.json")["decoder_start_token"]) :]
    results = ctranslate2.Translator(str(folder), compute_type="float32").translate_batch(
        [[source_pieces[number] for number in source] for source in sources],
        [[target_pieces[number] for number in forced]] * len(sources),
        beam_size=1,
        min_decoding_length=0,
        max_decoding_length=limit,
        return_end_token=True,
    )
    numbers = {piece: number for number, piece in enumerate(target_pieces)}
    return [[numbers[piece] for piece in result.hypotheses[0][len(forced) :]] for result in results]

"""The settings and tensor names that Marian, M2M100 and mBART share."""

from functools import cache
from itertools import product

import torch
from torch import Tensor

from unisono.models.importers.checkpoint import Config, Weights, activation
from unisono.models.spec import Spec, Stack

_LAYER = {
    "self.norm": ["self_attn_layer_norm"],
    "self.qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self.out": ["self_attn.out_proj"],
    "cross.norm": ["encoder_attn_layer_norm"],
    "cross.q": ["encoder_attn.q_proj"],
    "cross.kv": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "cross.out": ["encoder_attn.out_proj"],
    "ffn.norm": ["final_layer_norm"],
    "ffn.up": ["fc1"],
    "ffn.down": ["fc2"],
}


def read_spec(config: Config, pre_norm: bool) -> Spec:
    width = config["d_model"]
    encoder, decoder = (
        Stack(
            config[f"{side}_layers"],
            heads := config[f"{side}_attention_heads"],
            width // heads,
            config[f"{side}_ffn_dim"],
        )
        for side in ("encoder", "decoder")
    )
    return Spec(
        width,
        encoder,
        decoder,
        config["max_position_embeddings"],
        activation(config["activation_function"]),
        pre_norm=pre_norm,
        embedding_scale=width**0.5 if config.get("scale_embedding") else 1.0,
    )


def write_spec(spec: Spec) -> Config:
    config: Config = {
        "d_model": spec.width,
        "max_position_embeddings": spec.max_positions,
        "activation_function": spec.activation,
        "scale_embedding": spec.embedding_scale != 1,
    }
    for side, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
        sizes = {"layers": stack.layers, "attention_heads": stack.heads, "ffn_dim": stack.feed_forward}
        config |= {f"{side}_{key}": size for key, size in sizes.items()}
    return config


def names(spec: Spec) -> dict[str, list[str]]:
    """For each of our norms and linear maps, theirs that it joins. A model may lack the norms outside the layers."""
    table = {}
    for side, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
        table[f"{side}.embedding_norm"] = [f"{side}.layernorm_embedding"]
        table[f"{side}.final_norm"] = [f"{side}.layer_norm"]
        for n, (name, parts) in product(range(stack.layers), _LAYER.items()):
            if side == "decoder" or not name.startswith("cross"):
                table[f"{side}.{n}.{name}"] = [f"{side}.layers.{n}.{part}" for part in parts]
    return table


def rename(theirs: Weights, spec: Spec, config: Config) -> Weights:
    """Everything but the positions. A checkpoint stores tied tensors under any one of their names."""
    ours: Weights = {}
    for (name, parts), kind in product(names(spec).items(), ("weight", "bias")):
        if ".layers." in parts[0] or f"model.{parts[0]}.weight" in theirs:
            tensors = [theirs[f"model.{part}.{kind}"] for part in parts]
            ours[f"{name}.{kind}"] = torch.cat(tensors) if len(tensors) > 1 else tensors[0]

    def first(*names: str) -> Tensor:
        return theirs[next((name for name in names if name in theirs), names[0])]

    tied = config.get("tie_word_embeddings", True)
    shared = ["model.shared.weight", "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"]
    for side in "encoder", "decoder":
        own = (
            []
            if tied and config.get("share_encoder_decoder_embeddings", True)
            else [f"model.{side}.embed_tokens.weight"]
        )
        ours[f"{side}.embedding"] = first(*own, *shared[: 1 if own else None], "lm_head.weight")
    ours["output.weight"] = ours["decoder.embedding"] if tied else theirs["lm_head.weight"]
    ours["output.bias"] = theirs.get("final_logits_bias", torch.zeros(len(ours["output.weight"]))).flatten().clone()
    return ours


@cache
def sinusoids(spec: Spec, first: int = 0, longest_wave: bool = False) -> Weights:
    """Both sides' position tables, with all sines before all cosines. M2M100's include the `longest_wave`."""
    exponents = torch.arange(spec.width // 2) / (spec.width // 2 - longest_wave)
    angles = (torch.arange(spec.max_positions) + first)[:, None].double() / 10000 ** exponents.double()
    return dict.fromkeys(["encoder.positions", "decoder.positions"], torch.cat([angles.sin(), angles.cos()], 1).float())

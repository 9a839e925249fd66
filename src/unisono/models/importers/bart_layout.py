"""The settings and tensor names that Marian, M2M100 and mBART share."""

from functools import cache

import torch
from torch import Tensor

from unisono.models.importers.checkpoint import Config, Weights, activation
from unisono.models.spec import Spec, Stack

_ATTENTION = {"self": "self_attn", "cross": "encoder_attn"}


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


def rename(theirs: Weights, spec: Spec, config: Config) -> Weights:
    """Everything but the positions. A checkpoint stores tied tensors under any one of their names."""
    ours: Weights = {}

    def copy(name: str, *sources: str) -> None:
        for part in ("weight", "bias"):
            tensors = [theirs[f"model.{source}.{part}"] for source in sources]
            ours[f"{name}.{part}"] = torch.cat(tensors) if len(tensors) > 1 else tensors[0]

    def first(*names: str) -> Tensor:
        return theirs[next((name for name in names if name in theirs), names[0])]

    tied = config.get("tie_word_embeddings", True)
    shared = ["model.shared.weight", "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"]
    for side, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
        own = (
            []
            if tied and config.get("share_encoder_decoder_embeddings", True)
            else [f"model.{side}.embed_tokens.weight"]
        )
        ours[f"{side}.embedding"] = first(*own, *shared[: 1 if own else None], "lm_head.weight")
        for name, source in ("embedding_norm", "layernorm_embedding"), ("final_norm", "layer_norm"):
            if f"model.{side}.{source}.weight" in theirs:
                copy(f"{side}.{name}", f"{side}.{source}")
        for n in range(stack.layers):
            layer = f"{side}.layers.{n}"
            copy(f"{side}.{n}.self.qkv", *(f"{layer}.self_attn.{part}_proj" for part in "qkv"))
            if side == "decoder":
                copy(f"{side}.{n}.cross.q", f"{layer}.encoder_attn.q_proj")
                copy(f"{side}.{n}.cross.kv", *(f"{layer}.encoder_attn.{part}_proj" for part in "kv"))
            for kind in ("self", "cross") if side == "decoder" else ("self",):
                copy(f"{side}.{n}.{kind}.out", f"{layer}.{_ATTENTION[kind]}.out_proj")
                copy(f"{side}.{n}.{kind}.norm", f"{layer}.{_ATTENTION[kind]}_layer_norm")
            for name, source in ("up", "fc1"), ("down", "fc2"), ("norm", "final_layer_norm"):
                copy(f"{side}.{n}.ffn.{name}", f"{layer}.{source}")
    ours["output.weight"] = ours["decoder.embedding"] if tied else theirs["lm_head.weight"]
    ours["output.bias"] = theirs.get("final_logits_bias", torch.zeros(len(ours["output.weight"]))).flatten().clone()
    return ours


@cache
def sinusoids(spec: Spec, first: int = 0, longest_wave: bool = False) -> Weights:
    """Both sides' position tables, with all sines before all cosines. M2M100's include the `longest_wave`."""
    exponents = torch.arange(spec.width // 2) / (spec.width // 2 - longest_wave)
    angles = (torch.arange(spec.max_positions) + first)[:, None].double() / 10000 ** exponents.double()
    return dict.fromkeys(["encoder.positions", "decoder.positions"], torch.cat([angles.sin(), angles.cos()], 1).float())

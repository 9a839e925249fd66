"""T5 and Flan-T5."""

import math
from pathlib import Path

import langcodes
import regex
import torch
from torch import Tensor

from unisono.models.direction import Direction, UnknownLanguageError
from unisono.models.importers.checkpoint import Checkpoint, Config, Weights, activation, end_token
from unisono.models.spec import Spec, Stack
from unisono.models.vocabulary import HubVocabulary
from unisono.text.languages import language_code

_SCRIPTS = {"Hans": "Han", "Hant": "Han", "Jpan": "Hiragana", "Kore": "Hangul"}


def load(folder: Path, config: Config, direction: Direction) -> Checkpoint:
    projection, end, vocabulary = (
        config.get("feed_forward_proj", "relu"),
        end_token(config),
        HubVocabulary.load(folder),
    )
    encoder, decoder = (
        Stack(layers, config["num_heads"], config["d_kv"], config["d_ff"])
        for layers in (config["num_layers"], config.get("num_decoder_layers") or config["num_layers"])
    )
    spec = Spec(
        config["d_model"],
        encoder,
        decoder,
        config.get("n_positions", 512),
        activation("gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-")),
        gated=projection.startswith("gated-"),
        pre_norm=True,
        centred_norm=False,
        epsilon=config.get("layer_norm_epsilon", 1e-6),
        scaled_attention=False,
    )
    before, after = direction.prompt_around_text("translate {source} to {target}: {text}")
    if direction.prompt is None:
        _check_direction(*direction.both(), config, spec, vocabulary)
    return Checkpoint(
        spec,
        lambda theirs: _rename(theirs, spec, config),
        lambda text: [*vocabulary.encode(before + text + after), end],
        vocabulary,
        [config.get("decoder_start_token_id") or 0],
        end,
    )


def _check_direction(source: str, target: str, config: Config, spec: Spec, vocabulary: HubVocabulary) -> None:
    """Asked for a pair that it does not know, T5 answers in German or with blanks."""
    tasks = [task for task in config.get("task_specific_params") or () if task.startswith("translation_")]
    # Flan-T5, which is gated, inherits this list but knows more.
    if tasks and not spec.gated and f"translation_{language_code(source)}_to_{language_code(target)}" not in tasks:
        known = ", ".join(task.removeprefix("translation_").replace("_", " ") for task in tasks)
        raise UnknownLanguageError(f"it knows only {known}. If it was fine-tuned for more, give its --prompt")
    for tag in (source, target):
        script = langcodes.Language.get(tag).maximize().script or "Latn"
        if script != "Latn" and not regex.search(
            rf"\p{{Script={_SCRIPTS.get(script, script)}}}", "".join(vocabulary.numbers)
        ):
            raise UnknownLanguageError(f"its vocabulary lacks the script of {tag}")


def _rename(theirs: Weights, spec: Spec, config: Config) -> Weights:
    shared = theirs["shared.weight"]
    ours = {
        "encoder.embedding": shared,
        "decoder.embedding": shared,
        "output.weight": theirs.get("lm_head.weight", shared),
    }

    def copy(name: str, *sources: str) -> None:
        tensors = [theirs[f"{source}.weight"] for source in sources]
        ours[f"{name}.weight"] = torch.cat(tensors) if len(tensors) > 1 else tensors[0]

    for side, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
        buckets, reach = distance_buckets(theirs, side, config)
        ours[f"{side}.distance_bias"] = buckets[_buckets(len(buckets), reach, both_ways=side == "encoder")]
        copy(f"{side}.final_norm", f"{side}.final_layer_norm")
        for n in range(stack.layers):
            for place, kind in enumerate(["self", "cross", "ffn"] if side == "decoder" else ["self", "ffn"]):
                block, name = f"{side}.block.{n}.layer.{place}", f"{side}.{n}.{kind}"
                copy(f"{name}.norm", f"{block}.layer_norm")
                if kind == "ffn":
                    copy(
                        f"{name}.up",
                        *(f"{block}.DenseReluDense.{p}" for p in (["wi_0", "wi_1"] if spec.gated else ["wi"])),
                    )
                    copy(f"{name}.down", f"{block}.DenseReluDense.wo")
                    continue
                attention = f"{block}.{'SelfAttention' if kind == 'self' else 'EncDecAttention'}"
                copy(f"{name}.out", f"{attention}.o")
                for parts in ["qkv"] if kind == "self" else ["q", "kv"]:
                    copy(f"{name}.{parts}", *(f"{attention}.{part}" for part in parts))
    if config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)):
        ours["decoder.final_norm.weight"] = ours["decoder.final_norm.weight"] * spec.width**-0.5
    return ours


def distance_buckets(theirs: Weights, side: str, config: Config) -> tuple[Tensor, int]:
    """[buckets, heads] the biases, and the distance that the last bucket stands for."""
    buckets = theirs[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
    return buckets, config.get("relative_attention_max_distance", 128)


def _buckets(count: int, reach: int, both_ways: bool) -> Tensor:
    """[2 * reach + 1] the bucket of each key position less query position: near ones exact, far ones by log."""
    offsets = torch.arange(-reach, reach + 1)
    count //= 1 + both_ways
    distance, exact = offsets.abs() if both_ways else (-offsets).clamp(min=0), count // 2
    far = exact + (torch.log(distance.clamp(min=1) / exact) / math.log(reach / exact) * (count - exact)).long()
    return torch.where(distance < exact, distance, far.clamp(max=count - 1)) + count * (offsets > 0) * both_ways

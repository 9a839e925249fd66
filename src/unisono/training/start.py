"""The model that a run begins with: a new one, or a copy of its parent."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from unisono.errors import UnisonoError
from unisono.models.folders import copy_settings, read_json, read_weights, write_json
from unisono.models.importers.checkpoint import Weights
from unisono.models.importers.own import TAG_SLOTS, VOCABULARY, Card, is_own, language_tag
from unisono.models.spec import Spec, Stack
from unisono.text.languages import language_code
from unisono.training.corpora import Corpus
from unisono.training.settings import Settings
from unisono.training.vocabulary import learn_vocabulary

_MAX_POSITIONS = 1024


def describe_new(folder: Path, settings: Settings, corpora: Sequence[Corpus], vocabulary: Path | None) -> None:
    """Write all of a new model but its weights. `vocabulary` is a model whose vocabulary it shares."""
    if vocabulary is None:
        (folder / VOCABULARY).write_bytes(learn_vocabulary(corpora, settings.vocabulary_size))
    elif is_own(vocabulary):
        shutil.copyfile(vocabulary / VOCABULARY, folder / VOCABULARY)
    else:
        raise UnisonoError("--vocabulary takes a model that Unisono trained. To build on another, use --init.")
    encoder, decoder = (
        Stack(layers, settings.heads, settings.width // settings.heads, settings.feed_forward)
        for layers in (settings.encoder_layers, settings.decoder_layers)
    )
    spec = Spec(settings.width, encoder, decoder, _MAX_POSITIONS, pre_norm=True, embedding_scale=settings.width**0.5)
    _extended(
        Card(spec=spec, source_languages=[], target_languages=[], tags=[], optimizer=settings.optimizer), corpora
    ).save(folder / "config.json")


def describe_child(folder: Path, parent: Path, corpora: Sequence[Corpus]) -> None:
    """Copy all of `parent` but its weights, and record the languages that it is about to learn."""
    copy_settings(parent, folder)
    config = read_json(folder / "config.json")
    pairs = sorted({(language_code(own.source_language), language_code(own.target_language)) for own in corpora})
    if is_own(parent):
        _extended(Card.load(folder / "config.json"), corpora).save(folder / "config.json")
    elif config.get("model_type") == "t5" and config.get("task_specific_params"):
        tasks = {f"translation_{source}_to_{target}": {} for source, target in pairs} | config["task_specific_params"]
        write_json(folder / "config.json", config | {"task_specific_params": tasks})
    elif config.get("model_type") == "marian":
        sides = ["+".join(sorted(set(side))) for side in zip(*pairs, strict=True)]
        tokenizer = read_json(folder / "tokenizer_config.json", optional=True)
        if len({target for _, target in pairs}) > 1 and not any(
            ">>" in piece for piece in read_json(folder / "vocab.json")
        ):
            raise UnisonoError(f"{parent} has no target tags, so it can learn only one target language.")
        write_json(folder / "tokenizer_config.json", tokenizer | {"source_lang": sides[0], "target_lang": sides[1]})


def _extended(card: Card, corpora: Sequence[Corpus]) -> Card:
    def joined(*lists: Iterable[str | None]) -> list[str]:
        return list(dict.fromkeys(item for items in lists for item in items if item))

    sources = joined(card.source_languages, (corpus.source_language for corpus in corpora))
    targets = joined(card.target_languages, (corpus.target_language for corpus in corpora))
    tags = joined(card.tags, map(language_tag, targets) if len(targets) > 1 else (), (corpus.tag for corpus in corpora))
    if len(tags) > len(TAG_SLOTS):
        raise UnisonoError(f"A model can have {len(TAG_SLOTS)} tags and target languages, not {len(tags)}.")
    return card.model_copy(update={"source_languages": sources, "target_languages": targets, "tags": tags})


def parent_weights(parent: Path) -> Weights:
    """A file may hold tied embeddings several times. The copies are dropped, so that they stay tied."""
    weights = read_weights(parent)
    endings = ["shared.weight", "embed_tokens.weight"]
    endings += ["lm_head.weight"] * bool(read_json(parent / "config.json").get("tie_word_embeddings", True))
    tables = [name for ending in endings for name in weights if name.endswith(ending)]
    copies = [name for n, name in enumerate(tables) if any(weights[name].equal(weights[other]) for other in tables[:n])]
    return {name: tensor for name, tensor in weights.items() if name not in copies}


def new_weights(settings: Settings, words: int) -> Weights:
    """Every distribution has Glorot's variance."""
    random, width, hidden = torch.Generator().manual_seed(settings.seed), settings.width, settings.feed_forward
    weights = {"embedding": torch.randn(words, width, generator=random) * width**-0.5}

    def matrix(name: str, rows: int, columns: int) -> None:
        values = torch.empty(rows, columns)
        if settings.initial == "orthogonal":
            torch.nn.init.orthogonal_(values, (2 * max(rows, columns) / (rows + columns)) ** 0.5, random)
        else:
            getattr(torch.nn.init, f"xavier_{settings.initial}_")(values, generator=random)
        weights[name] = values

    maps = {
        "self": {"qkv": (3 * width, width), "out": (width, width)},
        "cross": {"q": (width, width), "kv": (2 * width, width), "out": (width, width)},
        "ffn": {"up": (hidden, width), "down": (width, hidden)},
    }
    for side, layers in ("encoder", settings.encoder_layers), ("decoder", settings.decoder_layers):
        blocks = [
            (f"{side}.{n}.{kind}", kind) for n in range(layers) for kind in maps if (side, kind) != ("encoder", "cross")
        ]
        for block, kind in blocks:
            for name, shape in maps[kind].items():
                matrix(f"{block}.{name}.weight", *shape)
            if kind == "self" and settings.relative_positions:
                matrix(f"{block}.distance_keys", 2 * settings.relative_positions + 1, width // settings.heads)
        for norm in [f"{block}.norm" for block, _ in blocks] + [f"{side}.final_norm"]:
            weights |= {f"{norm}.weight": torch.ones(width), f"{norm}.bias": torch.zeros(width)}
    return weights

"""Everything that decides what a training run learns. The command's options are made from these fields."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from unisono.errors import UnisonoError
from unisono.text.stored import Record, first_problem


class Shape(Record):
    """Settings that a model keeps for life. The defaults, here and below, are the preset `tiny`."""

    vocabulary_size: int | None = Field(
        default=None, ge=1, le=250_000, description="Pieces. By default they grow with the corpus, up to 32,000."
    )
    width: int = Field(default=256, ge=16, le=8192, multiple_of=16, description="The size of a token's state.")
    heads: int = Field(default=4, ge=1, description="Attention heads.")
    feed_forward: int = Field(
        default=512, ge=16, le=65536, multiple_of=16, description="The feed-forward layers' width."
    )
    encoder_layers: int = Field(default=3, ge=1, le=100, description="The encoder's depth.")
    decoder_layers: int = Field(default=3, ge=1, le=100, description="The decoder's depth.")
    relative_positions: int = Field(
        default=0,
        ge=0,
        le=256,
        description="Shaw's relative positions, up to a distance such as 16, for absolute ones.",
    )
    initial: Literal["uniform", "normal", "orthogonal"] = Field(
        default="uniform", description="The initial distribution."
    )


class Settings(Shape):
    seed: int = Field(
        default=1, ge=0, lt=1 << 32, description="Decides the initial weights, bags, batches and dropout."
    )
    minutes: float | None = Field(default=None, gt=0, description="Fit the whole run into this time.")
    steps: int | None = Field(default=None, ge=1, description="Stop after this many updates.")
    epochs: float | None = Field(default=20, gt=0, description="Stop after this many passes over the data.")
    patience: int = Field(default=5, ge=1, description="End early after this many checkpoints with no gain on dev.")

    dropout: float = Field(default=0.15, ge=0, lt=1, description="On the embeddings and each block's output.")
    attention_dropout: float = Field(default=0, ge=0, lt=1, description="On the attention weights.")
    activation_dropout: float = Field(default=0, ge=0, lt=1, description="Inside the feed-forward layers.")
    label_smoothing: float = Field(
        default=0.1, ge=0, lt=1, description="The share of each target that is spread evenly."
    )

    shortlist: float = Field(
        default=1, gt=0, le=1, description="Score only this share of the tokens that no target has, such as 0.1."
    )

    optimizer: Literal["muon", "adam"] = Field(
        default="muon", description="With muon, embeddings and norms still use Adam."
    )
    rate: float = Field(default=0.01, gt=0, le=1, description="The peak learning rate.")
    warmup: int = Field(default=100, ge=1, description="Updates until the peak; at most a fifth of the run.")
    decay: Literal["linear", "inverse-sqrt"] = Field(default="linear", description="How the rate falls after the peak.")
    weight_decay: float = Field(default=0.1, ge=0, le=1, description="Decoupled, as in AdamW.")
    batch_tokens: int = Field(default=2000, ge=1, description="Tokens of each side in an update, over all devices.")
    part_tokens: int = Field(
        default=4096, ge=1, description="The most in one pass. Larger batches accumulate gradients."
    )
    lanes: int | None = Field(
        default=None, ge=1, le=64, description="Parts of a batch that CPU threads take at once. By default, one a core."
    )
    max_length: int = Field(default=256, ge=2, description="Skip pairs with more tokens than this on a side.")

    bag: float = Field(default=1, gt=0, le=1, description="Train on a random share of the pairs, such as 0.8.")
    bootstrap: bool = Field(default=False, description="Draw the bag with replacement.")
    shard: str | None = Field(
        default=None, pattern=r"^[1-9]\d*/[1-9]\d*$", description="Train on one of several random shards, such as 2/4."
    )

    dual: bool = Field(default=False, description="Dual learning: SRC and TGT are monolingual. It needs --init.")
    sentences: int = Field(default=16, ge=1, le=100_000, description="Dual learning: of each language in an update.")
    samples: int = Field(default=2, ge=2, le=256, description="Dual learning: translations drawn for each sentence.")
    temperature: float = Field(default=0.5, gt=0, le=10, description="Dual learning: of the sampling.")
    alpha: float = Field(
        default=0.1, ge=0, lt=1, description="Dual learning: the language model's share of the reward."
    )
    reinforce: float = Field(
        default=0.1, ge=0, le=100, description="Dual learning: the weight of the rewards' gradient."
    )

    save_steps: int | None = Field(default=None, ge=1, description="Updates between checkpoints.")
    save_minutes: float | None = Field(
        default=None,
        gt=0,
        description="Time between checkpoints. By default a run has ten, or one every 1,000 updates.",
    )
    save_after: float = Field(default=0, ge=0, le=1, description="No checkpoints before this share of the run.")
    keep: int = Field(default=10, ge=1, description="How many of the last checkpoints to keep, beside the best.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % (16 * self.heads):
            raise ValueError("the width must be a multiple of 16 times the heads")
        if self.shard_of()[0] > self.shard_of()[1]:
            raise ValueError(f"there is no shard {self.shard}")
        if not (self.minutes or self.steps or self.epochs):
            raise ValueError("a run needs minutes, steps or epochs")
        return self

    def shard_of(self) -> tuple[int, int]:
        number, count = (self.shard or "1/1").split("/")
        return int(number), int(count)


ALTERNATIVES = ("minutes", "steps", "epochs"), ("save_steps", "save_minutes")
_BASE: dict[str, Any] = {
    "width": 512,
    "heads": 8,
    "feed_forward": 2048,
    "encoder_layers": 6,
    "decoder_layers": 6,
    "dropout": 0.1,
    "optimizer": "adam",
    "rate": 0.001,
    "warmup": 4000,
    "decay": "inverse-sqrt",
    "weight_decay": 0,
    "batch_tokens": 8 * 4096,
    "steps": 140_000,
    "epochs": None,
    "save_minutes": 5,
    "keep": 20,
    "patience": 20,
}
PRESETS = {"tiny": {}, "base": _BASE, "big": _BASE | {"width": 1024, "heads": 16, "feed_forward": 4096, "dropout": 0.3}}
_FINE_TUNING: dict[str, Any] = {"epochs": 5, "steps": None, "decay": "linear", "warmup": 50, "save_minutes": None}
# For a parent that was trained with Adam, as published models are. It has much to forget.
_GENTLE = {"optimizer": "adam", "rate": 0.0002, "dropout": 0.1, "weight_decay": 0, "batch_tokens": 2000}


def choose_settings(preset: str, given: dict[str, Any], fine_tuning: bool, gently: bool = False) -> Settings:
    if preset not in PRESETS:
        raise UnisonoError(f"Unknown preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    values, given = dict(PRESETS[preset]), {key: value for key, value in given.items() if value is not None}
    if fine_tuning:
        if fixed := given.keys() & Shape.model_fields:
            raise UnisonoError(f"Fine-tuning keeps the model's shape, so it cannot take {', '.join(sorted(fixed))}.")
        values |= {"rate": values.get("rate", Settings().rate) / 3} | _FINE_TUNING
        values |= _GENTLE if gently and preset == "tiny" else {}
    for alternatives in ALTERNATIVES:
        if given.keys() & alternatives:  # any one of them replaces the preset's
            values |= dict.fromkeys(alternatives)
    try:
        return Settings(**values | given)
    except ValidationError as error:
        raise UnisonoError(f"Bad training settings ({first_problem(error)}).") from None

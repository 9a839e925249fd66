"""The models that Unisono trains from scratch: pre-norm, with one table of embeddings and no biases in linear maps."""

from pathlib import Path
from typing import ClassVar, Literal
from unicodedata import normalize

from unisono.errors import UnisonoError
from unisono.models.direction import Direction, pick_code
from unisono.models.folders import read_json
from unisono.models.importers.bart_layout import sinusoids
from unisono.models.importers.checkpoint import Checkpoint, Config, Weights
from unisono.models.spec import Spec
from unisono.models.vocabulary import LosslessVocabulary
from unisono.text.languages import language_code
from unisono.text.stored import Stored

VOCABULARY = "vocabulary.model"
START, END = "<pad>", "</s>"
# Every vocabulary has these spare tokens, so that tags never make two vocabularies differ.
TAG_SLOTS = [f"<tag{number}>" for number in range(61)]


class Card(Stored):
    """config.json"""

    complaint: ClassVar[str] = "{path} is damaged ({detail})."

    model_type: Literal["unisono"] = "unisono"
    spec: Spec
    source_languages: list[str]
    target_languages: list[str]
    tags: list[str]  # by slot: corpus tags, and target languages as >>de<<
    optimizer: str  # that it was first trained with, which fine-tuning keeps to


def language_tag(language: str) -> str:
    return f">>{language}<<"


def is_own(folder: Path) -> bool:
    return read_json(folder / "config.json").get("model_type") == "unisono"


def trained_with_muon(folder: Path) -> bool:
    return is_own(folder) and Card.load(folder / "config.json").optimizer == "muon"


def usual_languages(folder: Path, source: str | None, target: str | None) -> tuple[str | None, str | None]:
    """Those given, or else the first that a model of ours learned."""
    if not is_own(folder):
        return source, target
    card = Card.load(folder / "config.json")
    return source or card.source_languages[0], target or card.target_languages[0]


def named_pieces(folder: Path) -> list[str]:
    """By number, with the tags in their slots, all spelled as Marian's tokenizer wants them."""
    tags = Card.load(folder / "config.json").tags
    names = {slot: tag if ">" in tag else f">>#{tag}<<" for slot, tag in zip(TAG_SLOTS, tags, strict=False)}
    return [names.get(piece, piece) for piece in LosslessVocabulary(folder / VOCABULARY).numbers]


def load(folder: Path, config: Config, direction: Direction) -> Checkpoint:
    card, vocabulary = Card.load(folder / "config.json"), LosslessVocabulary(folder / VOCABULARY)
    sources, targets, tags = card.source_languages, card.target_languages, []
    if len(sources) > 1 and direction.source:
        pick_code(direction.source, sources)
    if len(targets) > 1:
        if not direction.target:
            raise UnisonoError(f"it translates into {', '.join(targets)}, so it needs --to")
        tags.append(language_tag(pick_code(direction.target, targets)))
    if direction.tag:
        if direction.tag not in card.tags:
            raise UnisonoError(f"it was not trained with the tag {direction.tag}")
        tags.append(direction.tag)
    prefix, end = [vocabulary.numbers[TAG_SLOTS[card.tags.index(tag)]] for tag in tags], vocabulary.numbers[END]

    def rename(stored: Weights) -> Weights:
        tied = dict.fromkeys(["encoder.embedding", "decoder.embedding", "output.weight"], stored["embedding"])
        positions = {} if "encoder.0.self.distance_keys" in stored else sinusoids(card.spec)
        return {name: tensor for name, tensor in stored.items() if name != "embedding"} | tied | positions

    source, target = (language_code(known[0]) if len(known) == 1 else None for known in (sources, targets))
    return Checkpoint(
        card.spec,
        rename,
        lambda text: [*prefix, *vocabulary.encode(normalize("NFC", text)), end],
        vocabulary,
        [vocabulary.numbers[START]],
        end,
        (source, target),
    )

"""Text to token numbers and back, without the seconds that importing transformers takes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import sentencepiece
import tokenizers

from unisono.errors import UnisonoError


class Vocabulary(Protocol):
    numbers: Mapping[str, int]  # by piece
    special: set[int]  # tokens that are not text

    def encode(self, text: str) -> list[int]:
        """Without any start or end token."""

    def decode(self, ids: Sequence[int]) -> str: ...

    def surface(self, piece: str) -> bytes:
        """The UTF-8 that a piece adds to a text."""


def _piece_surface(piece: str) -> bytes:
    return bytes.fromhex(piece[3:5]) if re.fullmatch(r"<0x[0-9A-F]{2}>", piece) else piece.replace("▁", " ").encode()


def _read_pieces(model: Path) -> sentencepiece.SentencePieceProcessor:
    try:
        return sentencepiece.SentencePieceProcessor(model_file=str(model))
    except (OSError, RuntimeError) as error:
        raise UnisonoError(f"Cannot read the vocabulary {model}: {error}.") from None


class PieceVocabulary:
    """A SentencePiece model whose pieces are numbered by a table of their own, as in Marian and M2M100."""

    def __init__(self, model: Path, numbers: Mapping[str, int]) -> None:
        self._pieces, self._unknown = _read_pieces(model), numbers["<unk>"]
        self.numbers, self._by_number = numbers, {number: piece for piece, number in numbers.items()}
        self.special = {numbers[piece] for piece in ("<s>", "</s>", "<unk>", "<pad>") if piece in numbers}
        self.special |= {
            number
            for piece, number in numbers.items()
            if piece[:2] + piece[-2:] in (">><<", "____") and piece[2:3].isalpha()
        }

    def encode(self, text: str) -> list[int]:
        return [self.numbers.get(piece, self._unknown) for piece in self._pieces.encode(text, out_type=str)]

    def decode(self, ids: Sequence[int]) -> str:
        text = b"".join(_piece_surface(self._by_number[number]) for number in ids)
        return text.decode(errors="replace").strip()

    surface = staticmethod(_piece_surface)


class LosslessVocabulary(PieceVocabulary):
    """One that Unisono learned. Any text comes back as it went in, apart from spaces at its ends."""

    def __init__(self, model: Path) -> None:
        pieces = _read_pieces(model)
        super().__init__(model, {pieces.id_to_piece(number): number for number in range(len(pieces))})
        self.special = {number for number in range(len(pieces)) if pieces.is_control(number)} | {self._unknown}

    def encode(self, text: str) -> list[int]:
        # SentencePiece would take a literal ▁ for a space, so it is spelled in bytes.
        first, *rest = text.split("▁")
        ids: list[int] = self._pieces.encode(first)
        for part in rest:
            ids += [self.numbers[f"<0x{byte:02X}>"] for byte in "▁".encode()]
            ids += self._pieces.encode(f"\n{part}")[2:]  # less the space that it adds, and the LF, which no piece has
        return ids


class HubVocabulary:
    """A tokenizer of the `tokenizers` library."""

    def __init__(self, tokenizer: tokenizers.Tokenizer) -> None:
        self._tokenizer = tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # a literal </s> in a user's line is text
        self.numbers: Mapping[str, int] = tokenizer.get_vocab()
        self.special = {number for number, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        # GPT-2's pieces spell bytes: printable ones as themselves, the others as U+0100 onwards.
        plain = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
        others = [byte for byte in range(256) if byte not in plain]
        self._bytes = (
            dict(enumerate(others, 0x100)) if isinstance(tokenizer.decoder, tokenizers.decoders.ByteLevel) else None
        )

    @classmethod
    def load(cls, folder: Path) -> "HubVocabulary":
        if not (folder / "tokenizer.json").exists():
            from unisono.models.pretrained import load_pretrained  # transformers converts the older files

            return cls(load_pretrained("AutoTokenizer", folder).backend_tokenizer)
        try:
            return cls(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")))
        except Exception as error:  # the library raises nothing narrower
            raise UnisonoError(f"Cannot read the tokenizer in {folder}: {error}") from None

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids))).strip()

    def surface(self, piece: str) -> bytes:
        return piece.translate(self._bytes).encode("latin1", "replace") if self._bytes else _piece_surface(piece)

"""The languages of a translation, and how models spell them."""

from collections.abc import Iterable
from dataclasses import dataclass

import langcodes

from unisono.errors import UnisonoError
from unisono.text.languages import language_code


class UnknownLanguageError(UnisonoError):
    pass


@dataclass(frozen=True)
class Direction:
    source: str | None = None
    target: str | None = None
    prompt: str | None = None  # replaces a model's own; may hold {source}, {target} and {text}
    tag: str | None = None  # of the training corpus whose manner is wanted

    def both(self) -> tuple[str, str]:
        if not (self.source and self.target):
            raise UnisonoError("it serves several languages, so it needs --from and --to")
        return self.source, self.target

    def prompt_around_text(self, default: str) -> tuple[str, str]:
        """The prompt before and after the source text."""
        prompt = default if self.prompt is None else self.prompt
        if "{source}" in prompt or "{target}" in prompt:
            source, target = map(english_name, self.both())
            prompt = prompt.replace("{source}", source).replace("{target}", target)
        before, _, after = prompt.partition("{text}")
        return before, after


def english_name(tag: str) -> str:
    from babel import Locale

    return str(Locale("en").languages.get(language_code(tag), tag))


def pick_code(tag: str, codes: Iterable[str]) -> str:
    """Which of a model's codes, such as `deu_Latn`, `de_DE`, `__de__` or `>>deu<<`, means the language `tag`."""
    by_tag = {code.strip("_<>").removesuffix("_XX"): code for code in sorted(codes)}
    if tag in by_tag:
        return by_tag[tag]
    valid = [own for own in by_tag if langcodes.tag_is_valid(own)]
    match = langcodes.closest_supported_match(tag, valid, max_distance=9)
    if not match and tag.isalpha():  # with no script asked for, any will do: NLLB has kor_Hang for ko
        match = next((own for own in valid if language_code(own) == language_code(tag)), None)
    if not match:
        known = ", ".join(list(by_tag)[:8]) + ", …" * (len(by_tag) > 8)
        raise UnknownLanguageError(f"it has no language {tag}, only {known}")
    return by_tag[match]

"""Checks on a finished candidate: what bars it from winning, and what a reviewer should be told."""

from collections.abc import Iterable

from unisono.combining.glossary import Glossary, count_missing
from unisono.combining.segment import Segment
from unisono.text.marks import unpaired
from unisono.text.protected import numbers, placeholders


class Guard:
    def __init__(self, segment: Segment, glossary: Glossary | None) -> None:
        self._segment, self._source = segment, segment.row.source
        self._terms = glossary.required(self._source) if glossary and self._source else []
        self._must_balance: bool | None = None

    def missing_terms(self, text: str) -> int:
        return count_missing(self._terms, text)

    def breaches(self, text: str) -> tuple[int, int]:
        """Glossary terms that `text` lacks, and whether it is unbalanced without excuse. Fewer wins."""
        return self.missing_terms(text), bool(unpaired(text)) and self._balance_expected()

    def _balance_expected(self) -> bool:
        """A quotation may span segments, and "1)" opens nothing. The source or the majority then shows it."""
        if self._must_balance is None:
            texts, votes = self._segment.texts, self._segment.votes
            against = sum(vote for text, vote in zip(texts, votes, strict=True) if unpaired(text))
            self._must_balance = against <= 0.5 and not unpaired(self._source or "")
        return self._must_balance

    def shortlist(self, ranking: Iterable[int], size: int) -> list[int]:
        """The first `size` hypotheses of `ranking` among those with the fewest breaches."""
        by_breaches: dict[tuple[int, int], list[int]] = {}
        for hypothesis in ranking:
            by_breaches.setdefault(self.breaches(self._segment.texts[hypothesis]), []).append(hypothesis)
            if len(by_breaches.get((0, 0), ())) == size:
                break
        return by_breaches[min(by_breaches)][:size]

    def flags(self, text: str) -> list[str]:
        row, source = self._segment.row, self._source
        checks = {
            "no sound input": len(row.faults) == len(row.candidates),
            "placeholders": source is not None and placeholders(text) != placeholders(source),
            "numbers": source is not None and numbers(text) != numbers(source),
            "glossary": self.missing_terms(text),
            "unbalanced": unpaired(text) and not unpaired(source or ""),
        }
        return [flag for flag, raised in checks.items() if raised]

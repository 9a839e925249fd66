"""Checks on a finished candidate: what bars it from winning, and what a reviewer should be told."""

from collections.abc import Iterable

from unisono.combining.glossary import Glossary, count_missing
from unisono.combining.segment import Segment
from unisono.text.marks import unpaired
from unisono.text.protected import numbers, placeholders


class Guard:
    def __init__(self, segment: Segment, glossary: Glossary | None, equals: bool = False) -> None:
        """`equals` says that no system is known to be better than another."""
        self._segment, self._source = segment, segment.row.source
        self._terms = glossary.required(self._source) if glossary and self._source else []
        self._must_balance: bool | None = None
        self._numbers = self._confirmed_numbers() if equals else ()

    def _confirmed_numbers(self) -> tuple[str, ...]:
        """The source's, if most inputs have just those. Consensus alone hardly notices one wrong digit."""
        if not (wanted := numbers(self._source or "")):
            return ()
        inputs = zip(self._segment.texts, self._segment.votes, strict=True)
        return wanted if sum(vote for text, vote in inputs if numbers(text) == wanted) > 0.5 + 1e-6 else ()

    def missing_terms(self, text: str) -> int:
        return count_missing(self._terms, text)

    def _breaches(self, text: str) -> tuple[int, ...]:
        """Glossary terms that `text` lacks, whether its numbers are outvoted, and whether it is unbalanced without
        excuse. Fewer wins."""
        outvoted = bool(self._numbers) and numbers(text) != self._numbers
        return self.missing_terms(text), outvoted, bool(unpaired(text)) and self._balance_expected()

    def _balance_expected(self) -> bool:
        """A quotation may span segments, and "1)" opens nothing. The source or the majority then shows it."""
        if self._must_balance is None:
            texts, votes = self._segment.texts, self._segment.votes
            against = sum(vote for text, vote in zip(texts, votes, strict=True) if unpaired(text))
            self._must_balance = against <= 0.5 and not unpaired(self._source or "")
        return self._must_balance

    def shortlist(self, ranking: Iterable[int], size: int) -> list[int]:
        """The first `size` hypotheses of `ranking` among those with the fewest breaches."""
        by_breaches: dict[tuple[int, ...], list[int]] = {}
        for hypothesis in ranking:
            by_breaches.setdefault(self._breaches(self._segment.texts[hypothesis]), []).append(hypothesis)
            if len(by_breaches.get((0, 0, 0), ())) == size:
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

"""What combining returns for a segment."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self


class Span(NamedTuple):
    text: str
    systems: tuple[str, ...]  # those that have this stretch, the most supported first


class Result(str):
    """A combined segment: a string that also knows where it came from.

    `agreement` is its chrF against the systems, from 0 to 1 and weighted by their priors. `flags` name what
    a reviewer should look at. `faults` maps the systems that lost their vote here to the reason.
    """

    __slots__ = ("agreement", "faults", "flags", "spans")
    spans: Sequence[Span]
    agreement: float
    flags: Sequence[str]
    faults: Mapping[str, str]

    def __new__(cls, spans: Sequence[Span], agreement: float, flags: Sequence[str], faults: Mapping[str, str]) -> Self:
        result = super().__new__(cls, "".join(span.text for span in spans))
        result.spans, result.agreement, result.flags, result.faults = spans, agreement, flags, faults
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self.spans, self.agreement, self.flags, self.faults)

    @property
    def text(self) -> str:
        return str(self)

    def explanation(self) -> dict[str, object]:
        """Everything but the text, ready for JSON."""
        return {
            "agreement": round(self.agreement, 4),
            "flags": self.flags,
            "faults": self.faults,
            "spans": [span._asdict() for span in self.spans],
        }

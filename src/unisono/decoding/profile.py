"""What tuning has learned about an ensemble, bound to its members' names."""

from collections.abc import Sequence
from itertools import count
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import Field

from unisono.combining.profile import Trial
from unisono.errors import UnisonoError
from unisono.text.stored import Record, Stored


class Outcome(Record):
    """A way of decoding the tuning set."""

    seconds: float
    scores: dict[str, Trial]


class EnsembleProfile(Stored):
    kind: Literal["ensemble"] = "ensemble"
    weights: dict[str, Annotated[float, Field(ge=0)]]
    fusion: Literal["arithmetic", "geometric", "vote"]
    length_penalty: float = Field(ge=0, le=10)
    length_slope: float = Field(default=0.0, ge=-1, le=1)
    best_member: str = ""
    chosen: str = ""  # among the outcomes
    outcomes: dict[str, Outcome] = Field(default_factory=dict)

    def weights_for(self, models: Sequence[str]) -> list[float]:
        """Members that tuning left out need not be given."""
        names = [
            next(
                (name for name in self.weights if PurePath(model).as_posix().endswith(f"/{name}") or model == name),
                model,
            )
            for model in models
        ]
        needed = {name for name, weight in self.weights.items() if weight}
        if not needed <= set(names) <= self.weights.keys() or len(set(names)) < len(set(models)):
            raise UnisonoError(f"The profile was tuned for {', '.join(self.weights)}, not for {', '.join(models)}.")
        return [self.weights[name] for name in names]


def short_names(models: Sequence[str]) -> list[str]:
    """The fewest last parts of the paths that tell the models apart, so that a profile survives a move."""
    for depth in count(1):
        names = [PurePath(*PurePath(model).parts[-depth:]).as_posix() for model in models]
        if len(set(names)) == len(set(models)):
            break
    return names

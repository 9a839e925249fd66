"""How real text becomes synthetic pairs. S is the source language, P the pivot and T the target."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from unisono.corpus.shards import Pair
from unisono.decoding.beam import UNFINISHED
from unisono.decoding.ensemble import Ensemble
from unisono.decoding.lines import COPIED
from unisono.metrics.definitions import METRICS

Route = Literal["back", "distil", "spt", "pst", "tps", "one-step"]
Judge = Literal["score", "round-trip"]
_GARBLED = re.compile(r"[\0-\x08\x0b-\x1f\x85\u2028\u2029\ufffd]")  # sampling can draw stray bytes


class Part(NamedTuple):
    real: str  # the languages that people wrote
    legs: Sequence[str]  # what machines then translate, in order


ROUTES: dict[Route, list[Part]] = {
    "back": [Part("T", ["TS"])],  # Sennrich et al. 2016
    "distil": [Part("S", ["ST"])],  # Kim and Rush 2016
    "spt": [Part("S", ["SP", "PT"])],
    "pst": [Part("P", ["PS", "PT"])],
    "tps": [Part("T", ["TP", "PS"])],
    "one-step": [Part("SP", ["PT"]), Part("PT", ["PS"])],
}


def legs_needed(parts: Sequence[Part], judge: Judge) -> list[str]:
    legs = [leg for part in parts for leg in part.legs]
    return list(dict.fromkeys(legs + [leg[::-1] for leg in legs if judge == "round-trip"]))


class _Draft(NamedTuple):
    texts: dict[str, str]  # by language
    score: float = 0


@dataclass(frozen=True)
class PairMaker:
    """The last leg uses the `search` as given. The others take only its beam."""

    translators: Mapping[str, Ensemble]  # by leg
    languages: Mapping[str, str]
    search: Mapping[str, Any]
    keep: float
    judge: Judge

    def make(self, part: Part, rows: Sequence[Sequence[str]]) -> list[Pair]:
        drafts = [_Draft(dict(zip(part.real, row, strict=True))) for row in rows]
        for leg in part.legs:
            search = self.search if leg == part.legs[-1] else {"beam": self.search.get("beam")}
            found = self.translators[leg].search([draft.texts[leg[0]] for draft in drafts], **search)
            drafts = [
                _Draft(draft.texts | {leg[1]: own.text}, draft.score + own.score)
                for draft, candidates in zip(drafts, found, strict=True)
                for own in candidates
                if not {UNFINISHED, COPIED} & {*own.flags} and not _GARBLED.search(own.text)
            ]
        if self.keep < 1 and drafts:
            by_score = self.judge == "score"
            merits = (
                [draft.score for draft in drafts] if by_score else sum(self._returns(drafts, leg) for leg in part.legs)
            )
            best = np.argsort(np.negative(merits), kind="stable")[: math.ceil(self.keep * len(drafts))]
            drafts = [drafts[place] for place in sorted(best)]
        return [(draft.texts["S"], draft.texts["T"]) for draft in drafts]

    def _returns(self, drafts: Sequence[_Draft], leg: str) -> Any:
        """[drafts] the chrF of the leg's output, translated back, against its input."""
        chrf = METRICS["chrf"](self.languages[leg[0]])
        back = self.translators[leg[::-1]].translate([draft.texts[leg[1]] for draft in drafts], beam=1)
        pairs = zip(back, drafts, strict=True)
        return chrf.score(np.concatenate([chrf.statistics([text], [draft.texts[leg[0]]]) for text, draft in pairs]))

"""What the names in a recipe stand for, in one of its language pairs."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unisono.errors import UnisonoError
from unisono.recipes import recipe as r
from unisono.recipes.steps import Made
from unisono.text.languages import file_endings

Text = Made | Path
Leg = tuple[str, str]
_DEEPEST = 50
_CORPUS_FIELDS = "source", "target", "source_language", "target_language"


class Names:
    """With several pairs, a step's name begins with its pair's, as in `et-zh/cascade`."""

    def __init__(self, recipe: r.Recipe, data: Path, several: bool) -> None:
        self.recipe, self._data, self.pair = recipe, data, (recipe.file.source_language, recipe.file.target_language)
        self.prefix = "{}-{}/".format(*self.pair) * several
        self.dev, self.test = self.pairs("dev"), self.pairs("test")

    def made(self, name: str, file: str = "") -> Made:
        return Made(self.prefix + name, file)

    def entry(self, name: str, *sections: str) -> r.Entry:
        kinds = tuple(kind for section in sections for kind in r.KINDS[section])
        known = {own: entry for own, entry in self.recipe.entries.items() if isinstance(entry, kinds)}
        if name not in known:
            hint = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, known, 1))
            raise UnisonoError(f"{name} is not among the recipe's {' or '.join(sections)}.{hint}")
        return known[name]

    def origin(self, name: str) -> r.Entry:
        """The corpus from which this one was filtered or selected, if it was."""
        for _ in range(_DEEPEST):
            if not isinstance(entry := self.entry(name, "corpora"), r.Filter | r.Select):
                return entry
            name = entry.filter if isinstance(entry, r.Filter) else entry.select
        raise UnisonoError(f"{name} is made from itself")

    def languages(self, corpus: str) -> Leg:
        origin = self.origin(corpus)
        return origin.leg(*self.pair) if isinstance(origin, r.Files) else self.pair

    def texts(self, name: str) -> list[Text]:
        """A corpus's source and target, or its one monolingual file."""
        entry, origin = self.entry(name, "corpora"), self.origin(name)
        if isinstance(entry, r.Files):
            paths = [self._data / file for file in entry.files]
            if missing := [path for path in paths if not path.is_file()]:
                raise UnisonoError(f"The corpus {name} needs {missing[0]}. Is --data the right folder?")
            return list(paths)
        stems = {r.Filter: "kept", r.Select: "selected"}
        stem = stems.get(type(entry), "mixed" if getattr(entry, "real", None) else "synthetic")
        alone = isinstance(origin, r.Files) and len(origin.files) == 1
        return [self.made(name, f"{stem}.{end}") for end in (["txt"] if alone else file_endings(*self.languages(name)))]

    def pairs(self, name: str) -> list[Text]:
        if len(texts := self.texts(name)) != 2:
            raise UnisonoError(f"The corpus {name} must have two files, the source's and the target's.")
        return texts

    def lessons(self, entry: r.Train) -> list[tuple[str, dict[str, Any]]]:
        """The corpora that a model learns from: each one's name, and the fields of `Corpus`."""
        found = []
        for name in self.recipe.expand(entry.train):
            for order in {False: [1], True: [-1], "too": [1, -1]}[entry.reverse]:
                values = *self.pairs(name)[::order], *self.languages(name)[::order]
                found.append((name, dict(zip(_CORPUS_FIELDS, values, strict=True))))
        return found

    def model(self, name: str) -> Text | str:
        entry = self.entry(name, "models")
        if not isinstance(entry, r.Load):
            return self.made(name)
        return self._data / entry.load if (self._data / entry.load).is_dir() else entry.load

    def run_behind(self, name: str) -> Text | str:
        entry = self.entry(name, "models")
        return self.made(f"{name}.run") if isinstance(entry, r.Train) and entry.last else self.model(name)

    def legs(self, model: str) -> list[Leg]:
        """The directions that a model was last trained in."""
        for _ in range(_DEEPEST):
            match self.entry(model, "models"):
                case r.Load() as entry:
                    return [entry.leg(*self.pair)]
                case r.Train() as entry:
                    learned = [(own["source_language"], own["target_language"]) for _, own in self.lessons(entry)]
                    return [self.pair, self.pair[::-1]] * bool(entry.dual) + learned
                case r.Average() as entry:
                    model = self.recipe.expand(entry.average)[0]
        raise UnisonoError(f"{model} is averaged from itself")

    def output(self, name: str) -> Made | None:
        """None for a model that does not translate this pair."""
        if isinstance(self.entry(name, "models", "systems"), r.Train | r.Average | r.Load):
            return self.made(f"{name}.output") if self.pair in self.legs(name) else None
        return self.made(name)

    def compared(self, name: str) -> Made:
        if not (output := self.output(name)):
            raise UnisonoError(f"{name} does not translate {' into '.join(self.pair)}, so it has no output to compare.")
        return output

    def members(self, names: Sequence[str], pivots: int) -> dict[str, Any]:
        """The options of an `Ensemble`. A model that cannot go directly takes its legs through the pivot."""
        via, names = self.recipe.file.via, self.recipe.expand(names)
        if not via or all(self.pair in self.legs(name) for name in names):
            return {"models": list(map(self.model, names))}
        models: list[Any] = []
        for name in names:
            learned = self.legs(name)
            way = [self.pair] if self.pair in learned else [(self.pair[0], via), (via, self.pair[1])]
            if not (legs := [leg for leg in way if leg in learned]):
                raise UnisonoError(f"{name} is for no leg of the way through {via}")
            models += [[*leg, self.model(name)] for leg in legs]
        return {"models": models, "via": via, "pivots": pivots}

    def translator(self, name: str) -> dict[str, Any]:
        """The options of an `Ensemble`, and of its search."""
        entry, decoding = self.recipe.entries.get(name), self.recipe.file.decoding
        if isinstance(entry, r.Tune):
            profile = self.made(name, "profile.json")
            return self.members(entry.tune, entry.pivots) | {"profile": profile, "beam": decoding.beam}
        if not isinstance(entry, r.Fuse):
            return {"models": list(map(self.model, self.recipe.expand([name]))), **decoding.model_dump()}
        members = self.members(entry.fuse, entry.pivots)
        if entry.weights and len(entry.weights) != len(members["models"]):
            raise UnisonoError("give one weight for each model")
        return members | {"fusion": entry.fusion, "weights": entry.weights, **decoding.model_dump()}

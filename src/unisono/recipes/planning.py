"""Turn a recipe into steps, and refuse whatever can be seen to be wrong before any of them runs."""

import difflib
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from pathlib import Path
from typing import Any

from unisono.corpus.settings import FilterSettings
from unisono.errors import UnisonoError
from unisono.recipes import recipe as r
from unisono.recipes.findings import parse_comparison
from unisono.recipes.steps import Made, Step
from unisono.text.languages import file_endings
from unisono.training.settings import choose_settings

Text = Made | Path
_LANES = 2  # fixed, so that a model does not depend on how many cores happened to be free


class Plan:
    """`steps` are in an order that can be run. `outputs` names the step that has each scored system's output."""

    def __init__(self, recipe: r.Recipe, data: Path) -> None:
        self.recipe, self._data, file = recipe, data, recipe.file
        self.languages = {"source_language": file.source_language, "target_language": file.target_language}
        self._codes = file_endings(file.source_language, file.target_language)
        self._steps, self.outputs = dict[str, Step](), dict[str, str]()
        self.dev, self.test = self._pairs("dev"), self._pairs("test")
        for name, entry in recipe.entries.items():
            try:
                self._add(name, entry)
            except UnisonoError as error:
                raise UnisonoError(f"In the recipe's {name}: {str(error).rstrip('.')}.") from None
        try:
            order = TopologicalSorter({name: step.needs() for name, step in self._steps.items()}).static_order()
            self.steps = [self._steps[name] for name in order]
        except CycleError as error:
            raise UnisonoError(f"The recipe goes in a circle: {' needs '.join(error.args[1][::-1])}.") from None
        comparisons = (parse_comparison(text) for finding in file.findings for text in finding.holds)
        for name in recipe.expand([*chain(*file.tables.values()), *(term.name for own in comparisons for term in own)]):
            self._output(name)

    def _entry(self, name: str, *sections: str) -> r.Entry:
        kinds = tuple(kind for section in sections for kind in r.KINDS[section])
        known = {own: entry for own, entry in self.recipe.entries.items() if isinstance(entry, kinds)}
        if name not in known:
            hint = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, known, 1))
            raise UnisonoError(f"{name} is not among the recipe's {' or '.join(sections)}.{hint}")
        return known[name]

    def _texts(self, name: str, depth: int = 0) -> list[Text]:
        """A corpus's source and target, or its one monolingual file."""
        entry = self._entry(name, "corpora")
        if isinstance(entry, r.Files):
            paths = [self._data / file for file in entry.files]
            if missing := [path for path in paths if not path.is_file()]:
                raise UnisonoError(f"The corpus {name} needs {missing[0]}. Is --data the right folder?")
            return list(paths)
        if isinstance(entry, r.Select):
            if depth > 50:
                raise UnisonoError(f"{name} is selected from itself")
            sides = len(self._texts(entry.select, depth + 1))
            return [Made(name, f"selected.{code}") for code in (self._codes if sides == 2 else ["txt"])]
        stem = "kept" if isinstance(entry, r.Filter) else "mixed" if getattr(entry, "real", None) else "synthetic"
        return [Made(name, f"{stem}.{code}") for code in self._codes]

    def _pairs(self, name: str) -> list[Text]:
        if len(texts := self._texts(name)) != 2:
            raise UnisonoError(f"The corpus {name} must have two files, the source's and the target's.")
        return texts

    def _model(self, name: str) -> Text | str:
        entry = self._entry(name, "models")
        if not isinstance(entry, r.Load):
            return Made(name)
        return self._data / entry.load if (self._data / entry.load).is_dir() else entry.load

    def _models(self, names: list[str]) -> list[Text | str]:
        return list(map(self._model, self.recipe.expand(names)))

    def _run_behind(self, name: str) -> Text | str:
        entry = self._entry(name, "models")
        return Made(f"{name}.run") if isinstance(entry, r.Train) and entry.last else self._model(name)

    def _reversed(self, name: str, depth: int = 0) -> bool:
        entry = self.recipe.entries.get(name)
        if isinstance(entry, r.Average) and depth < 50:
            return self._reversed(self.recipe.expand(entry.average)[0], depth + 1)
        return isinstance(entry, r.Train) and entry.reverse

    def _output(self, name: str) -> Made:
        entry = self._entry(name, "models", "systems")
        if self._reversed(name):
            raise UnisonoError(f"{name} translates the other way, so it has no output to compare.")
        return Made(f"{name}.output" if isinstance(entry, r.Train | r.Average | r.Load) else name)

    def _translator(self, name: str) -> dict[str, Any]:
        """The options of an `Ensemble`, and of its search."""
        entry, decoding = self.recipe.entries.get(name), self.recipe.file.decoding
        if isinstance(entry, r.Tune):
            return {"models": self._models(entry.tune), "profile": Made(name, "profile.json"), "beam": decoding.beam}
        if not isinstance(entry, r.Fuse):
            return {"models": self._models([name]), **decoding.model_dump()}
        if entry.weights and len(entry.weights) != len(self._models(entry.fuse)):
            raise UnisonoError("give one weight for each model")
        return {
            "models": self._models(entry.fuse),
            "fusion": entry.fusion,
            "weights": entry.weights,
            **decoding.model_dump(),
        }

    def _add(self, name: str, entry: r.Entry) -> None:
        def step(action: str, name: str = name, /, **arguments: Any) -> None:
            self._steps[name] = Step(name, action, arguments)

        sets, languages = {"dev": self.dev, "test": self.test[0]}, self.languages
        match entry:
            case r.Files():
                self._texts(name)
            case r.Filter():
                options = dict(entry.model_extra or {})
                preset = options.pop("preset", "adaptive")
                FilterSettings.from_preset(preset, self._codes[0], options)
                held_out = [*self.dev, *self.test]
                step("filter", pairs=self._pairs(entry.filter), exclude=held_out, preset=preset, **languages, **options)
            case r.Select():
                texts, side = self._texts(entry.select), -(entry.side == "target")
                like = {"like_target" if side and len(texts) == 2 else "like": self._texts(entry.like)[side]}
                names = [made.file for made in self._texts(name) if isinstance(made, Made)]
                step("select", files=texts, names=names, keep=entry.keep, method=entry.method, **like)
            case r.Back() | r.Distil():
                kind, text = (
                    ("back", self._texts(entry.back)[-1])
                    if isinstance(entry, r.Back)
                    else ("distil", self._texts(entry.distil)[0])
                )
                options = {"real": entry.real and self._pairs(entry.real), "tag": entry.tag, "sample": entry.sample}
                step("synthesize", kind=kind, text=text, **options, **self._translator(entry.by), **languages)
            case r.Train():
                self._add_training(name, entry, step)
            case r.Average():
                runs = list(map(self._run_behind, self.recipe.expand(entry.average)))
                step(
                    "average",
                    models=runs,
                    last=entry.last,
                    **({} if entry.last else self._dev_for(self._reversed(name))),
                )
            case r.Fuse():
                step("translate", **self._translator(name), **sets, **languages)
            case r.Tune():
                beam = self.recipe.file.decoding.beam
                step("tune", models=self._models(entry.tune), budget=entry.budget, beam=beam, **sets, **languages)
            case r.Combine() | r.Choose():
                action, names = ("combine", entry.combine) if isinstance(entry, r.Combine) else ("choose", entry.choose)
                systems = {own: self._output(own) for own in self.recipe.expand(names)}
                step(action, systems=systems, **sets, to=languages["target_language"])
        if isinstance(entry, r.Train | r.Average | r.Load) and not self._reversed(name):
            step("translate", f"{name}.output", **self._translator(name), **sets, **languages)
        if not isinstance(entry, tuple(r.KINDS["corpora"])) and not self._reversed(name):
            self.outputs[name] = self._output(name).step

    def _dev_for(self, reverse: bool, corpus: str | None = "dev") -> dict[str, Any]:
        """A dev set and the languages, both turned round for a reverse model."""
        order = -1 if reverse else 1
        languages = dict(zip(self.languages, list(self.languages.values())[::order], strict=True))
        return {"dev": corpus and self._pairs(corpus)[::order], **languages}

    def _add_training(self, name: str, entry: r.Train, step: Callable[..., None]) -> None:
        settings = {"lanes": _LANES} | (entry.model_extra or {})
        choose_settings(entry.preset, settings, fine_tuning=bool(entry.init))
        corpora = [self._pairs(corpus)[:: -1 if entry.reverse else 1] for corpus in self.recipe.expand(entry.train)]
        step(
            "train",
            f"{name}.run" if entry.last else name,
            corpora=corpora,
            preset=entry.preset,
            init=entry.init and self._model(entry.init),
            vocabulary=entry.vocabulary and self._model(entry.vocabulary),
            **self._dev_for(entry.reverse, entry.validate_on or None),
            **settings,
        )
        if entry.last:
            step("average", models=[Made(f"{name}.run")], last=entry.last)

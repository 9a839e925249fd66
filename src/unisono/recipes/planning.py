"""Turn a recipe into steps, and refuse whatever can be seen to be wrong before any of them runs."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from pathlib import Path
from typing import Any

from unisono.corpus.settings import FilterSettings
from unisono.errors import UnisonoError
from unisono.recipes import recipe as r
from unisono.recipes.findings import parse_comparison
from unisono.recipes.names import Leg, Names
from unisono.recipes.steps import Made, Step
from unisono.training.settings import choose_settings

_LANES = 2  # fixed, so that a model does not depend on how many cores happened to be free


class Plan:
    """`steps` are in an order that can be run. Those that are the same for several pairs share a folder."""

    def __init__(self, recipes: Sequence[r.Recipe], data: Path) -> None:
        self.pairs = [Names(recipe, data, len(recipes) > 1) for recipe in recipes]
        steps = {step.name: step for names in self.pairs for step in _PairPlan(names, self.pairs).steps}
        try:
            order = TopologicalSorter({name: step.needs() for name, step in steps.items()}).static_order()
            self.steps = [steps[name] for name in order]
        except CycleError as error:
            raise UnisonoError(f"The recipe goes in a circle: {' needs '.join(error.args[1][::-1])}.") from None


def _languages(leg: Leg) -> dict[str, str]:
    return {"source_language": leg[0], "target_language": leg[1]}


class _PairPlan:
    def __init__(self, names: Names, everyone: Sequence[Names]) -> None:
        self._names, self._everyone, self.steps = names, everyone, list[Step]()
        recipe, file = names.recipe, names.recipe.file
        for name, entry in recipe.entries.items():
            try:
                (self._add_corpus if isinstance(entry, tuple(r.KINDS["corpora"])) else self._add_system)(name, entry)
            except UnisonoError as error:
                raise UnisonoError(f"In the recipe's {name}: {str(error).rstrip('.')}.") from None
        terms = (term.name for finding in file.findings for text in finding.holds for term in parse_comparison(text))
        for name in recipe.expand([*chain(*file.tables.values()), *terms, *filter(None, [file.baseline])]):
            names.compared(name)

    def _step(self, action: str, name: str, /, **arguments: Any) -> None:
        self.steps.append(Step(self._names.prefix + name, action, arguments))

    def _add_corpus(self, name: str, entry: r.Entry) -> None:
        names = self._names
        files, languages = names.texts(name), _languages(names.languages(name))
        match entry:
            case r.Filter():
                options = dict(entry.model_extra or {})
                preset = options.pop("preset", "adaptive")
                FilterSettings.from_preset(preset, languages["source_language"], options)
                options |= {"exclude": [*names.dev, *names.test], "preset": preset}
                self._step("filter", name, pairs=names.pairs(entry.filter), **options, **languages)
            case r.Select():
                texts, side = names.texts(entry.select), -(entry.side == "target")
                like = {"like_target" if side and len(texts) == 2 else "like": names.texts(entry.like)[side]}
                made = [own.file for own in files if isinstance(own, Made)]
                self._step("select", name, files=texts, names=made, keep=entry.keep, method=entry.method, **like)
            case r.Synthesize():
                options = self._route(entry) | entry.model_dump(include={"tag", "sample", "keep", "judge"})
                options |= {"beam": entry.beam} if entry.beam else {}
                real = entry.real and names.pairs(entry.real)
                self._step("synthesize", name, real=real, **options, **languages)

    def _route(self, entry: r.Synthesize) -> dict[str, Any]:
        names, file = self._names, self._names.recipe.file
        if isinstance(entry, r.Back):
            return {"route": "back", "text": names.texts(entry.back)[-1], **names.translator(entry.by)}
        if isinstance(entry, r.Distil):
            return {"route": "distil", "text": names.texts(entry.distil)[0], **names.translator(entry.by)}
        assert isinstance(entry, r.Pivot)
        inputs: dict[str, Any] = {"route": entry.route, "text": None, "via": file.via}
        keys = {(names.pair[0], file.via): "source_pairs", (file.via, names.pair[1]): "target_pairs"}
        for name in entry.pivot:
            key = "text" if len(texts := names.texts(name)) == 1 else keys.get(names.languages(name))
            if not file.via or not key or inputs.get(key):
                raise UnisonoError("give the recipe a `via`, and name at most one corpus into it and one from it")
            inputs[key] = texts[0] if key == "text" else texts
        way = {*names.pair, file.via}
        models = [[*leg, names.model(own)] for own in names.recipe.expand(entry.by) for leg in names.legs(own)]
        return inputs | {"models": [own for own in models if {*own[:2]} <= way], **file.decoding.model_dump()}

    def _add_system(self, name: str, entry: r.Entry) -> None:
        names = self._names
        sets, languages = {"dev": names.dev, "test": names.test[0]}, _languages(names.pair)
        match entry:
            case r.Train():
                self._add_training(name, entry)
            case r.Average():
                runs = list(map(names.run_behind, names.recipe.expand(entry.average)))
                dev = {} if entry.last else self._dev_for(names.legs(name)[0], "dev")
                self._step("average", name, models=runs, last=entry.last, **dev)
            case r.Fuse():
                self._step("translate", name, **names.translator(name), **sets, **languages)
            case r.Tune():
                pool, beam = names.members(entry.tune, entry.pivots), names.recipe.file.decoding.beam
                self._step("tune", name, **pool, budget=entry.budget, beam=beam, **sets, **languages)
            case r.Combine() | r.Choose():
                action, given = ("combine", entry.combine) if isinstance(entry, r.Combine) else ("choose", entry.choose)
                systems = {own: names.compared(own) for own in names.recipe.expand(given)}
                self._step(action, name, systems=systems, **sets, to=names.pair[1])
        if isinstance(entry, r.Train | r.Average | r.Load) and names.output(name):
            self._step("translate", f"{name}.output", **names.translator(name), **sets, **languages)

    def _dev_for(self, leg: Leg, corpus: str | None, names: Names | None = None) -> dict[str, Any]:
        """A dev set turned to suit a model, and the languages."""
        names = names or self._names
        if not corpus:
            return {"dev": None, **_languages(leg)}
        if (own := names.languages(corpus)) not in (leg, leg[::-1]):
            raise UnisonoError(f"{corpus} is not {' to '.join(leg)}. Give `dev` another corpus, or false")
        return {"dev": names.pairs(corpus)[:: 1 if own == leg else -1], **_languages(leg)}

    def _add_training(self, name: str, entry: r.Train) -> None:
        settings = {"lanes": _LANES} | (entry.model_extra or {}) | ({"dual": True} if entry.dual else {})
        choose_settings(entry.preset, settings, fine_tuning=bool(entry.init))
        names, *others = self._everyone if entry.together else [self._names]
        lessons = (own for pair in (names, *others) for own in pair.lessons(pair.recipe.entries[name]))  # type: ignore[arg-type]
        # A corpus without the source language, such as pivot to target, is the same for every pair.
        corpora = list(
            {(own["source_language"], own["target_language"], corpus): own for corpus, own in lessons}.values()
        )
        if entry.dual:
            texts = {"source": names.texts(entry.dual[0])[0], "target": names.texts(entry.dual[1])[-1]}
            corpora.insert(0, texts | _languages(names.pair))
        main = corpora.pop(0)
        self._step(
            "train",
            f"{name}.run" if entry.last else name,
            source=main["source"],
            target=main["target"],
            corpora=corpora,
            preset=entry.preset,
            init=entry.init and names.model(entry.init),
            vocabulary=entry.vocabulary and names.model(entry.vocabulary),
            **self._dev_for((main["source_language"], main["target_language"]), entry.validate_on or None, names),
            **({"threads": entry.threads} if entry.threads else {}),
            **settings,
        )
        if entry.last:
            self._step("average", name, models=[self._names.made(f"{name}.run")], last=entry.last)

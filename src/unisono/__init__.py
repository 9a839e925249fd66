"""Several machine translators in, one better translation out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unisono.errors import UnisonoError, require_extra

if TYPE_CHECKING:
    from unisono.combining.checking import check
    from unisono.combining.combiner import combine
    from unisono.combining.profile import Profile
    from unisono.combining.tuning import tune
    from unisono.corpus.filtering import filter_corpus
    from unisono.corpus.selection import select_text
    from unisono.corpus.synthesis import synthesize
    from unisono.decoding.ensemble import Ensemble
    from unisono.decoding.remote import open_ensemble
    from unisono.decoding.tuning import tune_ensemble
    from unisono.exporting.export import export
    from unisono.metrics.diversity import diversity
    from unisono.metrics.scoring import score
    from unisono.recipes.running import run_recipe
    from unisono.training.averaging import average
    from unisono.training.train import train

__all__ = [
    "Ensemble",
    "Profile",
    "UnisonoError",
    "average",
    "check",
    "combine",
    "diversity",
    "export",
    "filter_corpus",
    "open_ensemble",
    "run_recipe",
    "score",
    "select_text",
    "synthesize",
    "train",
    "tune",
    "tune_ensemble",
]

# Loaded on first use, so that nobody waits for PyTorch or Numba without needing them.
_HOMES = {
    "Ensemble": "decoding.ensemble",
    "Profile": "combining.profile",
    "average": "training.averaging",
    "check": "combining.checking",
    "combine": "combining.combiner",
    "diversity": "metrics.diversity",
    "export": "exporting.export",
    "open_ensemble": "decoding.remote",
    "run_recipe": "recipes.running",
    "score": "metrics.scoring",
    "synthesize": "corpus.synthesis",
    "filter_corpus": "corpus.filtering",
    "select_text": "corpus.selection",
    "train": "training.train",
    "tune": "combining.tuning",
    "tune_ensemble": "decoding.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unisono' has no attribute {name!r}")
    if _HOMES[name].startswith(("decoding", "training", "exporting", "recipes", "corpus.synthesis")):
        require_extra("neural", "Running models")
    return getattr(import_module(f"unisono.{_HOMES[name]}"), name)

import itertools

import numpy as np
import pytest
import torch
import toys

from unisono import UnisonoError, train
from unisono.models.direction import Direction
from unisono.models.importers import import_checkpoint
from unisono.text.files import digest
from unisono.training import start
from unisono.training.dual import lessons
from unisono.training.learner import Learner
from unisono.training.settings import Settings
from unisono.training.store import Pairs
from unisono.training.team import Team

DUAL = {"source_language": "en", "target_language": "de", "dual": True, "sentences": 16}


@pytest.mark.parametrize("samples", [2, 3])
def test_the_estimator_expects_the_exact_gradient(tmp_path, samples):
    """All outputs of up to two tokens are listed, and transformers differentiates the expected reward."""
    model, _ = toys.marian(tmp_path, pieces=("char", 5))
    checkpoint, alpha = import_checkpoint(tmp_path, Direction()), 0.3
    words, end, first = range(1, model.config.pad_token_id), checkpoint.end, checkpoint.start[0]
    outputs = [[end], *([a, b] for a in words for b in (*words, end))]
    x, fluency = [2, 3, 2, end], torch.randn(len(outputs), generator=torch.Generator().manual_seed(0)) * 3

    def log_probability(source, target):
        logits = model(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([[first, *target[:-1]]])).logits
        return logits[0, :, :-1].log_softmax(-1)[range(len(target)), target].sum()

    sources = [[token for token in y if token != end] + [end] for y in outputs]
    chances = torch.stack([log_probability(x, y) for y in outputs]).exp()
    rewards = alpha * fluency + (1 - alpha) * torch.stack([log_probability(y, x) for y in sources])
    assert chances.sum().item() == pytest.approx(1, abs=1e-5)
    (chances @ rewards).backward()

    settings = Settings(dropout=0, label_smoothing=0, alpha=alpha, reinforce=1)
    draws = np.array(list(itertools.product(range(len(outputs)), repeat=samples)))  # [draws, samples]
    there = Pairs.pack((x, [first, *outputs[n]]) for n in draws.ravel())
    back = Pairs.pack((sources[n], [first, *x]) for n in draws.ravel())
    odds, rewards = chances.detach().numpy()[draws].prod(1).repeat(samples), rewards.detach().double().numpy()[draws]
    expected = [own._replace(weights=own.weights * odds) for own in lessons(there, back, rewards, settings)]
    learner = Learner(checkpoint, start.parent_weights(tmp_path), settings, Team("cpu", 1), torch.float32, 1)
    gradients, _, tokens = learner.gradients(expected, 1)
    exact = {name: own.grad for name, own in model.named_parameters() if "layers" in name and "k_proj.bias" not in name}
    for name, theirs in exact.items():
        assert (-tokens * gradients[name] - theirs).norm() < 2e-3 * theirs.norm()


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """Unrelated texts of different lengths."""
    folder = tmp_path_factory.mktemp("texts")
    return [toys.write_corpus(folder, 300 + 99 * n, 20 + n, "mono", [own])[0] for n, own in enumerate(["en", "de"])]


def test_a_weak_model_learns_from_monolingual_text(texts, tmp_path):
    files, dev = toys.write_corpus(tmp_path, 100), toys.write_corpus(tmp_path, 60, 1, "dev")
    turned = {"source": files[1], "target": files[0], "source_language": "de", "target_language": "en"}
    weak = train(*files, tmp_path / "weak", corpora=[turned], dev=dev, steps=130, save_after=1, **toys.SMALL)
    options = DUAL | {"sentences": 48, "steps": 80, "save_steps": 20, "rate": 0.005, "warmup": 10}
    points = train(*texts, tmp_path / "dual", init=tmp_path / "weak", dev=dev, **options).points
    assert points[-1].bleu > weak.points[-1].bleu + 10
    assert points[-1].rewards["reconstruction"] > points[0].rewards["reconstruction"]
    assert "reconstruction" in (tmp_path / "dual/curve.svg").read_text()


def test_a_resumed_run_ends_with_the_same_weights(polyglot, texts, corpus, tmp_path):
    def stop(share):
        if share > 0.7:
            raise KeyboardInterrupt

    options = DUAL | {"init": polyglot, "steps": 6, "save_steps": 2, "corpora": [" ".join(map(str, corpus[1]))]}
    train(*texts, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train(*texts, tmp_path / "resumed", on_progress=stop, **options)
    train(*texts, tmp_path / "resumed", **options)
    assert digest(tmp_path / "whole/model.safetensors") == digest(tmp_path / "resumed/model.safetensors")


def test_the_language_models_may_be_neural_or_arpa(polyglot, texts, run, tmp_path):
    toys.gpt2(tmp_path / "gpt")
    run("lm", "train", texts[1], "-o", "de.arpa")
    options = "--from", "en", "--to", "de", "--dual", "--init", polyglot, "--steps", 1, "--sentences", 4
    told = run("train", *texts, *options, "--source-lm", "gpt", "--target-lm", "de.arpa", "-o", "run").stderr
    own = train(*texts, tmp_path / "own", init=polyglot, steps=1, **DUAL | {"sentences": 4}).points[0].rewards
    assert float(told.split("fluency ")[1].split(",")[0]) < own["fluency"] - 1  # the random model is the worse one


def test_it_needs_a_model_that_goes_both_ways(trained, texts, tmp_path):
    with pytest.raises(UnisonoError, match="translates de into en"):
        train(*texts, tmp_path / "run", init=trained, **DUAL)
    with pytest.raises(UnisonoError, match="--init"):
        train(*texts, tmp_path / "run", **DUAL)
    assert not (tmp_path / "run").exists()

import json
import math
import shutil
from collections import Counter
from functools import cache
from itertools import product

import pytest
import torch
import toys
from safetensors.torch import load_file, save_file

from unisono import Ensemble, UnisonoError
from unisono.decoding import ensemble as ensemble_module

LINES = toys.sentences(12)
RULES = ["arithmetic", "geometric", "vote"]
WEIGHTS = [0.4, 0.35, 0.25]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Three models that know the words a, b and c, so that every output can be listed."""
    root = tmp_path_factory.mktemp("tiny")
    loaded = [toys.marian(root / f"m{seed}", seed, pieces=("word", 6)) for seed in range(3)]
    return sorted(root.iterdir()), [model for model, _ in loaded], loaded[0][1]


def fused(distributions, rule, allowed):
    """The definitions, written out: each allowed token's probability."""
    pairs = list(zip(WEIGHTS, distributions, strict=True))
    if rule == "geometric":
        mean = math.prod(own**weight for weight, own in pairs)
        return {token: (mean[token] / mean.sum()).item() for token in allowed}
    mean = {token: sum(weight * own[token].item() for weight, own in pairs) for token in allowed}
    if rule == "arithmetic":
        return mean
    votes = Counter()
    for weight, own in pairs:
        votes[max(allowed, key=own.__getitem__)] += weight
    order = sorted(allowed, key=lambda token: (votes[token], mean[token]), reverse=True)
    return dict(zip(order, sorted(mean.values(), reverse=True), strict=True))


@pytest.mark.parametrize("kernels", [True, False])
@pytest.mark.parametrize("rule", RULES)
def test_the_search_agrees_with_exhaustive_enumeration(tiny, rule, kernels, monkeypatch):
    monkeypatch.setattr("unisono.models.placement.supports", lambda _: kernels)
    folders, models, tokenizer = tiny
    source, words = tokenizer("a c b").input_ids, [2, 3, 4]

    @cache
    def following(prefix):
        distributions = [toys.marian_log_probabilities(model, source, prefix)[-1].exp() for model in models]
        return fused(distributions, rule, [0, *words] if prefix else words)

    expected = {}
    for ids in (ids for length in (1, 2, 3) for ids in product(words, repeat=length)):
        total = sum(math.log(following(ids[:place])[token]) for place, token in enumerate([*ids, 0]))
        expected[tokenizer.decode(ids)] = total / ((5 + len(ids) + 1) / 6) ** 1.2
    ensemble = Ensemble(folders, fusion=rule, weights=WEIGHTS, precision="float32")
    (found,) = ensemble.search(["a c b"], beam=200, nbest=39, max_length=4, length_penalty=1.2)
    assert {own.text: own.score for own in found} == pytest.approx(expected, abs=1e-4)
    assert ensemble.translate(["a c b"], beam=200, max_length=4, length_penalty=1.2) == [
        max(expected, key=expected.get)
    ]


def test_samples_follow_the_distribution_and_their_own_seeds(tiny):
    ensemble = Ensemble(tiny[0], precision="int8")
    options = {"sample": True, "max_length": 1}
    chances = {own.text: math.exp(own.score) for own in ensemble.search(["a b"], beam=3, nbest=3, max_length=1)[0]}
    drawn = Counter(own.text for own in ensemble.search(["a b"], nbest=2000, temperature=2, **options)[0])
    total = sum(chance**0.5 for chance in chances.values())
    assert {word: count / 2000 for word, count in drawn.items()} == pytest.approx(
        {w: c**0.5 / total for w, c in chances.items()}, abs=0.04
    )
    for narrow in {"top_k": 1}, {"epsilon": 1.0}:
        assert {own.text for own in ensemble.search(["a b"], nbest=50, **options, **narrow)[0]} == {
            max(chances, key=chances.get)
        }
    alone = ensemble.translate(["a b"], sample=True, seed=3, min_length=9)
    assert ensemble.translate(["c c c c a", "a b"], sample=True, seed=3, min_length=9)[1:] == alone
    assert ensemble.translate(["a b"], sample=True, seed=4, min_length=9) != alone


@pytest.mark.parametrize("rule", RULES)
def test_int8_results_never_depend_on_batch_neighbours_or_threads(marians, rule):
    lines = [*LINES, "Hi.", " ".join(toys.WORDS)]
    alone = Ensemble(marians, fusion=rule, precision="int8", threads=3)
    expected = [alone.search([line], nbest=2)[0] for line in lines]
    for threads, batch_tokens in (1, None), (2, 40):
        ensemble = Ensemble(marians, fusion=rule, precision="int8", threads=threads, batch_tokens=batch_tokens)
        assert ensemble.search(lines, nbest=2) == expected


@pytest.mark.parametrize("rule", RULES)
def test_copies_zero_weights_and_order_change_nothing(marians, tmp_path, rule):
    def translate(models, **options):
        return Ensemble(models, fusion=rule, precision="float32", **options).translate(LINES, max_length=8)

    alone = translate(marians[:1])
    assert translate([marians[0], shutil.copytree(marians[0], tmp_path / "copy")]) == alone
    assert translate(marians[:2], weights=[1, 0]) == alone
    assert translate(marians, weights=WEIGHTS) == translate(marians[::-1], weights=WEIGHTS[::-1]) != alone


def altered(folder, copy, change):
    weights = load_file(shutil.copytree(folder, copy) / "model.safetensors")
    change(weights)
    save_file({name: tensor.clone() for name, tensor in weights.items()}, copy / "model.safetensors")
    return copy


def test_vocabularies_are_matched_by_content(marians, tmp_path):
    numbers = json.loads((marians[1] / "vocab.json").read_text())
    order = torch.tensor([0, 1, *range(len(numbers) - 2, 1, -1), len(numbers) - 1])

    def reverse(weights):
        weights["model.shared.weight"] = weights["model.shared.weight"][order]
        weights["final_logits_bias"] = weights["final_logits_bias"][:, order]

    swapped = altered(marians[1], tmp_path / "swapped", reverse)
    (swapped / "vocab.json").write_text(json.dumps({piece: order[number].item() for piece, number in numbers.items()}))
    ours, plain = (Ensemble([marians[0], other], precision="float32") for other in (swapped, marians[1]))
    assert ours.translate(LINES, max_length=8) == plain.translate(LINES, max_length=8)
    assert ours.score(LINES, LINES) == pytest.approx(plain.score(LINES, LINES), abs=1e-3)


def test_a_model_that_wants_to_stop_at_once_or_never(marians, tmp_path):
    eager = altered(marians[0], tmp_path / "eager", lambda weights: weights["final_logits_bias"][0, 0].fill_(50))
    assert all(own[0].text and not own[0].flags for own in Ensemble([eager]).search(LINES))
    endless = altered(marians[0], tmp_path / "endless", lambda weights: weights["final_logits_bias"][0, 0].fill_(-50))
    found = [own[0] for own in Ensemble([endless]).search(LINES)]
    assert all(own.text and own.flags for own in found) and ("unfinished",) in [own.flags for own in found]


def test_a_batch_that_runs_out_of_memory_is_halved(marians, monkeypatch):
    ensemble, search = Ensemble(marians[:1], precision="int8"), ensemble_module.beam_search
    expected = ensemble.translate(LINES)

    def cramped(group, sources, *rest):
        if len(sources) > 2:
            raise MemoryError
        return search(group, sources, *rest)

    monkeypatch.setattr(ensemble_module, "beam_search", cramped)
    assert ensemble.translate(LINES) == expected


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Models that write the same words in different pieces: whole, and letter by letter."""
    root = tmp_path_factory.mktemp("mixed")
    toys.marian(root / "words", 0, pieces=("word", 6))
    toys.marian(root / "letters", 1, pieces=("char", 7))
    return [root / "words", root / "letters"]


@pytest.mark.parametrize("mixing", ["pool", "surface"])
def test_different_vocabularies_score_one_text_together(mixed, mixing):
    ensemble = Ensemble(mixed, weights=[0.6, 0.4], precision="float32")
    (found,) = ensemble.search(["a c b"], beam=30, nbest=5, max_length=9, length_penalty=0, mixing=mixing)
    texts = [own.text for own in found]
    each = [Ensemble([folder], precision="float32").score(["a c b"] * 5, texts) for folder in mixed]
    assert [own.score for own in found] == pytest.approx(
        [0.6 * a + 0.4 * b for a, b in zip(*each, strict=True)], abs=1e-3
    )
    everything = [" ".join(words) for length in (1, 2, 3) for words in product("abc", repeat=length)]
    assert found[0].score == pytest.approx(max(ensemble.score(["a c b"] * len(everything), everything)), abs=1e-3)


def test_a_decoder_only_model_is_a_member(marians, tmp_path):
    model, tokenizer = toys.gpt2(tmp_path)
    prompted = Ensemble([tmp_path], prompt="Say {text}\n", precision="float32")
    for line, (found,) in zip(LINES[:3], prompted.search(LINES[:3], beam=1, min_length=5, max_length=5), strict=True):
        ids = torch.tensor([[0, *tokenizer(f"Say {line}\n").input_ids]])
        expected = model.generate(
            ids, max_new_tokens=5, suppress_tokens=[0, *tokenizer("\n").input_ids], do_sample=False
        )
        assert found.text == tokenizer.decode(expected[0, -5:]).strip()

    judge, ids = Ensemble([tmp_path], precision="float32"), torch.tensor([[0, *tokenizer("the dog").input_ids]])
    values = model(ids).logits[0].log_softmax(-1)[:-1].gather(1, ids[0, 1:, None])[:, 0]
    assert judge.token_scores(["", ""], ["the dog", LINES[0]])[0][0][:-1] == pytest.approx(values.tolist(), abs=1e-4)
    with pytest.raises(UnisonoError, match="cannot translate alone"):
        judge.translate(LINES)
    for mixing in "pool", "surface":
        both = Ensemble([marians[0], tmp_path]).translate(LINES, max_length=6, mixing=mixing)
        assert all(both) and both != Ensemble(marians[:1]).translate(LINES, max_length=6)


@pytest.mark.parametrize(
    "options",
    [{"weights": [1]}, {"weights": [0, 0]}, {"weights": [1, math.nan]}, {"fusion": "mean"}, {"device": "tpu"}],
)
def test_bad_settings_are_refused(marians, options):
    with pytest.raises(UnisonoError):
        Ensemble(marians[:2], **options)

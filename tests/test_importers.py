"""Each family against transformers: the same tokens in, and the same log-probabilities out."""

import json
import shutil

import numpy as np
import pytest
import torch
import toys
import transformers
from hypothesis import given
from hypothesis import strategies as st

from unisono import Ensemble, UnisonoError
from unisono.models.cpu.allocator import Arena
from unisono.models.cpu.products import Linear, int8_limit
from unisono.models.direction import pick_code
from unisono.models.folders import find_folder

SOURCES, TARGETS = toys.sentences(3), toys.sentences(3, seed=1)
LANGUAGES = {"source_language": "en", "target_language": "de"}


def assert_matches(model, reference, sources, targets, tolerance=1e-3, precision="float32"):
    """Both forced and step by step. `reference(source, target)` gives input ids, target ids and distributions."""
    member = Ensemble([model], precision=precision, **LANGUAGES).members[0]
    ids = list(map(member.encode_source, sources)), list(map(member.encode_target, targets))
    with torch.inference_mode():
        expected = [reference(*pair) for pair in zip(sources, targets, strict=True)]
        assert [own[:2] for own in expected] == list(zip(*ids, strict=True))
        session = member.begin(ids[0])
        session.step(np.array([1, 1]), np.array([ids[1][1][0]] * 2))
        session.step(np.array([1]), np.array([ids[1][1][1]]))
        pairs = (
            (member.force(*ids), torch.cat([own[2] for own in expected])),
            (member.logits(session.output), expected[1][2][2:3]),
        )
    for logits, theirs in pairs:
        errors = (logits.log_softmax(-1)[:, : theirs.shape[1]] - theirs)[theirs.isfinite()]
        assert errors.abs().max() < tolerance


def marian_reference(model, tokenizer, tag=""):
    def reference(source, target):
        ids = tokenizer(tag + source).input_ids, tokenizer(text_target=target).input_ids[:-1]
        return *ids, toys.marian_log_probabilities(model, *ids)

    return reference


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation_function": "gelu", "sizes": (128, 1, 2)},
        {"activation_function": "relu", "sizes": (320, 1, 20), "share_encoder_decoder_embeddings": False},
        {"sizes": (24, 1, 4), "tie_word_embeddings": False},  # too odd for the kernels: plain PyTorch
    ],
)
def test_marian(tmp_path, settings):
    assert_matches(tmp_path, marian_reference(*toys.marian(tmp_path, **settings)), SOURCES, TARGETS)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_low_precision_stays_close(tmp_path, precision):
    assert_matches(tmp_path, marian_reference(*toys.marian(tmp_path)), SOURCES, TARGETS, 0.3, precision)


def test_marian_with_target_tags_and_pickled_weights(tmp_path):
    model, tokenizer = toys.marian(tmp_path, extra=[">>fra<<", ">>deu<<"])
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    assert_matches(tmp_path, marian_reference(model, tokenizer, ">>deu<<"), SOURCES, TARGETS)
    with pytest.raises(UnisonoError, match="--to"):
        Ensemble([tmp_path])


@pytest.mark.parametrize("family", ["m2m100", "nllb", "mbart25", "mbart50"])
def test_multilingual_families(tmp_path, family):
    model, tokenizer = toys.multilingual(tmp_path, family)

    def reference(source, target):
        inputs = tokenizer(source, text_target=target, return_tensors="pt")
        labels = inputs["labels"][0].tolist()
        values = model(**inputs).logits[0].log_softmax(-1)  # transformers derives the decoder's start itself
        trimmed = (labels[:-2], values[:-1]) if family == "mbart25" else (labels[1:-1], values[1:])
        return inputs["input_ids"][0].tolist(), *trimmed

    assert_matches(tmp_path, reference, SOURCES, TARGETS)
    assert "de" not in Ensemble([tmp_path], **LANGUAGES).translate(SOURCES[:1], max_length=30)[0].replace(
        "der", ""
    ).split("_")


@pytest.mark.parametrize(
    ("name", "kernels"), [("google-t5/t5-small", True), ("google-t5/t5-small", False), ("google/flan-t5-small", True)]
)
def test_real_t5(name, kernels, monkeypatch):
    monkeypatch.setattr("unisono.models.placement.supports", lambda _: kernels)
    folder = find_folder(name)
    model, tokenizer = (
        transformers.AutoModelForSeq2SeqLM.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )

    def reference(source, target):
        inputs = tokenizer(f"translate English to German: {source}", text_target=target, return_tensors="pt")
        return (
            inputs["input_ids"][0].tolist(),
            inputs["labels"][0, :-1].tolist(),
            model(**inputs).logits[0].log_softmax(-1),
        )

    # The long pair reaches past the last bucket of relative positions.
    sources = ["The house is old.", "We walked home, and it rained. " * 20]
    assert_matches(name, reference, [text.strip() for text in sources], ["Das Haus ist alt.", "Wir gingen heim." * 30])


@pytest.mark.parametrize(
    ("tag", "code"),
    [("zh", "zho_Hans"), ("zh-TW", "zho_Hant"), ("lv", "lvs_Latn"), ("ko", "kor_Hang"), ("EN", "eng_Latn")],
)
def test_language_codes(tag, code):
    assert pick_code(tag, ["zho_Hans", "zho_Hant", "lvs_Latn", "kor_Hang", "eng_Latn"]) == code


@pytest.mark.parametrize(("name", "target"), [("google-t5/t5-small", "es"), ("google/flan-t5-small", "zh")])
def test_t5_refuses_a_language_that_it_cannot_write(name, target):
    with pytest.raises(UnisonoError, match=r"knows only|lacks the script"):
        Ensemble([name], source_language="en", target_language=target)


def test_members_for_other_directions_are_refused(tmp_path):
    toys.marian(tmp_path / "a", languages=("en", "de"))
    toys.marian(tmp_path / "b", languages=("deu", "eng"))
    with pytest.raises(UnisonoError, match="languages disagree"):
        Ensemble([tmp_path / "a", tmp_path / "b"])
    with pytest.raises(UnisonoError, match="--to is fr"):
        Ensemble([tmp_path / "a"], target_language="fr")


class Intruder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_damaged_folders_are_refused_and_run_no_code(marians, tmp_path):
    folder = shutil.copytree(marians[0], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"d_model": 64}))
    with pytest.raises(UnisonoError, match="does not fit"):
        Ensemble([folder])
    (folder / "model.safetensors").write_bytes((marians[0] / "model.safetensors").read_bytes()[:-100])
    with pytest.raises(UnisonoError, match="cut short"):
        Ensemble([folder])
    (folder / "model.safetensors").unlink()
    torch.save({"x": Intruder(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(UnisonoError, match="more than weights"):
        Ensemble([folder])
    assert not (tmp_path / "ran").exists()


@given(st.integers(1, 40), st.integers(1, 12), st.integers(1, 200), st.integers(0, 99))
def test_int8_products_are_exact(rows, vectors, outputs, seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 256, (rows, 16 * vectors), np.uint8)
    weight = random.integers(-int8_limit(), int8_limit() + 1, (outputs, 16 * vectors))
    weight[:, 0] = int8_limit()  # so that rounding the weights changes none
    product = Linear(torch.from_numpy(weight).float(), None, "int8", Arena()).multiply(values)
    assert np.array_equal(product[:, :outputs], values @ weight.T)

import ctranslate2
import pytest
import torch
import toys
import transformers

from unisono import Ensemble, UnisonoError, export, train
from unisono.exporting import to_transformers

LINES = toys.sentences(10, seed=5, lengths=(2, 6))


def test_our_model_translates_alike_in_transformers_and_ctranslate2(trained, tmp_path, run):
    expected = Ensemble(trained, precision="float32").translate(LINES, beam=1)
    export(trained, tmp_path / "hf", format="transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "hf")
    outputs = model.generate(**tokenizer(LINES, return_tensors="pt", padding=True), num_beams=1)
    assert tokenizer.batch_decode(outputs, skip_special_tokens=True) == expected

    assert "agrees" in run("export", trained, "--format", "ctranslate2", "-o", "ct2").stderr
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "ct2")
    tokens = [tokenizer.convert_ids_to_tokens(tokenizer.encode(line)) for line in LINES]
    results = ctranslate2.Translator(str(tmp_path / "ct2")).translate_batch(tokens, beam_size=1)
    assert [tokenizer.convert_tokens_to_string(result.hypotheses[0]) for result in results] == expected


def test_relative_positions_go_to_ctranslate2_only(corpus, tmp_path):
    train(*corpus[0], tmp_path / "run", steps=80, relative_positions=3, **toys.SMALL)
    assert export(tmp_path / "run", tmp_path / "ct2", format="ctranslate2", sample=LINES) > 20
    with pytest.raises(UnisonoError, match="relative positions"):
        export(tmp_path / "run", tmp_path / "hf", format="transformers")
    assert not (tmp_path / "hf").exists()


@pytest.mark.parametrize("family", ["marian", "m2m100", "nllb", "mbart", "mbart50", "google/flan-t5-small"])
def test_a_fine_tuned_family_is_exported(family, corpus, tmp_path):
    parent = tmp_path / "parent"
    if family == "marian":
        model, _ = toys.marian(parent)
        with torch.no_grad():
            model.model.shared.weight[-1] = 0  # the pad token, as in OPUS-MT
        model.save_pretrained(parent)
    elif "/" in family:
        parent = family
    else:
        toys.multilingual(parent, family)
    languages = {"source_language": "en", "target_language": "de"}
    train(*corpus[1], tmp_path / "run", init=parent, steps=2, save_steps=2, batch_tokens=100, **languages)
    for format in "transformers", "ctranslate2":
        assert export(tmp_path / "run", tmp_path / format, format=format, sample=LINES[:2], **languages) > 1


def test_an_export_that_translates_otherwise_is_not_kept(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(
        to_transformers.bart_layout,
        "write_spec",
        lambda spec, real=to_transformers.bart_layout.write_spec: real(spec) | {"scale_embedding": False},
    )
    with pytest.raises(UnisonoError, match="does not translate as it does here"):
        export(trained, tmp_path / "hf", format="transformers", sample=LINES)
    assert not list(tmp_path.iterdir())

"""The CPU kernels' gradients against PyTorch's own, and both against transformers."""

import numpy as np
import pytest
import torch
import toys
import transformers
from hypothesis import given
from hypothesis import strategies as st

from unisono.models.cpu import products
from unisono.models.cpu.operations import CpuOperations
from unisono.models.direction import Direction
from unisono.models.importers import import_checkpoint
from unisono.models.transformer import Transformer
from unisono.training import start
from unisono.training.corpora import make_corpus
from unisono.training.cpu import int16
from unisono.training.cpu.operations import CpuTrainingOperations
from unisono.training.operations import TrainingOperations
from unisono.training.optimizer import Optimizer, learning_rate, orthogonalize
from unisono.training.precision import choose_type
from unisono.training.settings import Settings
from unisono.training.shortlist import Shortlist
from unisono.training.store import Pairs

CPU, PLAIN = torch.device("cpu"), Settings(dropout=0)
TEXTS = list(zip(toys.sentences(5, 1, (1, 30)), toys.sentences(5, 2, (1, 30)), strict=True))


@pytest.fixture(scope="module", params=["absolute", "relative", "marian", "mbart", "google/flan-t5-small"])
def model(request, tmp_path_factory, corpus):
    """A checkpoint, its stored weights, and transformers' model where there is one."""
    from unisono.models.folders import find_folder

    folder, theirs = tmp_path_factory.mktemp("model"), None
    if request.param in ("absolute", "relative"):
        settings = Settings(width=96, heads=2, encoder_layers=2, relative_positions=3 * (request.param == "relative"))
        start.describe_new(
            folder, settings, [make_corpus(*corpus[0], source_language="en", target_language="de")], None
        )
        checkpoint = import_checkpoint(folder, Direction())
        return checkpoint, start.new_weights(settings, len(checkpoint.target.numbers)), None
    if request.param == "marian":
        theirs = toys.marian(folder)[0]
    elif request.param == "mbart":
        theirs = toys.multilingual(folder, "mbart50")[0]
    else:
        theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder := find_folder(request.param))
    return import_checkpoint(folder, Direction("en", "de")), start.parent_weights(folder), theirs


def gradients(checkpoint, weights, operations):
    weights = {name: tensor.clone().requires_grad_() for name, tensor in weights.items()}
    source, target, gold = Pairs.encode(TEXTS, checkpoint, 200).sides()
    model = Transformer(checkpoint.spec, checkpoint.rename(weights), operations, operations)
    logits = model.force(source, target, np.arange(len(TEXTS)))
    gradient, losses = operations.loss(logits, gold, np.ones(len(gold), np.float32))
    logits.backward(gradient)
    return losses, {name: tensor.grad for name, tensor in weights.items() if tensor.grad is not None}


def error(ours, theirs):
    """Relative, over all tensors, each of which counts alike."""
    floor = 1e-3 * max(own.norm() for own in theirs.values())  # a key's bias has no gradient but rounding
    return max(float((ours[name] - own).norm() / (own.norm() + floor)) for name, own in theirs.items())


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.int16, 0.05), (torch.bfloat16, 0.25)])
def test_the_kernels_give_pytorchs_gradients(model, dtype, tolerance):
    chosen = choose_type("auto", CPU, only_muon=False)
    if model[0].spec.width > 256 and dtype not in (torch.float32, chosen):
        pytest.skip("this CPU would not fine-tune a hub model so")
    losses, expected = gradients(*model[:2], TrainingOperations(CPU, torch.float32, PLAIN, 0))
    found_losses, found = gradients(*model[:2], CpuTrainingOperations(CPU, dtype, PLAIN, 0))
    assert float(found_losses.mean()) == pytest.approx(float(losses.mean()), rel=tolerance / 20)
    assert found.keys() == expected.keys() and error(found, expected) < tolerance


@pytest.mark.skipif(not products.available(), reason="needs AVX2")
@given(
    st.lists(st.sampled_from([16, 48, 272, 4112, 7]), min_size=3, max_size=3).filter(lambda own: own.count(4112) < 2),
    st.lists(st.booleans(), min_size=3, max_size=3),
)
def test_int16_products_stay_close_whatever_the_rows_scales(sizes, choices):
    random, (rows, depth, columns) = torch.Generator().manual_seed(0), sizes
    left, right = (torch.randn(count, depth, generator=random) for count in (rows, columns))
    if choices[2]:  # parallel vectors give the largest sums
        left, right = left.abs() + 9, right.abs() + 9
    left *= torch.logspace(-9, 6, rows)[:, None]
    right[0], right[1, 1:] = 0, 0
    left, right = (own.T.contiguous().T if turned else own for own, turned in zip((left, right), choices, strict=False))
    bound = left.norm(dim=1)[:, None] * right.norm(dim=1)
    assert ((int16.multiply(left, right.T) - left.double() @ right.double().T).abs() <= 2e-4 * bound).all()


def test_a_shortlist_estimates_the_whole_softmaxs_normaliser():
    weights = {"output.weight": torch.linspace(-1, 1, 500)[:, None], "output.bias": torch.arange(500) % 3 / 2}
    targets, sums = np.arange(0, 200, 7), []

    def logits(own):
        return own["output.weight"][:, 0] + own["output.bias"]

    for seed in range(300):
        shortlist = Shortlist.draw(targets, 500, 0.1, [seed])
        found = logits(shortlist.cut(weights))
        assert len(found) < 100 and torch.equal(found[shortlist.columns_of(targets)], logits(weights)[targets])
        sums.append(found.exp().sum())
    assert np.mean(sums) == pytest.approx(float(logits(weights).exp().sum()), rel=0.02)
    assert Shortlist.draw(targets, 500, 1, [0]) is None


def test_training_computes_what_decoding_and_transformers_do(model):
    checkpoint, weights, theirs = model
    smoothing = 0 if isinstance(theirs, transformers.MarianMTModel) else 0.1  # its pad token has no probability
    settings = Settings(dropout=0, label_smoothing=smoothing)
    losses, found = gradients(checkpoint, weights, TrainingOperations(CPU, torch.float32, settings, 0))
    source, target, gold = Pairs.encode(TEXTS, checkpoint, 200).sides()
    fast = Transformer(checkpoint.spec, checkpoint.rename(weights), *[CpuOperations("float32")] * 2)
    decoded = fast.force(source, target, np.arange(len(TEXTS))).log_softmax(-1)[range(len(gold)), gold]
    assert torch.allclose(losses, -decoded, atol=1e-3)
    if theirs is None:
        return
    for ids, inputs, labels in zip(
        *(
            np.split(own.astype(np.int64), side.bounds[1:-1])
            for own, side in [(source.ids, source), (target.ids, target), (gold, target)]
        ),
        strict=True,
    ):
        logits = theirs(input_ids=torch.tensor(ids)[None], decoder_input_ids=torch.tensor(inputs)[None]).logits[0]
        logits = logits if smoothing else logits[:, :-1]
        torch.nn.functional.cross_entropy(
            logits, torch.tensor(labels), label_smoothing=smoothing, reduction="sum"
        ).backward()
    assert error(found, {name: own.grad for name, own in theirs.named_parameters() if own.grad is not None}) < 5e-3


@pytest.mark.parametrize("kind", ["dropout", "attention_dropout", "activation_dropout"])
@pytest.mark.parametrize("model", ["relative"], indirect=True)
def test_with_dropout_the_gradient_is_the_slope_of_the_loss(model, kind):
    checkpoint, weights, _ = model

    def run(weights, seed=0):
        settings = Settings(**{"dropout": 0, "label_smoothing": 0, kind: 0.3})
        return gradients(checkpoint, weights, CpuTrainingOperations(CPU, torch.float32, settings, seed))

    losses, found = run(weights)
    assert not torch.allclose(losses, run(weights, seed=1)[0], atol=1e-3)
    step = 1e-3 / sum(own.square().sum() for own in found.values()).sqrt()
    above, below = (
        run({name: own + sign * step * found[name] for name, own in weights.items()})[0] for sign in (1, -1)
    )
    assert float((above - below).sum()) == pytest.approx(2e-6 / float(step), rel=0.02)


def test_adam_is_pytorchs():
    ours, theirs = torch.ones(4, 4), torch.ones(4, 4, requires_grad=True)
    optimizer = Optimizer({"w": ours}, Settings(optimizer="adam", weight_decay=0.1), torch.float32)
    reference = torch.optim.AdamW([theirs], 0.01, (0.9, 0.98), 1e-9, 0.1)
    for step in range(1, 6):
        theirs.grad = torch.randn(4, 4, generator=torch.Generator().manual_seed(step))
        optimizer.update("w", theirs.grad.clone(), step, 0.01)
        reference.step()
    assert torch.allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("shape", [(64, 192), (192, 64)])
def test_muon_keeps_the_singular_vectors_and_evens_the_values(shape):
    left, _, right = torch.linalg.svd(
        torch.randn(shape, generator=torch.Generator().manual_seed(0)), full_matrices=False
    )
    values = left.T @ orthogonalize(left * torch.logspace(0, -1.3, 64) @ right, torch.matmul) @ right.T
    assert torch.allclose(values, values.diag().diag(), atol=1e-3)
    assert 0.5 < values.diag().min() <= values.diag().max() < 1.5


def test_the_papers_schedule_peaks_after_its_warm_up():
    settings = Settings(rate=0.001, warmup=4000, decay="inverse-sqrt")
    rates = [learning_rate(settings, step, step / 140_000) for step in (2000, 4000, 16_000)]
    assert rates == pytest.approx([0.0005, 0.001, 0.0005])

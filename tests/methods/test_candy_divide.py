"""CANDY's and DIVIDE's targets against the equations, written out in NumPy with a full SVD."""

import numpy as np
import pytest
import torch
from support import SMALL_NETWORK

from corregen import CANDY, DIVIDE, Batch
from corregen.nn.history import History
from corregen.nn.losses import row_loss
from corregen.nn.progress import Progress
from corregen.nn.spectrum import without_small_singular_values
from corregen.numeric.scaling import join, unit


def vectors(seed, size=40):
    """Keys of two views and predictions of the second, in four loose groups."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(4, 8))[np.arange(size) % 4]
    return [unit(centres + 0.25 * random.normal(size=centres.shape)) for _ in range(3)]


def batch_of(first, second, predicted, product_type=torch.float64):
    cosines = {(0, 1): torch.tensor(predicted @ second.T)}
    return Batch(torch.arange(len(first)), [torch.tensor(first), torch.tensor(second)], cosines, {}, product_type)


def kernel(a, b, bandwidth):
    return np.exp(-np.square(a[:, None] - b).sum(2) / bandwidth)


def rownorm(matrix):
    return matrix / np.maximum(matrix.sum(1, keepdims=True), 1e-7)


def cut_by_svd(matrix, cut):
    left, values, right = np.linalg.svd(matrix)
    return left * np.where(values < cut, 0, values) @ right


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mining", [True, False])
@pytest.mark.parametrize("denoising", [True, False])
def test_candys_targets(seed, mining, denoising):
    first, second, predicted = vectors(seed)
    own, other = (rownorm(kernel(keys, keys, 0.07)) for keys in (first, second))
    across = kernel(predicted, second, 0.07)
    np.fill_diagonal(across, across.diagonal() / across.diagonal().max())
    mined = rownorm(across) @ (other.T if mining else np.eye(40)) + 0.2 * np.eye(40)
    assert not np.allclose(cut_by_svd(mined, 0.2), mined)

    method, batch = CANDY(mining=mining, denoising=denoising), batch_of(first, second, predicted)
    np.testing.assert_allclose(method._target(batch, 0, 0), own @ own.T if mining else own, atol=1e-9)
    np.testing.assert_allclose(method._target(batch, 0, 1), cut_by_svd(mined, 0.2) if denoising else mined, atol=1e-9)
    np.testing.assert_array_equal(batch.similarity[0, 1], predicted @ second.T)


@pytest.mark.parametrize("size", [2, 3, 100])
@pytest.mark.parametrize("cut", [0, 0.5, 1, 100])
def test_the_cut_equals_an_svds(size, cut):
    matrix = np.random.default_rng(size).normal(size=(size, size)) / size**0.5
    found = without_small_singular_values(torch.tensor(matrix, dtype=torch.float32), cut)
    np.testing.assert_allclose(found, cut_by_svd(matrix, cut), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_divides_target_is_a_walk_on_the_keys_view(seed):
    first, second, predicted = vectors(seed)
    batch = batch_of(first, second, predicted)
    for view, other, keys in [(0, 0, first), (0, 1, second), (1, 0, first)]:
        step = rownorm(kernel(keys, keys, 0.1))
        expected = 0.5 * np.eye(40) + 0.5 * step @ step @ step @ step @ step
        np.testing.assert_allclose(DIVIDE()._target(batch, view, other), expected, atol=1e-9)


@pytest.mark.parametrize("method", [CANDY(), DIVIDE()], ids=str)
def test_bfloat16_products_stay_close(method):
    singles = [part.astype(np.float32) for part in vectors(0, 200)]
    exact, rounded = (method._target(batch_of(*singles, kind), 0, 0) for kind in (torch.float32, torch.bfloat16))
    assert 0 < (exact - rounded).norm() / exact.norm() < 0.01


def test_bfloat16_never_reaches_the_cut():
    singles = [part.astype(np.float32) for part in vectors(0, 200)]
    assert torch.equal(*(CANDY()._target(batch_of(*singles, kind), 0, 1) for kind in (torch.float32, torch.bfloat16)))


def test_the_row_loss_keeps_negative_entries_and_bears_an_empty_row():
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(6, 6, dtype=torch.float64, generator=generator, requires_grad=True)
    target = torch.rand(6, 6, dtype=torch.float64, generator=generator) - 0.1
    target[2] = 0
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(rownorm(target.numpy()))) / 6
    found = row_loss(logits, target)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (found, expected)))


def test_divides_own_readout_clusters_the_decoders_outputs_as_paired(data):
    views = [view.astype(np.float32) for view in data[0]]
    model = DIVIDE(3, epochs=4, own_readout=True, random_state=0, **SMALL_NETWORK).fit(views)
    _, decoded = model._keys_and_decoded(model._state, model._scaled(views))
    np.testing.assert_allclose(model.transform(views), join(decoded))
    np.testing.assert_array_equal(model.labels_, model.predict(views))


def test_the_history_changes_nothing_and_survives_a_resume(data, tmp_path):
    method, views = CANDY(3, epochs=10, **SMALL_NETWORK), data[0]
    plain, whole, resumed = Progress(), Progress(history={}), Progress(iter, tmp_path / "saved", history={})
    state, recorded = method._learn(views, 0, plain), method._learn(views, 0, whole)
    assert all(np.array_equal(state[name], recorded[name]) for name in state)
    method._learn(views, 0, Progress(lambda epochs: epochs[:7], tmp_path / "saved", interval=0, history={}))
    method._learn(views, 0, resumed)
    np.testing.assert_equal(resumed.history, whole.history)

    history = History(whole.history)
    assert list(history.targets()) == [2, 6, 10]
    scaled = [((view - view.mean(0)) / view.std(0)).astype(np.float32) for view in views]
    np.testing.assert_allclose(history.embeddings()[10], method._encoded(state, scaled), atol=0.01)

from importlib import import_module

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from support import SMALL_NETWORK, blobs

from corregen import CANDY, DIVIDE, CorreGen, CorreGenPlus, InfoNCE, KMeans, PairMixture
from corregen.app.settings.config import Configuration
from corregen.errors import InputError
from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import clustering_scores

LONG_ENOUGH = {"epochs": 60, "learning_rate": 1e-2, "momentum": 0.9, "warmup": 0.3}
NETWORKS = (CorreGen, InfoNCE, CANDY, DIVIDE)


def small(estimator=CorreGen, **settings):
    network = {"epochs": 10, **SMALL_NETWORK} if estimator in NETWORKS else {}
    return estimator(**{"n_clusters": 3, "random_state": 0, **network, **settings})


def accuracy(labels, clusters):
    return clustering_scores(labels, clusters)["acc"]


@pytest.mark.parametrize("estimator", [*NETWORKS, KMeans, PairMixture, CorreGenPlus])
@pytest.mark.parametrize("widths", [(12, 7), (12, 7, 9)])
def test_the_contract(estimator, widths):
    views, labels = blobs(widths=widths)
    model = small(estimator, **(LONG_ENOUGH if estimator in NETWORKS else {}))
    with pytest.raises(NotFittedError):
        model.predict(views)
    assert model.fit(views) is model
    np.testing.assert_array_equal(clone(model).fit_predict(views), model.labels_)
    assert accuracy(labels, model.predict(views)) > 90
    # Row by row: one row alone gets what it gets in a crowd.
    np.testing.assert_allclose(model.transform([v[5:6] for v in views])[0], model.transform(views)[5], atol=1e-5)
    with pytest.raises(InputError, match="widths"):
        model.predict(views[::-1])


def test_corregen_recovers_classes_that_half_wrong_pairs_hide_from_kmeans(data):
    views, labels = data
    noisy = Noise.draw(180, 2, 0.5, 0, 0).observed(views)
    assert accuracy(labels, small(**LONG_ENOUGH).fit(noisy).labels_) > 90
    assert accuracy(labels, small(KMeans).fit(noisy).labels_) < 80


@pytest.mark.parametrize(
    "change",
    [{"random_state": 1}, {"rho": 0}, {"guide": False}, {"sinkhorn_reg": 1e-3}, {"precision": "bfloat16"}],
    ids=str,
)
def test_the_seed_and_the_settings_matter(data, change):
    usual, changed = (small(**settings).fit_transform(data[0]) for settings in ({}, change))
    assert np.isfinite(changed).all()
    assert not np.array_equal(usual, changed)


def test_fitting_touches_neither_the_input_nor_the_global_generators(data):
    copies, torch_state, numpy_state = (
        [v.copy() for v in data[0]],
        torch.get_rng_state(),
        np.random.get_state()[1].copy(),
    )
    small().fit(data[0])
    assert all(np.array_equal(a, b) for a, b in zip(copies, data[0], strict=True))
    assert torch.equal(torch_state, torch.get_rng_state())
    np.testing.assert_array_equal(numpy_state, np.random.get_state()[1])


@pytest.mark.parametrize(
    "awkward",
    [
        lambda view: (view * 1e20).astype(np.float32),
        lambda view: view.astype(np.float16),
        lambda view: (view * 10).astype(int),
        lambda view: np.column_stack([view, np.ones(len(view))]),
        sparse.csr_matrix,
        np.ndarray.tolist,
    ],
)
def test_awkward_values_just_work(data, awkward):
    views, labels = data
    assert accuracy(labels, small(KMeans).fit([awkward(view) for view in views]).labels_) == 100


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b: [a], "two or more views"),
        (lambda a, b: a, "two or more views"),
        (lambda a, b: [a, b[:-1]], r"\[180, 179\]"),
        (lambda a, b: [a, b[:, 0]], "view 1 must be a"),
        (lambda a, b: [a, np.where(np.arange(180)[:, None] == 17, np.nan, b)], "view 1 .* row 17"),
        (lambda a, b: [a, 0 * b], "view 1 has no variance"),
        (lambda a, b: [a[[0, 1] * 9], b[[0, 1] * 9]], "only 2 distinct rows"),
    ],
)
def test_bad_views_are_named(data, spoil, message):
    with pytest.raises(ValueError, match=message):
        small().fit(spoil(*data[0]))


@pytest.mark.parametrize("setting", [{"rho": 1}, {"epochs": 0}, {"n_clusters": 2.5}, {"device": "gpu"}])
def test_bad_settings_are_named(data, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        small(**setting).fit(data[0])


def test_the_catalogue_holds_each_estimators_own_defaults():
    for entry in Configuration().values.method_catalogue.values():
        if entry.estimator:
            module, name = entry.estimator.split(":")
            defaults = getattr(import_module(module), name)().get_params()
            for key in ("n_clusters", "random_state", "device", "precision"):
                defaults.pop(key, None)
            assert {k: list(v) if isinstance(v, tuple) else v for k, v in defaults.items()} == entry.settings


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_training_on_a_gpu(data):
    views, labels = data
    first, second = (small(device="cuda", precision="auto", **LONG_ENOUGH).fit(views) for _ in range(2))
    assert accuracy(labels, first.predict(views)) > 90
    np.testing.assert_array_equal(first.labels_, second.labels_)

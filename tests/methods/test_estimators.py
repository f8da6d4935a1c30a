import inspect
from importlib import import_module

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from support import SMALL_NETWORK, blobs

import corregen
from corregen import CorreGen, KMeans
from corregen.errors import InputError
from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import clustering_scores
from corregen.methods._steps import has_embedding, method_class
from corregen.pipeline.settings.config import Configuration

LONG_ENOUGH = {"epochs": 60, "learning_rate": 1e-2, "momentum": 0.9, "warmup": 0.3}
SHIPPED = Configuration(as_shipped=True)
CATALOGUE = {name: SHIPPED.method(name, "digits") for name in SHIPPED.values.method_catalogue}
# One name for each class; the others are its variants.
CLASSES = [name for name, entry in SHIPPED.values.method_catalogue.items() if entry.estimator]
# By class: what it needs, where LONG_ENOUGH and SMALL_NETWORK do not let it learn three blobs quickly.
OWN_SETTINGS: dict[str, dict] = {
    "BMVC": {"bits": 2, "landmarks": 30},  # further bits would describe the noise within the blobs
    "CGCN": {"epochs": 10, "widths": [32, 16]},
    "DCCAE": {"epochs": 10, "widths": [32], "code_width": 2},
    "DCP": {"epochs": 15, "widths": [32, 16], "predictor_widths": [16], "learning_rate": 3e-3},
    "GCFAgg": {"epochs": 15, "widths": [32, 16], "fused_width": 8, "learning_rate": 3e-3, "scaling": "zscore"},
    "MvCLN": {"epochs": 5, "negatives": 3},
    "PVC": {"epochs": 6, "widths": [32, 8]},
    "ROLL": {"epochs": 15},
    "SURE": {"epochs": 5, "negatives": 3},
}
TWO_VIEWS_ONLY = {"DCCAE", "MvCLN", "PVC", "ROLL", "SURE"}


def small(estimator=CorreGen, **settings):
    network = {"epochs": 10, **SMALL_NETWORK} if estimator is CorreGen else {}
    return estimator(**{"n_clusters": 3, "random_state": 0, **network, **settings})


def from_catalogue(name, **changes):
    """With those of the small settings and of `changes` that its class has."""
    kind = method_class(CATALOGUE[name].estimator)
    settings = CATALOGUE[name].settings | SMALL_NETWORK | LONG_ENOUGH | OWN_SETTINGS.get(kind.__name__, {}) | changes
    known = inspect.signature(kind).parameters
    return kind(n_clusters=3, random_state=0, **{key: value for key, value in settings.items() if key in known})


def accuracy(labels, clusters):
    return clustering_scores(labels, clusters)["acc"]


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize("widths", [(12, 7), (12, 7, 9)])
def test_every_class_finds_three_blobs(name, widths):
    views, labels = blobs(widths=widths)
    model = from_catalogue(name)
    if len(views) > 2 and type(model).__name__ in TWO_VIEWS_ONLY:
        with pytest.raises(InputError, match="two views"):
            model.fit(views)
    else:
        assert accuracy(labels, model.fit(views).predict(views)) > 90


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_contract(name, data, tmp_path):
    views, model = data[0], from_catalogue(name, epochs=4)
    for unfitted in (lambda: model.predict(views), lambda: model.score_pairs(views), lambda: model.save("m")):
        with pytest.raises(NotFittedError):
            unfitted()
    assert model.fit(views) is model
    np.testing.assert_array_equal(clone(model).fit_predict(views), model.labels_)
    # Row by row: one row alone gets what it gets in a crowd.
    np.testing.assert_allclose(model.transform([v[5:6] for v in views])[0], model.transform(views)[5], atol=1e-5)
    with pytest.raises(InputError, match="widths"):
        model.predict(views[::-1])

    model.save(tmp_path / "m.safetensors")
    loaded = corregen.load_model(tmp_path / "m.safetensors")
    assert type(loaded) is type(model)
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    np.testing.assert_equal(learnt_attributes(loaded), learnt_attributes(model))
    np.testing.assert_array_equal(loaded.transform(views), model.transform(views))
    np.testing.assert_array_equal(loaded.predict(views), model.predict(views))
    if has_embedding(model):
        np.testing.assert_array_equal(loaded.embed(views), model.embed(views))
    if hasattr(model, "pair_trust_"):
        np.testing.assert_array_equal(loaded.score_pairs(views), model.score_pairs(views))
    else:
        with pytest.raises(InputError, match="does not judge pairs"):
            loaded.suspects(views)


def learnt_attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


@pytest.mark.parametrize("name", ["kmeans", "corregen-plus", "corregen"])
def test_the_number_of_clusters_can_be_left_to_the_data(name, tmp_path):
    views, labels = blobs(n_classes=5)
    model = from_catalogue(name).set_params(n_clusters="auto").fit(views)
    assert (model.n_clusters, model.n_clusters_, len(model.cluster_centers_)) == ("auto", 5, 5)
    assert accuracy(labels, model.predict(views)) > 90
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(corregen.load_model(tmp_path / "m").predict(views), model.predict(views))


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
        (lambda a, b: [a, np.where(b == b[17, 0], np.nan, b)], "view 1 .* row 17"),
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

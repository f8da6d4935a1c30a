from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize
from small_methods import small
from support import blobs

from corregen import KMeans, Method, PairMixture, load_model
from corregen.errors import InputError
from corregen.evaluation.noise import Noise
from corregen.methods import _steps as steps
from corregen.methods._joint_space import transport_plan


class Regression(Method):
    """A user's method, which maps the second view onto the anchor."""

    def _learn(self, views, seed, progress):
        anchor, other = (self._fit_scaling(view)(view) for view in views)
        return {"map": np.linalg.lstsq(other, anchor)[0]}

    def _embed(self, state, scaled):
        points = [scaled[0], scaled[1] @ state["map"]]
        return [view / np.linalg.norm(view, axis=1, keepdims=True).clip(1e-9) for view in points]


class Separate(Regression):
    _shares_a_space = False


class OfTwoWidths(Method):
    def _embed(self, state, scaled):
        return super()._embed(state, scaled)


class Transductive(Method):
    def _embed(self, state, scaled):
        return [normalize(PCA(4).fit_transform(view)) for view in scaled]


def test_a_users_method_embeds_rows_that_it_never_saw():
    random = np.random.default_rng(0)
    latent = random.normal(size=(120, 6))
    views = [latent @ random.normal(size=(6, width)) for width in (9, 14)]
    model = Regression(3, random_state=0).fit([view[:80] for view in views])
    first, second = model.embed([view[80:] for view in views])
    assert (first @ second.T).argmax(1).tolist() == list(range(40))


@pytest.mark.parametrize(
    ("kind", "widths"), [(KMeans, (7, 7)), (Separate, (12, 7)), (OfTwoWidths, (12, 7)), (Transductive, (12, 7))]
)
def test_a_method_without_a_joint_space_says_so(kind, widths):
    views, _ = blobs(widths=widths)
    model = kind(3, random_state=0).fit(views)
    assert not steps.has_embedding(model)
    with pytest.raises(InputError, match="does not match its views in one space"):
        model.embed(views)


@pytest.mark.parametrize("name", ["corregen", "dcp", "bmvc"])
def test_a_view_is_embedded_without_its_partner_and_a_missing_one_stays_missing(name):
    views, _ = blobs(widths=(12, 7))
    model = small(name).fit(views)
    whole = model.embed(views)
    texts = views[1][::-1].copy()
    texts[0] = np.nan
    first, second = model.embed([views[0], texts])
    np.testing.assert_allclose(first, whole[0], atol=1e-5)
    np.testing.assert_allclose(second[1:], whole[1][::-1][1:], atol=1e-5)
    assert np.isnan(second[0]).all()


def related_views(n_rows, widths, noise=0.3, seed=0):
    """Views of eight clusters in which each row has detail of its own. Equal widths give a joint space."""
    random = np.random.default_rng(seed)
    latent = 1.5 * random.normal(size=(8, 12))[np.arange(n_rows) % 8] + random.normal(size=(n_rows, 12))
    maps = {width: random.normal(size=(12, width)) / 12**0.5 for width in widths}
    return [latent @ maps[width] + noise * random.normal(size=(n_rows, width)) for width in widths]


def split_and_shuffled(views, mismatch, n_held_out=100):
    training = [view[n_held_out:] for view in views]
    noise = Noise.draw(len(training[0]), len(views), mismatch, 0, seed=0)
    return noise.observed(training), [view[:n_held_out] for view in views]


def recall(queries, gallery):
    return (cosine_similarity(queries, gallery).argmax(1) == np.arange(len(queries))).mean()


def test_wrong_pairs_cost_the_learnt_space_less_than_they_cost_cca():
    training, held_out = split_and_shuffled(related_views(500, (30, 24)), mismatch=0.6)
    model = PairMixture(8, random_state=0).fit(training)
    assert not any(name.startswith("joint_space") for name in model._fitted)
    labels = model.predict(training)
    of_all_pairs = recall(*CCA(12, max_iter=2000).fit(*training).transform(*held_out))
    assert recall(*model.embed(held_out)) > max(of_all_pairs + 0.2, 0.75)
    np.testing.assert_array_equal(model.predict(training), labels)


@pytest.mark.parametrize("mismatch", [0.5, 1.0])
def test_it_is_never_below_the_frozen_space(mismatch):
    training, held_out = split_and_shuffled(related_views(300, (40, 40)), mismatch)
    model = PairMixture(8, random_state=0).fit(training)
    assert recall(*model.embed(held_out)) >= recall(*held_out) > 0.9


def test_three_views_share_one_space_also_after_loading(tmp_path):
    training, held_out = split_and_shuffled(related_views(400, (30, 24, 20)), mismatch=0.2)
    training[2][::7] = np.nan
    PairMixture(8, random_state=0).fit(training).save(tmp_path / "model")
    embeddings = load_model(tmp_path / "model").embed(held_out)
    assert min(recall(*pair) for pair in combinations(embeddings, 2)) > 0.7


def test_rows_beyond_the_reference_pairs_are_learnt_from_and_the_result_is_saved(tmp_path, monkeypatch):
    training, held_out = split_and_shuffled(related_views(700, (30, 24), noise=0.5), mismatch=0.3)
    monkeypatch.setattr("corregen.trust.judge.MAX_REFERENCE_PAIRS", 100)
    of_reference = PairMixture(8, random_state=0).fit(training).embed(held_out)
    monkeypatch.setattr("corregen.methods.pair_mixture.MAX_REFERENCE_PAIRS", 100)
    model = PairMixture(8, random_state=0).fit(training)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").embed(held_out), model.embed(held_out))
    assert recall(*model.embed(held_out)) > recall(*of_reference) + 0.1


def test_the_transport_plan_finds_the_best_assignment():
    random = np.random.default_rng(0)
    anchors = normalize(random.normal(size=(60, 16)))
    others = normalize(anchors[random.permutation(60)] + 0.15 * random.normal(size=(60, 16)))
    mass = np.full(60, 0.7)
    plan = transport_plan(anchors, others, mass, temperature=0.02).toarray()
    np.testing.assert_allclose(plan.sum(1), mass)
    np.testing.assert_array_equal(plan.argmax(1), linear_sum_assignment(anchors @ others.T, maximize=True)[1])

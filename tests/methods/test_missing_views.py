"""Rows that lack a view, and sides that are damaged."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsRegressor
from support import blobs

import corregen
from corregen import BMVC, DCP, DIVIDE, SURE, CorreGenPlus, InfoNCE, KMeans, PairMixture
from corregen.errors import InputError
from corregen.evaluation.noise import Noise
from corregen.numeric.filling import KnnImputer
from corregen.numeric.scaling import ZScore, unit
from corregen.trust.damage import Damage

TINY = {"epochs": 2, "widths": (8, 4), "batch_size": 30, "precision": "float32", "device": "cpu", "random_state": 0}
VIEWS, LABELS = blobs(120)
NOISE = Noise.draw(120, 2, 0, 0, 0, missing=0.5)
GAPPY, PRESENT = NOISE.observed(VIEWS), ~NOISE.hidden


@pytest.mark.parametrize("n_views", [2, 3])
def test_the_protocol_hides_views_first_and_shuffles_only_complete_rows(n_views):
    noise = Noise.draw(1000, n_views, 0.5, 0, 1, missing=0.3)
    lacks, moved = noise.hidden.any(0), noise.partners[1] != np.arange(1000)
    assert lacks.sum() == 300 and not noise.hidden.all(0).any() and not (lacks & moved).any()
    assert 340 < moved.sum() <= 350
    assert len(np.unique(noise.hidden[:, lacks], axis=1).T) == 2**n_views - 2


def test_hidden_values_never_reach_a_method():
    noise = Noise.draw(120, 2, 0.4, 0.4, 0, missing=0.5)
    overwritten = [np.where(rows[:, None], 1e6, view) for view, rows in zip(VIEWS, noise.hidden, strict=True)]
    np.testing.assert_equal(noise.observed(overwritten), noise.observed(VIEWS))
    np.testing.assert_equal(noise.mismatched(overwritten), noise.mismatched(VIEWS))


def test_the_simple_filling_is_the_mean_of_ten_neighbours():
    whole = PRESENT.all(0)
    scale = ZScore.of(GAPPY[0][whole])
    by_neighbours = KNeighborsRegressor(10, metric="cosine").fit(scale(GAPPY[0][whole]), GAPPY[1][whole])
    expected = by_neighbours.predict(scale(GAPPY[0][~PRESENT[1]]))
    np.testing.assert_allclose(KnnImputer.of(GAPPY, 0)(GAPPY)[1][~PRESENT[1]], expected, atol=1e-4)


@pytest.mark.parametrize("kind", [KMeans, BMVC, InfoNCE, DCP, SURE, DIVIDE, PairMixture, CorreGenPlus])
def test_every_row_gets_a_cluster_and_a_saved_model_places_new_ones(kind, tmp_path):
    model = kind(3, **{name: value for name, value in TINY.items() if name in kind().get_params()}).fit(GAPPY)
    model.save(tmp_path / "model")
    assert model.labels_.shape == (120,) and np.isfinite(model.transform(GAPPY)).all()
    assert corregen.load_model(tmp_path / "model").predict(GAPPY).tolist() == model.predict(GAPPY).tolist()
    if kind in (KMeans, PairMixture, CorreGenPlus):
        assert adjusted_rand_score(LABELS, model.labels_) > 0.95


@pytest.mark.parametrize("kind", [KMeans, PairMixture])
def test_a_model_that_saw_no_gaps_places_rows_with_one_side(kind):
    model = kind(3, random_state=0).fit(VIEWS)
    assert (model.predict(GAPPY) == model.labels_).mean() > 0.97 and np.isfinite(model.transform(GAPPY)).all()


def test_a_row_with_one_view_has_no_trust_and_no_part_in_the_rate():
    views, _ = blobs(600, n_classes=6)
    noise = Noise.draw(600, 2, 0.3, 0, 0, missing=0.5)
    model, whole = PairMixture("auto", random_state=0).fit(gappy := noise.observed(views)), ~noise.hidden.any(0)
    assert np.isfinite(model.pair_trust_).tolist() == np.isfinite(model.score_pairs(gappy)).tolist() == whole.tolist()
    assert model.mismatch_rate_ == pytest.approx(0.3, abs=0.08)
    assert len(suspects := model.suspects(gappy)) > 50 and whole[suspects["row"]].all()


@torch.no_grad()
@pytest.mark.parametrize("kind", [DCP, SURE, DIVIDE])
def test_a_missing_code_is_recovered_as_published(kind):
    model = kind(3, **TINY).fit(GAPPY)
    complete = kind(3, **TINY).fit([view[PRESENT.all(0)] for view in GAPPY])
    np.testing.assert_equal(model._state, complete._state)
    scaled, rows = model._scaled(GAPPY), ~PRESENT[1]
    network, codes = model._trained_network(model._state, [12, 7]), model._embed(model._state, scaled)
    if kind is DCP:
        expected = network.predictors[0](torch.tensor(codes[0][rows]))
    elif kind is SURE:
        known = codes[1][~rows]
        expected = known[cdist(codes[0][rows], known).argsort(1)[:, :3]].mean(1)
    else:
        first, second = network.branches
        expected = unit(second.decoder(first.decoder(first.target(torch.tensor(scaled[0][rows])))).numpy())
    np.testing.assert_allclose(model._recovered(model._state, scaled, PRESENT, 0)[1][rows], expected, atol=1e-4)


def test_gaps_that_leave_nothing_to_learn_are_refused():
    halves = [np.where((np.arange(120) % 2 == side)[:, None], view, np.nan) for side, view in enumerate(VIEWS)]
    with pytest.raises(InputError, match="only 0 of the rows have every view"):
        KMeans(3).fit(halves)
    with pytest.raises(InputError, match="row 0 is NaN in every view"):
        KMeans(3).fit([halves[1], halves[1]])


def test_damaged_sides_are_mended_and_get_no_clusters_of_their_own():
    views, labels = blobs(600, (30, 20), 6)
    noise = Noise.draw(600, 2, 0, 0.4, 0)
    model = PairMixture(6, random_state=0).fit(damaged := noise.observed(views))
    assert adjusted_rand_score(labels, model.labels_) > 0.95 and (model.predict(damaged) == model.labels_).mean() > 0.97
    assert ((Damage.of(damaged, 0)(damaged[0]) != damaged[0]).any(1) == noise.corrupted[0]).mean() > 0.98


def test_sound_views_and_a_diffuse_class_are_not_taken_for_damage():
    views, labels = blobs(600, (30, 20), 3)
    assert Damage.of(views, 0) is None
    views[0][labels == 0] += 4 * np.random.default_rng(0).normal(size=(200, 30))
    assert Damage.of(views, 0) is None


def test_damage_is_seen_although_the_other_views_damaged_sides_gather():
    views, _ = blobs(600, (30, 20), 6)
    random = np.random.default_rng(0)
    struck = random.integers(4, size=600)
    for at, view in enumerate(views):
        view[struck == at] += 20 + 6 * random.normal(size=view[struck == at].shape)
    for at, view in enumerate(views):
        assert ((Damage.of(views, at)(view) != view).any(1) == (struck == at)).mean() > 0.98


def test_a_class_that_is_diffuse_in_both_views_is_no_damage():
    views, labels = blobs(600, (30, 20), 3)
    for view in views:
        view[labels == 0] += 4 * np.random.default_rng(view.shape[1]).normal(size=view[labels == 0].shape)
    assert Damage.of(views, 0) is None and Damage.of(views, 1) is None


def test_a_side_that_damage_has_emptied_is_clustered_by_its_partner_and_not_trusted_for_it():
    views, labels = blobs(600, (30, 20), 6)
    random = np.random.default_rng(0)
    struck = random.random(600) < 0.25
    views[0][struck] = 10 * random.normal(size=(struck.sum(), 30))
    model = PairMixture(6, random_state=0).fit(views)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert (model.predict(views) == model.labels_).mean() > 0.97
    assert model.pair_trust_[struck].mean() < 0.4 and model.pair_trust_[~struck].mean() > 0.8

"""Our own two methods, on made-up data whose wrong pairs are known."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from support import blobs

from corregen import CorreGenPlus, PairMixture
from corregen.evaluation.noise import Noise
from corregen.methods import _steps as steps
from corregen.trust.choose_k import choose_cluster_count
from corregen.trust.suspects import find_suspects as suspects_in

both = pytest.mark.parametrize("estimator", [PairMixture, CorreGenPlus])


def crawl(rate, n_rows=600, widths=(24, 16), n_classes=10):
    """Views, labels, and whether each row has a side from another class."""
    views, labels = blobs(n_rows, widths, n_classes)
    noise = Noise.draw(n_rows, len(widths), rate, 0, 0)
    return noise.observed(views), labels, (labels[noise.partners] != labels).any(0)


def embedded_together(n_rows=600):
    """Two views in one space, in which a pair shares more than its class."""
    random = np.random.default_rng(0)
    labels = np.arange(n_rows) % 6
    content = random.normal(size=(6, 64))[labels] + random.normal(size=(n_rows, 64))
    return [content + random.normal(size=64) + 0.4 * random.normal(size=content.shape) for _ in range(2)], labels


def find_suspects(views, clustering, threshold):
    steps.restore(model := PairMixture(), {}, clustering.fitted)
    return steps.suspects(model, views, clustering, threshold, None)


def clustered(views, n_clusters):
    return PairMixture(n_clusters)._read_out({}, views, 0)


@both
@pytest.mark.parametrize("rate", [0, 0.3, 0.6])
def test_clusters_wrong_pairs_and_their_rate(estimator, rate):
    views, labels, wrong = crawl(rate)
    model = estimator(10, random_state=0).fit(views)
    assert adjusted_rand_score(labels, model.labels_) > 0.97
    assert ((model.pair_trust_ < 0.5) == wrong).mean() > 0.98
    assert model.mismatch_rate_ == pytest.approx(rate, abs=0.04)


@both
def test_a_pair_is_trusted_only_if_all_its_sides_are(estimator):
    views, _, wrong = crawl(0.3, widths=(24, 16, 20))
    model = estimator(10, random_state=0).fit(views)
    assert roc_auc_score(wrong, -model.pair_trust_) > 0.98
    assert model.mismatch_rate_ == pytest.approx(0.3, abs=0.04)


@both
def test_new_rows_are_assigned_and_judged(estimator):
    views, labels, wrong = crawl(0.3)
    model, new = estimator(10, random_state=0).fit([v[::2] for v in views]), [v[1::2] for v in views]
    assert adjusted_rand_score(labels[1::2], model.predict(new)) > 0.95
    assert roc_auc_score(wrong[1::2], -model._assign(new).pair_trust) > 0.98


@both
def test_rows_past_the_fitted_share_keep_their_place(estimator, monkeypatch):
    monkeypatch.setattr("corregen.trust.initial_fit._MAX_FITTED_ROWS", 300)
    monkeypatch.setattr("corregen.arrays.BLOCK", 70)
    views, labels, wrong = crawl(0.3)
    model = estimator(10, random_state=0).fit(views)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert roc_auc_score(wrong, -model.pair_trust_) > 0.98


def test_the_network_is_skipped_where_clusters_are_round_and_trained_where_they_blur():
    assert not CorreGenPlus(4, random_state=0).fit(crawl(0.3, 1000, (12, 7), 4)[0])._state
    random = np.random.default_rng(0)
    cloud = random.normal(size=(1000, 12))
    views = [cloud + random.normal(size=cloud.shape) for _ in range(2)]
    assert CorreGenPlus(6, random_state=0, max_steps=4).fit(views)._state


@pytest.mark.parametrize(("widths", "uses_network"), [((12, 7), True), ((12, 7, 9), True), ((300, 7), False)])
def test_the_network_is_trained_only_on_narrow_views(widths, uses_network, monkeypatch):
    monkeypatch.setattr("corregen.methods.corregen_plus._mixture_wins", lambda *_: False)
    views, labels, _ = crawl(0.3, 1000, widths, 4)
    model = CorreGenPlus(4, random_state=0, max_steps=12).fit(views)
    assert bool(model._state) == uses_network
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert adjusted_rand_score(labels, model.predict(views)) > 0.95


@both
@pytest.mark.parametrize(
    ("n_rows", "widths", "n_clusters"),
    [(2, (3, 2), 1), (2, (3, 2), 2), (3, (1, 1), 2), (12, (400, 2), 12), (40, (5, 5), 1), (40, (5, 5), 39)],
)
def test_tiny_inputs(estimator, n_rows, widths, n_clusters):
    views, _ = blobs(n_rows, widths, 2)
    model = estimator(n_clusters, random_state=0).fit(views)
    assert {*model.labels_, *model.predict(views)} <= set(range(n_clusters))
    assert ((model.pair_trust_ >= 0) & (model.pair_trust_ <= 1)).all()


@both
@pytest.mark.parametrize(
    "awkward",
    [
        lambda view: (view * 1e20).astype(np.float32),
        lambda view: (np.abs(view) * 1e20).astype(np.float32),
        lambda view: view * 1e-20,
        lambda view: np.where(np.arange(len(view))[:, None] == 5, 1e20, view).astype(np.float32),
        lambda view: view.astype(np.float16),
        lambda view: np.column_stack([view, np.ones(len(view)), np.zeros(len(view))]),
        lambda view: view * (np.arange(len(view)) > 2)[:, None],
        lambda view: view[np.arange(len(view)) // 4 * 4],
    ],
)
def test_awkward_values(estimator, awkward):
    views, labels = blobs()
    model = estimator(3, random_state=0).fit([awkward(view) for view in views])
    assert adjusted_rand_score(labels, model.labels_) > 0.9
    assert np.isfinite(model.pair_trust_).all()


@both
@pytest.mark.parametrize("seed", range(3))
def test_two_small_classes_beside_a_huge_one(estimator, seed):
    (views, labels), rows = blobs(600), np.r_[:210, 400:410]
    model = estimator(3, random_state=seed).fit([view[rows] for view in views])
    assert adjusted_rand_score(labels[rows], model.labels_) > 0.8
    assert (model.pair_trust_ < 0.5).mean() < 0.02


def test_in_a_shared_space_swaps_inside_a_class_are_caught_and_undone():
    (images, texts), _ = embedded_together()
    rows = np.arange(0, 120, 6)
    texts[rows] = texts[np.roll(rows, 1)]
    suspects = find_suspects([images, texts], clustered([images, texts], 6), 0.9)
    right = dict(zip(rows, np.roll(rows, -1), strict=True))
    assert {s.row for s in suspects} <= set(rows)
    assert sum(s.partner == right[s.row] for s in suspects) > 12


def test_suspects_come_worst_first_with_a_reason_and_a_partner_of_their_class():
    views, labels, wrong = crawl(0.3)
    text_labels = labels[Noise.draw(600, 2, 0.3, 0, 0).partners[1]]
    clustering = clustered(views, 10)
    suspects = find_suspects(views, clustering, 0.5)
    assert [s.trust for s in suspects] == sorted(s.trust for s in suspects)
    assert np.mean([s.code == "other_cluster" for s in suspects]) > 0.9
    partners = {s.row: s.partner for s in suspects if s.partner is not None}
    assert len(set(partners.values())) == len(partners) > 0.9 * wrong.sum()
    assert set(partners.values()) <= {s.row for s in suspects}
    assert np.mean([text_labels[partner] == labels[row] for row, partner in partners.items()]) > 0.97
    assert find_suspects(views, clustering, 0) == []


def test_a_side_that_fits_no_cluster_is_named():
    views, _, _ = crawl(0.2, widths=(24, 48))
    views[1][:5] = 3 * np.random.default_rng(1).normal(size=(5, 48))
    reasons = {s.row: s.code for s in find_suspects(views, clustered(views, 10), 0.9)}
    assert sum(reasons.get(row) == "stray_partner" for row in range(5)) >= 3


def test_the_worst_share_is_flagged_whatever_the_trust():
    for views in (crawl(0)[0], list(np.random.default_rng(0).normal(size=(2, 600, 20)))):
        clustering = clustered(views, 10)
        found = suspects_in(clustering, lambda _, rows, __: np.zeros((len(rows),) * 2), 0.5, worst_share=0.05)
        assert [suspect.row for suspect in found] == clustering.pair_trust.argsort(kind="stable")[:30].tolist()


@pytest.mark.parametrize(("n_classes", "rate"), [(2, 0), (3, 0.3), (7, 0.3), (10, 0)])
def test_the_number_of_clear_clusters_is_found(n_classes, rate):
    count, how = choose_cluster_count(crawl(rate, n_classes=n_classes)[0], 0)
    assert count == n_classes
    assert sorted(how[1:])[1] == count


@pytest.mark.parametrize("n_rows", [2, 3, 9])
def test_the_chosen_number_never_exceeds_the_distinct_rows(n_rows):
    views = blobs(n_rows)[0]
    for repeats in (1, 40):
        assert 1 <= choose_cluster_count([np.tile(view, (repeats, 1)) for view in views], 0)[0] <= n_rows

"""Trust, the rate and its interval on made-up data of the kinds that crawls and benchmark files have."""

import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from corregen import CorreGenPlus, PairMixture
from corregen.numeric.scaling import unit


def fitted(views, n_clusters=6, estimator=PairMixture):
    return estimator(n_clusters, random_state=0).fit(views)


def grouped(seed, sizes=(40,) * 6, width=48, rate=0.25, distance=0.8):
    """Views that share only a row's group, the groups, and the rows whose partner is of another group."""
    random, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    wrong = random.random(len(labels)) < rate
    others = (labels + wrong * random.integers(1, len(sizes), len(labels))) % len(sizes)
    centres = distance * random.normal(size=(2, len(sizes), width))
    noise = random.normal(size=(2, len(labels), width))
    return [centres[0, labels] + noise[0], centres[1, others] + noise[1]], labels, wrong


class Space:
    """Images and captions in a joint space, each kind in a cone of its own. A scene is a topic and its details."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.topics, self.cones = self.random.normal(size=(6, 96)), 2 * self.random.normal(size=(2, 96))

    def scenes(self, topics):
        return self.topics[topics] + self.random.normal(size=(len(topics), 96))

    def views(self, pictured, described):
        sides = zip((pictured, described), self.cones, strict=True)
        return [scenes + cone + 0.8 * self.random.normal(size=scenes.shape) for scenes, cone in sides]

    def crawl(self, near=0.0, unrelated=0.0, n_rows=400):
        topics, draw = np.arange(n_rows) % 6, self.random.random(n_rows)
        scenes, wrong = self.scenes(topics), draw < near + unrelated
        others = self.scenes(np.where(draw < near, topics, self.random.integers(6, size=n_rows)))
        return self.views(scenes, np.where(wrong[:, None], others, scenes)), wrong


@pytest.mark.parametrize(("near", "unrelated"), [(0, 0), (0.2, 0), (0, 0.4), (0.5, 0)])
def test_wrong_captions_are_flagged_and_counted_even_if_on_topic(near, unrelated):
    views, wrong = Space(0).crawl(near, unrelated)
    model = fitted(views)
    flagged, (low, high) = model.pair_trust_ < 0.5, model.mismatch_interval_
    assert flagged[~wrong].mean() < 0.02 + near / 5
    assert flagged[wrong].sum() >= 0.8 * wrong.sum()
    assert low <= wrong.mean() <= high
    assert model.mismatch_rate_ == pytest.approx(wrong.mean(), abs=0.05)


def test_a_caption_reused_on_another_picture_loses_to_its_own():
    space, topics = Space(1), np.arange(200) % 6
    scenes = space.scenes(topics)
    pictures, captions = space.views(
        np.vstack([scenes, 0.4 * scenes + 0.6 * space.scenes(topics)]), np.tile(scenes, (2, 1))
    )
    model = fitted([pictures, np.tile(captions[:200], (2, 1))])
    assert (model.pair_trust_[:200] > model.pair_trust_[200:]).mean() > 0.9
    assert model.mismatch_rate_ > 0.2


@pytest.mark.parametrize(("side", "repeats"), [(0, 5), (1, 5), (1, 40)])
def test_the_many_true_partners_of_one_side_are_all_kept(side, repeats):
    space, first = Space(2), np.arange(400) // repeats * repeats
    scenes = space.scenes(np.arange(400) % 6)[first]
    views = space.views(scenes, scenes)
    views[side] = views[side][first]
    model = fitted(views)
    assert model.reliable_
    assert (model.pair_trust_ < 0.5).mean() < 0.02


def test_a_score_depends_on_no_other_new_row_and_a_clean_fit_still_flags():
    space = Space(3)
    model, (new, wrong) = fitted(clean := space.crawl()[0]), space.crawl(0.1, 0.1)
    trust = model.score_pairs(new)
    np.testing.assert_allclose(model.score_pairs([view[:3] for view in new]), trust[:3], atol=1e-4)
    np.testing.assert_allclose(model.score_pairs(clean), model.pair_trust_, atol=1e-4)
    assert (trust[wrong] < 0.5).mean() > 0.6
    assert (trust[~wrong] < 0.5).mean() < 0.02


def test_similarity_is_the_cosine_and_only_in_a_shared_space():
    views, _ = Space(4).crawl(0.1, 0.1, n_rows=30)
    cosines = (unit(views[0]) * unit(views[1])).sum(1)
    np.testing.assert_allclose(fitted(views, 2)._assign(views).similarity, cosines, atol=1e-6)
    for seed in range(4):
        views = grouped(seed, width=16, distance=2)[0]
        assert fitted(views)._assign(views).similarity is None


def test_a_third_view_of_another_space_is_judged_beside_a_shared_one():
    views, wrong = Space(5).crawl(near=0.15)
    random = np.random.default_rng(5)
    third = views[0] @ random.normal(size=(96, 20)) + random.normal(size=(400, 20))
    third[:40] = np.roll(third[:40], 1, axis=0)
    assert roc_auc_score(wrong | (np.arange(400) < 40), -fitted([*views, third]).pair_trust_) > 0.97


@pytest.mark.parametrize("fault", ["weak", "blank"])
def test_a_weak_or_blank_view_condemns_no_row_that_another_supports(fault):
    (anchors, strong), _, wrong = grouped(0, (80,) * 6, rate=0.1)
    third = grouped(1, (80,) * 6, rate=0)[0][1]
    third[::3] = 0 if fault == "blank" else np.random.default_rng(0).normal(size=third[::3].shape)
    if fault == "weak":
        third += 2.5 * np.random.default_rng(1).normal(size=third.shape)
    flagged = fitted([anchors, strong, third]).pair_trust_ < 0.5
    assert flagged[~wrong].mean() < 0.02
    assert flagged[wrong].mean() > 0.8


@pytest.mark.parametrize("n_clusters", [1, 4])
def test_swaps_inside_a_cluster_are_seen_without_a_shared_space(n_clusters):
    random = np.random.default_rng(0)
    content = 2 * random.normal(size=(4, 10))[np.arange(400) % 4] + random.normal(size=(400, 10))
    views = [content @ random.normal(size=(10, width)) + 0.5 * random.normal(size=(400, width)) for width in (24, 16)]
    views[1][:60] = np.roll(views[1][:60], 4, axis=0)
    assert roc_auc_score(np.arange(400) < 60, -fitted(views, n_clusters).pair_trust_) > 0.9


@pytest.mark.parametrize(("shape", "n_clusters"), [((300, 400), 15), ((300, 10), 1), ((40, 5), 3), ((6, 20), 2)])
def test_unrelated_views_get_no_rate_and_no_flags_but_a_ranking(shape, n_clusters):
    views = list(np.random.default_rng(0).normal(size=(2, *shape)))
    model = fitted(views, n_clusters)
    assert (model.reliable_, model.mismatch_interval_) == (False, None)
    assert np.isnan(model.mismatch_rate_)
    assert model.suspects(views).empty
    assert len(set(model.pair_trust_)) > shape[0] / 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n_groups", "size"), [(4, 20), (2, 30), (3, 200)])
def test_a_lone_wrong_pair_among_clear_groups_is_flagged(n_groups, size, seed):
    views, _, _ = grouped(seed, (size,) * n_groups, width=12, rate=0, distance=4)
    views[1][0] = views[1][-1] + 0.5
    assert fitted(views, n_groups).suspects(views)["row"].tolist() == [0]


def test_blank_rows_are_flagged_and_left_out_of_the_rate():
    views, _, _ = grouped(0, rate=0)
    blanked = [view.copy() for view in views]
    blanked[0][:20] = blanked[1][10:30] = 0
    for model in (fitted(views), fitted(blanked)):
        suspects = model.suspects(blanked).set_index("row")
        assert suspects.index[:30].tolist() == list(range(30))
        assert len(suspects) <= 32
        assert suspects["reason"][25].startswith("view 1 is blank")
        assert suspects["partner"].iloc[:30].isna().all()
        assert model.mismatch_rate_ < 0.02


@pytest.mark.parametrize("sparse_view", [0, 1])
@pytest.mark.parametrize(("n_counts", "is_failure"), [(3, False), (40, True)])
def test_a_row_of_zeros_is_no_failure_where_rows_have_few_counts(sparse_view, n_counts, is_failure):
    views, labels, _ = grouped(0, rate=0)
    words = 60 * labels[:, None] + np.random.default_rng(0).integers(60, size=(len(labels), n_counts))
    counts = np.array([np.bincount(row, minlength=360) for row in words], float)
    counts[::4] = 0
    views[sparse_view] = counts
    model = fitted(views)
    is_flagged = np.isin(np.arange(len(labels)), model.suspects(views)["row"])
    assert (is_flagged[::4] == is_failure).all()
    assert (np.isnan(model.pair_trust_[::4]) != is_failure).all()


def as_pca_scores(view):
    left, spread, _ = np.linalg.svd(view - view.mean(0), full_matrices=False)
    return left * spread


def jitter(view):
    return 0.03 * np.random.default_rng(0).normal(size=view.shape)


ROWS = np.arange(240)
CHANGES = {
    "reordered": (np.random.default_rng(0).permutation(ROWS), lambda view: view),
    "rotated": (ROWS, lambda view: view @ ortho_group.rvs(view.shape[1], random_state=0)),
    "as PCA scores": (ROWS, as_pca_scores),
    "twice": (np.tile(ROWS, 2), lambda view: view),
    "one row 200 times": (np.r_[ROWS, [0] * 200], lambda view: view),
    "nearly the same three times": (np.tile(ROWS, 3), lambda view: view + jitter(view)),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("change", CHANGES)
def test_another_form_of_the_same_data_gets_the_same_verdict(change, seed):
    (views, labels, wrong), (rows, changed) = grouped(seed), CHANGES[change]
    model = fitted([changed(view[rows]) for view in views])
    assert adjusted_rand_score(labels[rows], model.labels_) > 0.95
    assert ((model.pair_trust_ < 0.5) == wrong[rows]).mean() > 0.96


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("sizes", "rate"), [((90, 5, 5), 0), ((200, 40, 15, 8, 5), 0), ((200, 30, 20), 0.05)])
def test_uneven_groups_are_found(sizes, rate, seed):
    views, labels, wrong = grouped(seed, sizes, width=16, rate=rate, distance=2)
    model = fitted(views, len(sizes), CorreGenPlus)
    assert adjusted_rand_score(labels, model.labels_) > 0.95
    assert not set(model.suspects(views)["row"]) - set(np.flatnonzero(wrong))


@pytest.mark.parametrize("seed", range(2))
def test_word_counts_of_few_and_repeated_stories_fill_every_cluster(seed):
    random, labels = np.random.default_rng(seed), np.repeat(range(5), [35, 25, 12, 10, 8])
    story = np.where(np.arange(90) % 8 < 3, np.arange(90) // 8 * 8, np.arange(90))
    views = []
    for _ in range(3):
        topics, stories = random.dirichlet([0.05] * 1500, 5), random.dirichlet([0.005] * 1500, 90)
        views.append(random.poisson(40 * (topics[labels] + stories[story]) + 12 / np.arange(4, 1504)))
    found = fitted(views, 5, CorreGenPlus).labels_
    assert len(set(found)) == 5
    assert adjusted_rand_score(labels, found) > 0.7

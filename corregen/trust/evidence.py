"""Evidence on whether a pair's two views belong together, computed against a reference set of fitted pairs.

No pair vouches for itself: it is scored without the reference pairs that are its near duplicates.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from corregen.arrays import blocks
from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.devices import largest, products
from corregen.numeric.scaling import directions, unit
from corregen.numeric.whitening import Whitening
from corregen.trust.contrastive import ContrastiveScore
from corregen.trust.initial_fit import InitialFit, rough_cluster_count, whitened
from corregen.trust.mixture import MixtureParameters, held_out_cosines

MAX_REFERENCE_PAIRS = 5000

# The columns of `Reference.evidence`. The first three are learnt from the reference: do the two views fall in one
# cluster, are the anchor's neighbours paired with rows like this one, and do the views agree under CCA?
LEARNT = [0, 1, 2]
HELD_OUT = [1, 2]
# The rest exist only in a joint embedding space.
CONTRASTIVE = [3, 4]
DETAIL = 5
SHORTFALL = 6

_BLOCK_SIZE = 500
_N_FOLDS = 5
_EM_STEPS_PER_FOLD = 2
_MIN_RATIO = 1e-3
_EPSILON = 1e-6

# Cosines of whitened vectors.
_IDENTICAL_COSINE = 0.9995
_NEAR_DUPLICATE_COSINE = 0.97
_MAX_NEAR_DUPLICATES = 8

_N_NEIGHBOURS = 10
_KERNEL_SHARPNESS = 4.0
# In bandwidths: a neighbour that is nearer than the k-th by more than this gains no more weight.
_KERNEL_CAP = 0.3
_MIN_BANDWIDTH = 0.01
_MIN_EXPONENT = -20
_N_TOPIC_PAIRS = 20

_CCA_RIDGE = 0.5
_CCA_DIRECTIONS = 64
_CORRELATION_POWER = 1.5

_MAX_SHUFFLES = 6
_ENOUGH_SHUFFLED_PAIRS = 15_000
_NEAR_MISSES_PER_PAIR = 4
# A near miss comes from this share of the fold that is nearest.
_NEAR_MISS_SHARE = 0.02


class Profiles(NamedTuple):
    """Some rows described against the reference set, view by view, so that any two can be scored as a pair."""

    clusters: np.ndarray
    """[2, N, K]: each view's posterior, divided by the root of the prior."""
    neighbours: list[np.ndarray]
    """For each view, [N, M]: kernel weights on the reference pairs."""
    canonical: np.ndarray
    """[2, N, directions]: unit vectors of the CCA projections."""
    directions: np.ndarray | None
    """[2, N, width]: unit vectors in the joint embedding space, if there is one."""
    negatives_logsumexp: np.ndarray | None
    """[2, N], in a joint embedding space."""


class Trials(NamedTuple):
    """Pairs made of one reference row's anchor and a reference row's other view."""

    rows: np.ndarray
    """[N, 2]: the row of the anchor, and the row of the other view."""
    evidence: np.ndarray

    def select(self, index: np.ndarray | slice) -> "Trials":
        return Trials(self.rows[index], self.evidence[index])


class Reference(NamedTuple):
    """Up to 5,000 fitted pairs of the anchor and one other view, and what was learnt from them without each fold."""

    whitenings: list[Whitening]
    points: list[np.ndarray]
    weights: np.ndarray
    """The mixture's trust in each pair."""
    odds: MixtureParameters
    centres: list[np.ndarray]
    """For each view, [folds, K, width]."""
    projections: list[np.ndarray]
    """For each view, [folds, width, directions]."""
    folds: np.ndarray
    contest: ContrastiveScore | None
    """None unless the views lie in a joint embedding space."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], seed: int) -> "Reference":
        """Fit to two views of distinct rows in random order. The number of clusters that the user set is not used."""
        initial = InitialFit.of(views, rough_cluster_count(len(views[0])), seed)
        # Near duplicates would form clusters, so the mixture is fitted to one of each.
        distinct, inverse = np.unique(_find_repeats(initial.points)[0], return_inverse=True)
        if len(distinct) < _N_FOLDS:
            distinct = inverse = np.arange(len(inverse))
        whitenings, fit = initial.only(distinct).mixture_of_any_size(seed)
        weights = fit.beliefs.trust[1, inverse] + np.float32(_EPSILON)
        labels = fit.beliefs.shared.argmax(2)[:, inverse]

        points = whitened(whitenings, views)
        first_duplicates, repeats = _find_repeats(points)
        folds = first_duplicates % _N_FOLDS  # so that near duplicates share a fold
        centres = []
        projections = []
        for fold in range(_N_FOLDS):
            is_training = folds != fold
            training_points = [view[is_training] for view in points]
            centres.append(_refitted_centres(training_points, labels[:, is_training], fit.odds))
            projections.append(_cca_projections(training_points, weights[is_training]))
        return cls(
            whitenings=whitenings,
            points=[view.astype(np.float16) for view in points],
            weights=weights,
            odds=fit.odds,
            centres=[np.stack(by_fold) for by_fold in zip(*centres, strict=True)],
            projections=[np.stack(by_fold) for by_fold in zip(*projections, strict=True)],
            folds=folds,
            contest=ContrastiveScore.of(views[0], views[1], repeats),
        )

    def evidence(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[N, columns]: the evidence for each pair of the two views."""
        reference = self._in_float32()
        points = whitened(self.whitenings, views)
        parts = []
        for rows in blocks(len(views[0]), _BLOCK_SIZE):
            profiles = reference._profiles([view[rows] for view in views], [view[rows] for view in points])
            parts.append(reference._evidence(profiles, slice(None)))
        return np.vstack(parts)

    def trials(self) -> tuple[Trials, Trials, Trials]:
        """The reference pairs as given, in their order; shuffled pairs; and, in a joint embedding space, near misses.

        Rows are re-paired within their fold, so that they are scored exactly as a wrong pair in the data would be.
        """
        reference = self._in_float32()
        parts: dict[str, list[Trials]] = {"given": [], "shuffled": [], "near miss": []}
        for fold in np.unique(self.folds):
            rows = np.flatnonzero(self.folds == fold)
            points = [view[rows] for view in reference.points]
            profiles = reference._profiles(reference.contest.rivals[:, rows] if reference.contest else points, points)
            # Swapping between rows that are identical in either view would make a right pair.
            shares_a_view = np.maximum(points[0] @ points[0].T, points[1] @ points[1].T) > _IDENTICAL_COSINE
            for kind, others in _pairings(shares_a_view, profiles, len(self.folds)):
                trials = Trials(np.c_[rows, rows[others]], reference._evidence(profiles, others))
                if kind != "given":
                    trials = trials.select(~shares_a_view[np.arange(len(rows)), others])
                parts[kind].append(trials)
        given = _concatenated(parts["given"])
        empty = given.select(slice(0))
        return (
            given.select(given.rows[:, 0].argsort()),
            _concatenated([empty, *parts["shuffled"]]),
            _concatenated([empty, *parts["near miss"]]),
        )

    def _in_float32(self) -> "Reference":
        """The reference is stored in half precision."""
        contrastive = self.contest
        if contrastive is not None:
            contrastive = contrastive._replace(rivals=contrastive.rivals.astype(np.float32))
        return self._replace(points=[directions(view) for view in self.points], contest=contrastive)

    def _profiles(self, views: Sequence[np.ndarray] | np.ndarray, points: Sequence[np.ndarray]) -> Profiles:
        """`points` are the `views` whitened."""
        cosines = [products(rows, reference) for rows, reference in zip(points, self.points, strict=True)]
        is_duplicate = _near_duplicates(cosines)
        folds = self.folds[is_duplicate.argmax(1)]  # any fold will do for a new pair
        to_centres = np.stack([_by_fold(points[view], self.centres[view].mT, folds) for view in (0, 1)])
        clusters = self.odds.posteriors(to_centres) / np.sqrt(self.odds.weights, dtype=np.float32)
        canonical = np.stack([unit(_by_fold(points[view], self.projections[view], folds)) for view in (0, 1)])
        joint = None
        negatives = None
        if self.contest is not None:
            joint = np.stack([directions(view) for view in views])
            is_same = [matrix > _IDENTICAL_COSINE for matrix in cosines]
            of_anchors = self.contest.negatives_logsumexp(joint[0], 0, is_same[0], is_same[1] | is_duplicate)
            of_others = self.contest.negatives_logsumexp(joint[1], 1, is_same[1], is_same[0] | is_duplicate)
            negatives = np.stack([of_anchors, of_others])
        neighbours = [_kernel_weights(matrix, is_duplicate, self.weights) for matrix in cosines]
        return Profiles(clusters, neighbours, canonical, joint, negatives)

    def _evidence(self, profiles: Profiles, others: np.ndarray | slice) -> np.ndarray:
        """[N, columns]: the evidence for anchor i paired with the other view of row `others[i]`."""
        cluster_ratio = np.einsum("ij,ij->i", profiles.clusters[0], profiles.clusters[1][others])
        near_both = profiles.neighbours[0] * profiles.neighbours[1][others]
        correlation = np.einsum("ij,ij->i", profiles.canonical[0], profiles.canonical[1][others])
        columns = [np.log(cluster_ratio + _MIN_RATIO), np.log(near_both.sum(1) + _MIN_RATIO), correlation]
        if self.contest is not None:
            assert profiles.directions is not None and profiles.negatives_logsumexp is not None
            views = [profiles.directions[0], profiles.directions[1][others]]
            cosines = np.einsum("ij,ij->i", *views)
            negatives = np.stack([profiles.negatives_logsumexp[0], profiles.negatives_logsumexp[1][others]])
            topic_pairs = largest(near_both, _capped_count(_N_TOPIC_PAIRS, len(self.folds)))
            columns.extend(self.contest.log_odds(cosines, negatives))
            columns.append(self.contest.detail_cosines(views, topic_pairs))
            columns.append(self.contest.shortfalls(cosines))
        return np.column_stack(columns).astype(np.float64)


def _concatenated(parts: Sequence[Trials]) -> Trials:
    return Trials(np.concatenate([part.rows for part in parts]), np.concatenate([part.evidence for part in parts]))


def _pairings(shares_a_view: np.ndarray, profiles: Profiles, n_references: int) -> Iterator[tuple[str, np.ndarray]]:
    """Ways to pair a fold's rows: the kind of trial, and for each anchor the row whose other view it gets."""
    n_rows = len(shares_a_view)
    rows = np.arange(n_rows)
    yield "given", rows
    n_shuffles = min(_MAX_SHUFFLES, _ENOUGH_SHUFFLED_PAIRS // n_references, n_rows - 1)
    for shift in range(1, n_shuffles + 1):
        yield "shuffled", np.roll(rows, shift)
    if profiles.directions is not None:
        nearest_first = np.where(shares_a_view, np.inf, -profiles.directions[1] @ profiles.directions[1].T).argsort(1)
        last_rank = max(_NEAR_MISS_SHARE * n_rows, _NEAR_MISSES_PER_PAIR - 1)
        ranks = np.linspace(0, last_rank, _NEAR_MISSES_PER_PAIR).astype(int)
        for others in nearest_first.T[ranks[ranks < n_rows]]:
            yield "near miss", others


def _capped_count(n_neighbours: int, n_references: int) -> int:
    """At most about a quarter of a small reference set."""
    return min(n_neighbours, n_references // 4 + 1)


def _find_repeats(views: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """[N]: each pair's first near duplicate; and [2, N]: how many pairs have the same vector in each view."""
    first_duplicates = []
    repeats = []
    for rows in blocks(len(views[0]), _BLOCK_SIZE):
        cosines = [products(view[rows], view) for view in views]
        first_duplicates.append(_near_duplicates(cosines).argmax(1))
        repeats.append([np.count_nonzero(matrix > _IDENTICAL_COSINE, axis=1).clip(min=1) for matrix in cosines])
    return np.concatenate(first_duplicates), np.hstack(repeats)


def _near_duplicates(cosines: Sequence[np.ndarray]) -> np.ndarray:
    """[N, M]: a mask of the reference pairs that nearly equal the row in both views."""
    is_duplicate = np.zeros(cosines[0].shape, bool)
    # Most rows have none, which the maxima show quickly.
    rows = np.flatnonzero(np.minimum(cosines[0].max(1), cosines[1].max(1)) > _NEAR_DUPLICATE_COSINE)
    similarity = np.minimum(cosines[0][rows], cosines[1][rows])
    is_near = similarity > _NEAR_DUPLICATE_COSINE
    # A tight cluster is not a set of duplicates, so only the nearest few count.
    is_crowded = np.count_nonzero(is_near, axis=1) > _MAX_NEAR_DUPLICATES
    if is_crowded.any():
        crowded = similarity[is_crowded]
        is_near[is_crowded] = crowded >= _kth_largest(crowded, _MAX_NEAR_DUPLICATES)
    is_duplicate[rows] = is_near
    return is_duplicate


def _kth_largest(values: np.ndarray, k: int) -> np.ndarray:
    """[N, 1]: the k-th largest value of each row."""
    place = max(values.shape[1] - k, 0)
    return np.partition(values, place, axis=1)[:, [place]]


def _kernel_weights(cosines: np.ndarray, is_duplicate: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weights scaled so that the two views' dot product estimates p(anchor, other) / (p(anchor) p(other)).

    This overwrites `cosines`.
    """
    mean = cosines.mean(1, keepdims=True)
    np.copyto(cosines, -1, where=is_duplicate)
    kth_cosine = _kth_largest(cosines, _capped_count(_N_NEIGHBOURS, cosines.shape[1]))
    bandwidth = np.maximum(kth_cosine - mean, _MIN_BANDWIDTH)
    cosines -= kth_cosine
    cosines *= _KERNEL_SHARPNESS / bandwidth
    cosines.clip(_MIN_EXPONENT, _KERNEL_SHARPNESS * _KERNEL_CAP, out=cosines)
    kernel = np.exp(cosines, out=cosines)
    kernel /= (kernel @ weights)[:, None]
    kernel *= np.sqrt(weights * weights.sum())
    return kernel


def _refitted_centres(views: Sequence[np.ndarray], labels: np.ndarray, mixture: MixtureParameters) -> list[np.ndarray]:
    """The labels were fitted with the held-out fold too. A few steps of EM without it remove most of that leak."""
    n_clusters = len(mixture.weights)
    for _ in range(_EM_STEPS_PER_FOLD):
        cosines = [held_out_cosines(view, labels[index], n_clusters)[1] for index, view in enumerate(views)]
        labels = mixture.beliefs(np.stack(cosines)).shared.argmax(2)
    return [unit(cluster_sums(view, labels[index], n_clusters)) for index, view in enumerate(views)]


def _cca_projections(views: Sequence[np.ndarray], weights: np.ndarray) -> list[np.ndarray]:
    """Ridge canonical correlation analysis. Each direction is scaled by how well the views correlate along it."""
    whiteners = []
    for view in views:
        covariance = ((view.T * weights) @ view).astype(np.float64)
        ridge = _CCA_RIDGE * covariance.diagonal().mean() + _EPSILON
        whiteners.append(linalg.inv(linalg.cholesky(covariance + ridge * np.eye(len(covariance)))))
    cross_covariance = (views[0].T * weights) @ views[1]
    left, correlations, right = linalg.svd(whiteners[0].T @ cross_covariance @ whiteners[1], full_matrices=False)
    gains = correlations**_CORRELATION_POWER
    return [
        (whitener @ (axes * gains)[:, :_CCA_DIRECTIONS]).astype(np.float32)
        for whitener, axes in zip(whiteners, (left, right.T), strict=True)
    ]


def _by_fold(points: np.ndarray, matrices: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row times its fold's matrix."""
    projected = np.empty((len(points), matrices.shape[2]), np.float32)
    for fold, matrix in enumerate(matrices):
        projected[folds == fold] = points[folds == fold] @ matrix
    return projected

"""What a reference set of pairs says about whether two sides belong together.

No pair vouches for itself: it is judged without the reference pairs that are copies of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.devices import largest, products
from corregen.numeric.scaling import directions, unit
from corregen.trust.contest import NegClipScore
from corregen.trust.mixture import Fit, MixtureParameters, held_out_cosines

MOST_REFERENCES, CHUNK = 5000, 500
# The columns of `Reference.evidence`.
LEARNT, HELD_OUT, CONTEST = [0, 1, 2], [1, 2], 3
# Cosines of whitened sides.
SAME, _NEAR_COPY = 0.9995, 0.97
_MOST_NEAR_COPIES = 8
_FOLDS = 5
_NEIGHBOURS, _SHARPNESS, _NEAREST_CAP = 10, 4.0, 0.3
_RIDGE, _CANONICAL_DIRECTIONS, _CORRELATION_POWER = 0.5, 64, 1.5
_REFITS = 2
_LEAST_RATIO, _TINY = 1e-3, 1e-6


class Profiles(NamedTuple):
    """Some rows as the reference set sees them. Any row's anchor can be scored with any row's partner."""

    clusters: np.ndarray
    """[2, N, K]: each side's posterior, over the root of the prior."""
    neighbours: list[np.ndarray]
    """Twice [N, M]: each side's weights on the reference pairs."""
    canonical: np.ndarray
    """[2, N, directions]"""
    directions: np.ndarray | None
    """[2, N, width]: unit vectors in the shared space, if there is one."""
    competition: np.ndarray | None


class Reference(NamedTuple):
    """Up to 5,000 fitted pairs of the anchor and one other view, and what was learnt from them without each fold."""

    points: list[np.ndarray]
    weights: np.ndarray
    odds: MixtureParameters
    centres: list[np.ndarray]
    """For each side, [folds, K, width]."""
    projections: list[np.ndarray]
    """For each side, [folds, width, directions]."""
    folds: np.ndarray
    contest: NegClipScore | None

    @classmethod
    def of(
        cls, views: Sequence[np.ndarray], sides: Sequence[np.ndarray], fit: Fit, view: int, rows: np.ndarray
    ) -> "Reference":
        """From the two sides, as given and whitened, of some `rows` of the fit: distinct, and in random order."""
        weights = fit.beliefs.trust[view, rows] + np.float32(_TINY)
        labels = fit.beliefs.shared[[0, view]].argmax(2)[:, rows]
        odds = MixtureParameters(fit.odds.weights, fit.odds.concentrations[[0, view]], fit.odds.priors[[view - 1]])
        firsts, repeats = [], []
        for start in range(0, len(rows), CHUNK):
            cosines = [products(side[start : start + CHUNK], side) for side in sides]
            firsts.append(_copies(cosines).argmax(1))
            repeats.append([np.count_nonzero(side > SAME, axis=1).clip(min=1) for side in cosines])
        folds = np.concatenate(firsts) % _FOLDS  # so that near copies share one
        others = [folds != fold for fold in range(_FOLDS)]
        centres = [_centres([side[kept] for side in sides], labels[:, kept], odds) for kept in others]
        projections = [_canonical([side[kept] for side in sides], weights[kept]) for kept in others]
        return cls(
            [side.astype(np.float16) for side in sides],
            weights,
            odds,
            [np.stack(side) for side in zip(*centres, strict=True)],
            [np.stack(side) for side in zip(*projections, strict=True)],
            folds,
            NegClipScore.of(views[0], views[1], np.hstack(repeats)),
        )

    def profiles(self, views: Sequence[np.ndarray], points: Sequence[np.ndarray]) -> Profiles:
        """From the two sides as given, and whitened."""
        cosines = [
            products(side, known.astype(np.float32, copy=False))
            for side, known in zip(points, self.points, strict=True)
        ]
        copies = _copies(cosines)
        folds = self.folds[copies.argmax(1)]  # any fold will do for a new pair
        to_centres = np.stack([_by_fold(points[side], self.centres[side].mT, folds) for side in (0, 1)])
        clusters = self.odds.posteriors(to_centres) / np.sqrt(self.odds.weights, dtype=np.float32)
        canonical = np.stack([unit(_by_fold(points[side], self.projections[side], folds)) for side in (0, 1)])
        shared, competition = None, None
        if self.contest is not None:
            shared, same = np.stack([directions(view) for view in views]), [side > SAME for side in cosines]
            competition = np.stack(
                [self.contest.competition(shared[side], side, same[side], same[1 - side] | copies) for side in (0, 1)]
            )
        neighbours = [_neighbours(side, copies, self.weights) for side in cosines]
        return Profiles(clusters, neighbours, canonical, shared, competition)

    def evidence(self, profiles: Profiles, partners: np.ndarray | slice) -> np.ndarray:
        """[N, kinds], for each row's anchor with the other side of its row in `partners`. Higher speaks for the pair.

        The kinds are: do the sides fall in one cluster; have the anchor's neighbours partners like this one; do the
        sides agree along the directions in which the views correlate; and, in a shared space, the contest.
        """

        def product(parts: np.ndarray | list[np.ndarray]) -> np.ndarray:
            return np.einsum("ij,ij->i", parts[0], parts[1][partners])

        kinds = [
            np.log(product(profiles.clusters) + _LEAST_RATIO),
            np.log(product(profiles.neighbours) + _LEAST_RATIO),
            product(profiles.canonical),
        ]
        if self.contest is not None and profiles.directions is not None and profiles.competition is not None:
            competition = np.stack([profiles.competition[0], profiles.competition[1][partners]])
            kinds.append(self.contest.scores(product(profiles.directions), competition))
        return np.column_stack(kinds).astype(np.float64)


def _copies(cosines: Sequence[np.ndarray]) -> np.ndarray:
    """[N, M]: the reference pairs that are nearly the row on both sides. Only a few, as a tight cluster is no copy."""
    closeness = np.minimum(*cosines)
    copies = closeness > _NEAR_COPY
    some = np.flatnonzero(copies.any(1))
    crowded = some[copies[some].sum(1) > _MOST_NEAR_COPIES]
    if len(crowded):
        copies[crowded] = closeness[crowded] >= _largest(closeness[crowded], _MOST_NEAR_COPIES)
    return copies


def _largest(values: np.ndarray, rank: int) -> np.ndarray:
    """[N, 1]: the value of that rank in each row."""
    return np.take_along_axis(values, largest(values, min(rank, values.shape[1])), 1).min(1, keepdims=True)


def _neighbours(cosines: np.ndarray, copies: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Kernel weights, scaled so that two sides' product estimates p(anchor, partner) / (p(anchor) p(partner)).

    They take the place of the `cosines`.
    """
    mean = cosines.mean(1, keepdims=True)
    np.copyto(cosines, -1, where=copies)
    near = _largest(cosines, min(_NEIGHBOURS, cosines.shape[1] // 4 + 1))
    cosines -= near
    cosines *= _SHARPNESS / np.maximum(near - mean, 0.01)
    kernel = np.exp(cosines.clip(-20, _SHARPNESS * _NEAREST_CAP, out=cosines), out=cosines)
    kernel /= (kernel @ weights)[:, None]
    kernel *= np.sqrt(weights * weights.sum())
    return kernel


def _centres(sides: Sequence[np.ndarray], labels: np.ndarray, odds: MixtureParameters) -> list[np.ndarray]:
    """The labels were found with the fold's help. A few steps of EM without it wash most of that out."""
    n_clusters = len(odds.weights)
    for _ in range(_REFITS):
        cosines = [held_out_cosines(side, own, n_clusters)[1] for side, own in zip(sides, labels, strict=True)]
        labels = odds.beliefs(np.stack(cosines)).shared.argmax(2)
    return [unit(cluster_sums(side, own, n_clusters)) for side, own in zip(sides, labels, strict=True)]


def _canonical(sides: Sequence[np.ndarray], weights: np.ndarray) -> list[np.ndarray]:
    """Ridge canonical correlation analysis. Each direction is scaled by how well the sides correlate along it."""
    whiteners = []
    for side in sides:
        covariance = ((side.T * weights) @ side).astype(np.float64)
        ridge = _RIDGE * covariance.diagonal().mean() + _TINY
        whiteners.append(linalg.inv(linalg.cholesky(covariance + ridge * np.eye(len(covariance)))))
    left, correlations, right = linalg.svd(
        whiteners[0].T @ ((sides[0].T * weights) @ sides[1]) @ whiteners[1], full_matrices=False
    )
    gains = correlations**_CORRELATION_POWER
    pairs = zip(whiteners, (left, right.T), strict=True)
    return [(whitener @ (axes * gains)[:, :_CANONICAL_DIRECTIONS]).astype(np.float32) for whitener, axes in pairs]


def _by_fold(points: np.ndarray, matrices: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row times its fold's matrix."""
    found = np.empty((len(points), matrices.shape[2]), np.float32)
    for fold, matrix in enumerate(matrices):
        found[folds == fold] = points[folds == fold] @ matrix
    return found

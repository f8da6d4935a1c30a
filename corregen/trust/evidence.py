"""What a reference set of pairs says about whether two sides belong together.

No pair vouches for itself: it is judged without the reference pairs that are copies of it.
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
from corregen.trust.contest import Contest
from corregen.trust.initial_fit import InitialFit, rough_count, whitened
from corregen.trust.mixture import MixtureParameters, held_out_cosines

MOST_REFERENCES, _CHUNK = 5000, 500
# The columns of `Reference.evidence`. All but the first three need a shared space.
LEARNT, HELD_OUT, CONTEST, DETAIL, SHORTFALL = [0, 1, 2], [1, 2], [3, 4], 5, 6
# Cosines of whitened sides.
_SAME, _NEAR_COPY = 0.9995, 0.97
_MOST_NEAR_COPIES = 8
_FOLDS, _REFITS = 5, 2
_NEIGHBOURS, _SHARPNESS, _NEAREST_CAP = 10, 4.0, 0.3
_TOPIC_PAIRS = 20
_RIDGE, _CANONICAL_DIRECTIONS, _CORRELATION_POWER = 0.5, 64, 1.5
_SHUFFLES, _ENOUGH_DECOYS, _NEAR_MISSES, _NEAR_SHARE = 6, 15_000, 4, 0.02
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


class Trials(NamedTuple):
    """Pairs of one reference pair's anchor and another's partner, or its own."""

    rows: np.ndarray
    """[N, 2]: those two."""
    evidence: np.ndarray


class Reference(NamedTuple):
    """Up to 5,000 fitted pairs of the anchor and one other view, and what was learnt from them without each fold."""

    whitenings: list[Whitening]
    points: list[np.ndarray]
    weights: np.ndarray
    odds: MixtureParameters
    centres: list[np.ndarray]
    """For each side, [folds, K, width]."""
    projections: list[np.ndarray]
    """For each side, [folds, width, directions]."""
    folds: np.ndarray
    contest: Contest | None

    @classmethod
    def of(cls, views: Sequence[np.ndarray], seed: int) -> "Reference":
        """From the two sides of distinct rows in random order. The number of clusters that was asked for has no say."""
        initial = InitialFit.of(views, rough_count(len(views[0])), seed)
        distinct, places = np.unique(_recurrences(initial.points)[0], return_inverse=True)
        if len(distinct) < _FOLDS:
            distinct = places = np.arange(len(places))
        whitenings, fit = initial.only(distinct).mixture_of_any_size(seed)  # near copies would make clusters
        weights, labels = fit.beliefs.trust[1, places] + np.float32(_TINY), fit.beliefs.shared.argmax(2)[:, places]
        firsts, repeats = _recurrences(sides := whitened(whitenings, views))
        folds = firsts % _FOLDS  # so that near copies share one
        others = [folds != fold for fold in range(_FOLDS)]
        centres = [_centres([side[kept] for side in sides], labels[:, kept], fit.odds) for kept in others]
        projections = [_canonical([side[kept] for side in sides], weights[kept]) for kept in others]
        return cls(
            whitenings,
            [side.astype(np.float16) for side in sides],
            weights,
            fit.odds,
            [np.stack(side) for side in zip(*centres, strict=True)],
            [np.stack(side) for side in zip(*projections, strict=True)],
            folds,
            Contest.of(views[0], views[1], repeats),
        )

    def evidence(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[N, kinds], from the two sides."""
        ready, points, found = self._ready(), whitened(self.whitenings, views), []
        for rows in blocks(len(views[0]), _CHUNK):
            profiles = ready._profiles([view[rows] for view in views], [side[rows] for side in points])
            found.append(ready._evidence(profiles, slice(None)))
        return np.vstack(found)

    def trials(self) -> tuple[Trials, Trials, Trials]:
        """Its own pairs in their order; decoys that are unrelated; and, in a shared space, near misses.

        A decoy takes its partner from its own fold, so that it is judged exactly as a wrong pair in the data would be.
        """
        ready, found = self._ready(), list[list[Trials]]([[], [], []])
        for fold in np.unique(self.folds):
            rows = np.flatnonzero(self.folds == fold)
            points = [side[rows] for side in ready.points]
            profiles = ready._profiles(ready.contest.rivals[:, rows] if ready.contest else points, points)
            # A partner from a row with the same anchor, or one that equals the row's own, would make a right pair.
            same = np.maximum(*(side @ side.T for side in points)) > _SAME
            for kind, partners in _partners(same, profiles, len(self.folds)):
                kept = ~same[np.arange(len(rows)), partners] | (kind == 0)
                found[kind].append(Trials(np.c_[rows, rows[partners]][kept], ready._evidence(profiles, partners)[kept]))
        none = Trials(*(part[:0] for part in found[0][0]))
        given, unrelated, near = (Trials(*map(np.concatenate, zip(none, *kind, strict=True))) for kind in found)
        return Trials(*(part[given.rows[:, 0].argsort()] for part in given)), unrelated, near

    def _ready(self) -> "Reference":
        """It is stored in half precision."""
        contest = self.contest and self.contest._replace(rivals=self.contest.rivals.astype(np.float32))
        return self._replace(points=[directions(side) for side in self.points], contest=contest)

    def _profiles(self, views: Sequence[np.ndarray] | np.ndarray, points: Sequence[np.ndarray]) -> Profiles:
        cosines = [products(side, known) for side, known in zip(points, self.points, strict=True)]
        copies = _copies(cosines)
        folds = self.folds[copies.argmax(1)]  # any fold will do for a new pair
        to_centres = np.stack([_by_fold(points[side], self.centres[side].mT, folds) for side in (0, 1)])
        clusters = self.odds.posteriors(to_centres) / np.sqrt(self.odds.weights, dtype=np.float32)
        canonical = np.stack([unit(_by_fold(points[side], self.projections[side], folds)) for side in (0, 1)])
        shared, competition = None, None
        if self.contest is not None:
            shared, same = np.stack([directions(view) for view in views]), [side > _SAME for side in cosines]
            competition = np.stack(
                [self.contest.competition(shared[side], side, same[side], same[1 - side] | copies) for side in (0, 1)]
            )
        neighbours = [_neighbours(side, copies, self.weights) for side in cosines]
        return Profiles(clusters, neighbours, canonical, shared, competition)

    def _evidence(self, profiles: Profiles, partners: np.ndarray | slice) -> np.ndarray:
        """For each row's anchor with the other side of its row in `partners`.

        The kinds are: do the sides fall in one cluster; have the anchor's neighbours partners like this one; do the
        sides agree along the directions in which the views correlate; and, in a shared space, each side's contest,
        their details and their cosine.
        """
        near_both = profiles.neighbours[0] * profiles.neighbours[1][partners]
        ratio, correlation = (
            np.einsum("ij,ij->i", own[0], own[1][partners]) for own in (profiles.clusters, profiles.canonical)
        )
        kinds = [np.log(ratio + _LEAST_RATIO), np.log(near_both.sum(1) + _LEAST_RATIO), correlation]
        if self.contest is not None and profiles.directions is not None and profiles.competition is not None:
            sides = profiles.directions[0], profiles.directions[1][partners]
            cosines, near = np.einsum("ij,ij->i", *sides), largest(near_both, _few(_TOPIC_PAIRS, near_both))
            competition = np.stack([profiles.competition[0], profiles.competition[1][partners]])
            kinds += [*self.contest.log_odds(cosines, competition), self.contest.details(sides, near)]
            kinds.append(self.contest.shortfalls(cosines))
        return np.column_stack(kinds).astype(np.float64)


def _partners(same: np.ndarray, profiles: Profiles, n_references: int) -> Iterator[tuple[int, np.ndarray]]:
    """Ways to pair some rows, each with its place among the trials."""
    own = np.arange(len(same))
    yield 0, own
    yield from (
        (1, np.roll(own, shift)) for shift in range(1, len(own))[: min(_SHUFFLES, _ENOUGH_DECOYS // n_references)]
    )
    if profiles.directions is not None:
        nearest = np.where(same, np.inf, -profiles.directions[1] @ profiles.directions[1].T).argsort(1)
        ranks = np.linspace(0, max(_NEAR_SHARE * len(own), _NEAR_MISSES - 1), _NEAR_MISSES).astype(int)
        yield from ((2, partners) for partners in nearest.T[ranks[ranks < len(own)]])


def _few(count: int, by_reference: np.ndarray) -> int:
    return min(count, by_reference.shape[1] // 4 + 1)


def _recurrences(sides: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each pair its first near copy, and [2, N]: how many pairs hold each of its sides."""
    firsts, repeats = [], []
    for rows in blocks(len(sides[0]), _CHUNK):
        cosines = [products(side[rows], side) for side in sides]
        firsts.append(_copies(cosines).argmax(1))
        repeats.append([np.count_nonzero(side > _SAME, axis=1).clip(min=1) for side in cosines])
    return np.concatenate(firsts), np.hstack(repeats)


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
    near = _largest(cosines, _few(_NEIGHBOURS, cosines))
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

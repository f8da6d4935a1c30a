"""A joint embedding space learnt from noisy pairs, by kernel CCA on the trusted pairs and the re-paired rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from corregen.arrays import blocks
from corregen.numeric.devices import largest
from corregen.numeric.neighbours import first_identical_rows
from corregen.numeric.scaling import directions, unit

# These were chosen on Recipes5k.
_LANDMARKS = 1000
_KERNEL_SHARPNESS = 0.6
_COMPONENTS = 400
_DIMENSIONS = 128
_RIDGE = 1.5  # as a share of the mean variance
_CORRELATION_POWER = 0.6
_ROUNDS = 3
_TEMPERATURE = 0.02
_FROZEN_SPREAD = 0.5  # frozen cosines vary less than learnt ones, and get a lower temperature
_REPAIRED_WEIGHT = 0.7

_MIN_EIGENVALUE = 1e-3
_MAX_TRUST_TO_REPAIR = 0.9
_CANDIDATES = 32
_SINKHORN_STEPS = 10
_BLOCK_SIZE = 1000

_LEARNT_SHARES = (0, 0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 1)
_N_FOLDS = 5
_MAX_FOLD_SIZE = 1000
_MIN_FOLD_SIZE = 2
_MIN_STANDARD_ERRORS = 2


class NoisyPairs(NamedTuple):
    """Rows of the anchor and of one other view, as unit feature vectors in random order."""

    anchors: np.ndarray
    others: np.ndarray
    trust: np.ndarray
    frozen: np.ndarray | None
    """[2, N, width]: the same rows as unit vectors in the form in which they were given. None if the widths differ."""
    is_joint: bool
    """Whether the frozen vectors are known to lie in a joint space, so that the trust rests on their cosine."""


class KernelMap(NamedTuple):
    """A linear map of a row's Gaussian kernel values at some landmarks (the Nyström approximation)."""

    landmarks: np.ndarray
    mean: np.ndarray
    projection: np.ndarray

    @classmethod
    def whitening(cls, points: np.ndarray) -> "KernelMap":
        """The map to the points' leading kernel principal components, whitened with a ridge."""
        landmarks = points[:_LANDMARKS]
        eigenvalues, eigenvectors = np.linalg.eigh(_kernel(landmarks, landmarks))
        is_kept = eigenvalues > _MIN_EIGENVALUE
        to_features = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
        kernel = _kernel(points, landmarks)
        mean = kernel.mean(0)
        features = (kernel - mean) @ to_features
        variances, axes = np.linalg.eigh(features.T @ features / len(features))
        whitener = axes / np.sqrt(variances.clip(0) + _RIDGE * variances.mean() + 1e-12)
        return cls(landmarks, mean, to_features @ whitener[:, -_COMPONENTS:])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (_kernel(points, self.landmarks) - self.mean) @ self.projection


class JointSpace(NamedTuple):
    """A map for each view, and how its result is mixed with the frozen embeddings."""

    maps: list[KernelMap]
    is_frozen: np.ndarray
    """For each view, whether its frozen embeddings help to match it with the anchor."""
    learnt_share: np.ndarray
    """A cosine in this space is this share of the learnt cosine, and the rest of the frozen one."""

    @classmethod
    def of(cls, pairs_by_view: Sequence[NoisyPairs]) -> "JointSpace":
        """Fit to the pairs of the anchor with each other view. The anchor must have the same features in all."""
        whitenings = [KernelMap.whitening(pairs_by_view[0].anchors)]
        covariances = []
        shares = []
        for pairs in pairs_by_view:
            whitenings.append(KernelMap.whitening(pairs.others))
            whitened = pairs._replace(anchors=whitenings[0](pairs.anchors), others=whitenings[-1](pairs.others))
            targets = _repaired_targets(whitened)
            covariances.append(whitened.anchors.T @ targets / len(targets))
            shares.append(_best_learnt_share(whitened, targets))
        maps = [
            whitening._replace(projection=np.matmul(whitening.projection, axes, dtype=np.float32))
            for whitening, axes in zip(whitenings, _canonical_axes(covariances), strict=True)
        ]

        is_frozen = [share < 1 for share in shares]
        share = min(shares)
        if not all(is_frozen):
            share = max(share, _LEARNT_SHARES[1])  # such a view has nothing but the learnt part
        return cls(maps, np.array([any(is_frozen), *is_frozen]), np.array(share))

    def embed(self, features: Sequence[np.ndarray], views: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Unit vectors for each view's rows, from their features and from the rows as given."""
        learnt = [unit(kernel_map(points)) for kernel_map, points in zip(self.maps, features, strict=True)]
        if not self.is_frozen[0]:
            return learnt
        embeddings = []
        for points, view, is_frozen in zip(learnt, views, self.is_frozen, strict=True):
            frozen = directions(view) if is_frozen else np.zeros(views[0].shape, np.float32)
            embeddings.append(unit(_mixed(points, frozen, self.learnt_share.item())))
        return embeddings


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.exp(_KERNEL_SHARPNESS * (points @ landmarks.T - 1))


def _canonical_axes(covariances: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For the anchor and each other view, the axes on which they correlate most, scaled by that correlation."""
    left, correlations, right = np.linalg.svd(np.hstack(covariances), full_matrices=False)
    scales = (correlations[:_DIMENSIONS] / max(correlations[0], 1e-12)) ** _CORRELATION_POWER
    view_ends = np.cumsum([covariance.shape[1] for covariance in covariances])[:-1]
    return [axes[:, :_DIMENSIONS] * scales for axes in (left, *np.split(right.T, view_ends))]


def _learnt_points(pairs: NoisyPairs, covariance: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    anchor_axes, other_axes = _canonical_axes([covariance])
    return [unit(pairs.anchors[rows] @ anchor_axes), unit(pairs.others[rows] @ other_axes)]


def _mixed(learnt: np.ndarray, frozen: np.ndarray, learnt_share: float) -> np.ndarray:
    return np.hstack([learnt_share**0.5 * learnt, (1 - learnt_share) ** 0.5 * frozen])


def _repaired_targets(pairs: NoisyPairs) -> np.ndarray:
    """For each anchor, its given view as far as it is trusted, plus the untrusted rows that now match it best."""
    trusted = pairs.trust[:, None] * pairs.others
    doubtful = np.flatnonzero(pairs.trust < _MAX_TRUST_TO_REPAIR)
    if len(doubtful) < 2:
        return trusted
    share = _best_learnt_share(pairs, trusted)
    targets = trusted
    for _ in range(_ROUNDS):
        points = _learnt_points(pairs, pairs.anchors.T @ targets, doubtful)
        temperature = _TEMPERATURE
        if pairs.frozen is not None:
            points = [_mixed(*parts, share) for parts in zip(points, pairs.frozen[:, doubtful], strict=True)]
            temperature *= share + (1 - share) * _FROZEN_SPREAD
        plan = transport_plan(points[0], points[1], 1 - pairs.trust[doubtful], temperature)
        targets = trusted.copy()
        targets[doubtful] += _REPAIRED_WEIGHT * (plan @ pairs.others[doubtful])
    return targets


def transport_plan(anchors: np.ndarray, others: np.ndarray, mass: np.ndarray, temperature: float) -> sparse.csr_array:
    """Entropic optimal transport between unit vectors, in which row i and column i both have `mass[i]`.

    Each anchor is offered only its nearest rows, so memory is linear. The rows' sums are exact, and the columns' rough.
    """
    n_candidates = min(_CANDIDATES, len(others))
    kernel_blocks = []
    for rows in blocks(len(anchors), _BLOCK_SIZE):
        cosines = anchors[rows] @ others.T
        columns = largest(cosines, n_candidates)
        nearest = np.take_along_axis(cosines, columns, 1).astype(float)
        weights = np.exp((nearest - nearest.max(1, keepdims=True)) / temperature)
        row_starts = np.arange(len(rows) + 1) * n_candidates
        kernel_blocks.append(sparse.csr_array((weights.ravel(), columns.ravel(), row_starts), cosines.shape))
    kernel = sparse.vstack(kernel_blocks, format="csr")
    row_factors = mass / kernel.sum(1)
    for _ in range(_SINKHORN_STEPS):
        column_factors = mass / (kernel.T @ row_factors).clip(1e-30)
        row_factors = mass / (kernel @ column_factors)
    return sparse.diags_array(row_factors) @ kernel @ sparse.diags_array(column_factors)


def _best_learnt_share(pairs: NoisyPairs, targets: np.ndarray) -> float:
    """The share that retrieves held-out pairs best. It is 0 unless the gain over the frozen space is clear."""
    if pairs.frozen is None:
        return 1.0
    # A trust that rests on learnt evidence alone would pick the very pairs that the learnt space retrieves.
    is_scored = pairs.trust >= 0.5 if pairs.is_joint else np.ones(len(pairs.trust), bool)
    covariance = pairs.anchors.T @ targets
    # An image with several captions stays in one fold, or the learnt space would be rewarded for memorising it.
    groups = min((first_identical_rows([view]) for view in pairs.frozen), key=lambda firsts: len(np.unique(firsts)))
    by_fold = []
    for fold in range(_N_FOLDS):
        is_held_out = groups % _N_FOLDS == fold
        rows = np.flatnonzero(is_held_out & is_scored)[:_MAX_FOLD_SIZE]
        if len(rows) < _MIN_FOLD_SIZE:
            continue
        anchors, others = _learnt_points(pairs, covariance - pairs.anchors[is_held_out].T @ targets[is_held_out], rows)
        learnt = anchors @ others.T
        frozen = pairs.frozen[0, rows] @ pairs.frozen[1, rows].T
        by_fold.append([_reciprocal_ranks(share * learnt + (1 - share) * frozen) for share in _LEARNT_SHARES])
    if not by_fold:
        return 0.0
    scores = np.hstack(by_fold)
    best = scores.mean(1).argmax()
    if not _is_clearly_better(scores[best], scores[0]):
        return 0.0
    # Views of one width may share nothing, and their frozen vectors would then only take up room.
    return _LEARNT_SHARES[best] if pairs.is_joint or _is_clearly_better(scores[best], scores[-1]) else 1.0


def _is_clearly_better(scores: np.ndarray, baseline: np.ndarray) -> bool:
    gains = scores - baseline
    return bool(gains.mean() > _MIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))


def _reciprocal_ranks(cosines: np.ndarray) -> np.ndarray:
    """For each pair on the diagonal, 1 / its rank, summed over the two directions."""
    given = cosines.diagonal()
    return 1 / (1 + (cosines > given[:, None]).sum(1)) + 1 / (1 + (cosines > given).sum(0))

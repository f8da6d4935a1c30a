"""BMVC (Zhang et al., TPAMI 2019): one binary code for each sample, clustered by Hamming distance."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from sklearn.metrics.pairwise import euclidean_distances

from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.errors import InputError
from corregen.methods.base import Method
from corregen.nn.progress import Progress
from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.readout import Metric
from corregen.numeric.scaling import ZScore, fit_scaling
from corregen.validation import AboveOne, BelowOne, Count, Positive, Scaling

_ROWS_FOR_START = 1000
_ASSIGNMENTS = 10
_CENTRE_STEPS = 3
_BALANCE = 1e-3
_STEP_DIVISOR = 1e-2
_LEAST_ERROR = 1e-12


def signs(values: np.ndarray, at_zero: float) -> np.ndarray:
    return np.where(values == 0, at_zero, np.sign(values))


def kernel_features(view: np.ndarray, kernel: Arrays) -> np.ndarray:
    """Phi[i, t] = exp(-|x_i - a_t|^2 / (2 sigma^2)) for the landmarks a_t, less its mean over the training rows."""
    squared = euclidean_distances(view.astype(np.float64), kernel["landmarks"], squared=True)
    return np.exp(-squared / (2 * kernel["sigma"] ** 2)) - kernel["mean"]


def fit_kernel(view: np.ndarray, landmark_rows: np.ndarray) -> Arrays:
    """sigma is twice the mean distance to the nearest landmark."""
    landmarks = view[landmark_rows].astype(np.float64)
    distances = euclidean_distances(view.astype(np.float64), landmarks)
    nearest = np.linalg.norm(view - landmarks[distances.argmin(1)], axis=1)
    # With few distinct rows each may be a landmark, and then all distances set the scale.
    sigma = 2 * nearest.mean() or distances.mean()
    return {"landmarks": landmarks, "sigma": np.array(sigma), "mean": np.exp(-(distances**2) / (2 * sigma**2)).mean(0)}


def binary_kmeans(codes: np.ndarray, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres of -1 and 1, nudged towards as many of each, and the nearest of them to each code."""
    for _ in range(_ASSIGNMENTS):
        sums = cluster_sums(codes, labels, n_clusters)
        centres = signs(sums, 1)
        for _ in range(_CENTRE_STEPS):
            centres = signs(centres + (sums - _BALANCE * centres.sum(1, keepdims=True)) / _STEP_DIVISOR, 1)
        labels = (codes @ centres.T).argmax(1)
    return centres, labels


@dataclass(eq=False, repr=False, kw_only=True)
class BMVC(Method):
    """BMVC as released. It has no network, and solves for each unknown in turn.

    It minimises sum_v alpha_v^r E_v + lambda |H - G C|^2 over codes H, maps U_v, centres C, assignments G and view
    weights alpha, where E_v = |H - Phi_v U_v|^2 - gamma |Phi_v U_v|^2 + beta |U_v|^2.

    Parameters
    ----------
    bits : int, default=128
        The length of a code, or the number of landmarks if that is smaller.
    landmarks : int, default=1000
        The random rows that the kernel features measure against, at most half of all. The paper calls them anchors.
    rounds : int, default=7
        How often each unknown is solved for.
    weight_power : float, default=5.0
        r. A larger value gives the views more equal weights.
    ridge : float, default=0.003
        beta.
    variance_weight : float, default=0.01
        gamma.
    cluster_weight : float, default=1e-5
        lambda.
    scaling : str, default="none"
        As for `Neural`.

    The others are those of `Method`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import BMVC
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> BMVC(n_clusters=2, random_state=0).fit(views).labels_.shape
    (40,)
    """

    bits: Count = 128
    landmarks: Count = 1000
    rounds: Count = 7
    weight_power: AboveOne = 5.0
    ridge: Positive = 0.003
    variance_weight: BelowOne = 0.01
    cluster_weight: Positive = 1e-5
    scaling: Scaling = "none"

    _metric: ClassVar[Metric] = "euclidean"

    def _fit_scaling(self, view: np.ndarray) -> ZScore:
        return fit_scaling(view, self.scaling)

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        random = np.random.default_rng(seed)
        n_rows = len(views[0])
        if n_rows < 2:
            raise InputError("BMVC needs at least 2 rows to train on")
        scaled = [self._fit_scaling(view)(view) for view in views]
        landmark_rows = random.permutation(n_rows)[: min(self.landmarks, n_rows // 2)]
        kernels = [fit_kernel(view, landmark_rows) for view in scaled]
        features = [kernel_features(view, kernel) for view, kernel in zip(scaled, kernels, strict=True)]
        sample = features[0][random.permutation(n_rows)[:_ROWS_FOR_START]]
        directions = eigh(np.atleast_2d(np.cov(sample.T)))[1][:, -self.bits :]
        codes = signs(features[0] @ directions, -1)
        # Of two equal centres one would stay empty, so the random starts are distinct codes.
        shuffled = codes[random.permutation(n_rows)]
        starts = np.resize(np.sort(np.unique(shuffled, axis=0, return_index=True)[1]), self.n_clusters)
        state = self._alternate(features, codes, shuffled[starts], progress)
        for view, kernel in enumerate(kernels):
            state |= with_prefix(f"kernel{view}", kernel)
        return state

    def _alternate(
        self, features: list[np.ndarray], codes: np.ndarray, centres: np.ndarray, progress: Progress
    ) -> Arrays:
        ridge = self.ridge * np.eye(features[0].shape[1])
        factors = [cho_factor((1 - self.variance_weight) * phi.T @ phi + ridge) for phi in features]
        labels = (codes @ centres.T).argmax(1)
        alpha = np.full(len(features), 1 / len(features))
        for _ in progress.track(range(self.rounds)):
            maps = np.stack([cho_solve(factor, phi.T @ codes) for factor, phi in zip(factors, features, strict=True)])
            projected = np.stack([phi @ to_code for phi, to_code in zip(features, maps, strict=True)])
            weights = alpha**self.weight_power
            codes = signs(np.tensordot(weights, projected, 1) + self.cluster_weight * centres[labels], -1)
            centres, labels = binary_kmeans(codes, labels, self.n_clusters)
            misfit, spread, size = (np.square(part).sum((1, 2)) for part in (codes - projected, projected, maps))
            errors = misfit - self.variance_weight * spread + self.ridge * size
            alpha = errors.clip(_LEAST_ERROR) ** (1 / (1 - self.weight_power))
            alpha /= alpha.sum()
            progress.log(loss=weights @ errors + self.cluster_weight * np.square(codes - centres[labels]).sum())
        return {"maps": maps, "weights": weights, "centres": centres}

    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        """Each view's estimate of the code, Phi_v U_v."""
        kernels = [without_prefix(f"kernel{view}", state) for view in range(len(scaled))]
        return [
            kernel_features(x, kernel) @ to_code
            for x, kernel, to_code in zip(scaled, kernels, state["maps"], strict=True)
        ]

    def _fuse_views(self, state: Arrays, parts: list[np.ndarray], seed: int | None) -> np.ndarray:
        """A row's own views choose a centre, which then pulls on its code."""
        blend = np.tensordot(state["weights"], np.stack(parts), 1)
        centres = state["centres"]
        return signs(blend + self.cluster_weight * centres[(signs(blend, -1) @ centres.T).argmax(1)], -1)

    def _fit_centres(self, state: Arrays, fused: np.ndarray, seed: int) -> np.ndarray:
        return state["centres"]

"""The fitted model that assigns any pair, fitted or new, to a cluster and scores it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, present_mask, with_prefix, without_prefix
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.whitening import Whitening
from corregen.trust.initial_fit import pair_points, ridge_maps, whitened
from corregen.trust.judge import Judge
from corregen.trust.mixture import Fit, MixtureParameters

# A vector fits no cluster when it is farther from them all than this share of its view's trusted vectors.
_FITTING_SHARE = 0.99


@dataclass(frozen=True)
class PairModel:
    whitenings: list[Whitening]
    centres: list[np.ndarray]
    odds: MixtureParameters
    least_cosines: np.ndarray
    """For each view, the cosine to the nearest centre below which a vector fits no cluster."""
    maps: list[np.ndarray]
    """The linear map from the anchor to each other view."""
    judge: Judge

    @classmethod
    def of(cls, views: Sequence[np.ndarray], whitenings: list[Whitening], fit: Fit, judge: Judge) -> "PairModel":
        least_cosines = [
            np.quantile(cosines.max(1), 1 - _FITTING_SHARE, weights=trust + 1e-6, method="inverted_cdf")
            for cosines, trust in zip(fit.cosines, fit.beliefs.trust, strict=True)
        ]
        maps = ridge_maps(whitened(whitenings, views), fit.beliefs.trust)
        return cls(whitenings, fit.centres, fit.odds, np.array(least_cosines), maps, judge)

    def cosines(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[views, N, K]: each row's cosine to each centre."""
        points = whitened(self.whitenings, views)
        return np.stack([view @ centres.T for view, centres in zip(points, self.centres, strict=True)])

    def verdict(self, views: Sequence[np.ndarray], cosines: np.ndarray | None = None) -> Clustering:
        """Cluster and score the rows. For fitted rows, pass their leave-one-out `cosines` to the centres."""
        cosines = self.cosines(views) if cosines is None else cosines
        return self.judge.verdict(views, self.assign(views, cosines))

    def assign(self, views: Sequence[np.ndarray], cosines: np.ndarray) -> Clustering:
        """The rows' clusters, with the trust that the mixture alone gives."""
        beliefs = self.odds.beliefs(cosines)
        posterior = beliefs.shared[0]
        return Clustering(
            labels=posterior.argmax(1),
            confidence=posterior.max(1),
            view_labels=beliefs.own.argmax(2),
            partners=as_paired(views),
            fitted={},
            trust=beliefs.trust,
            fits=cosines.max(2) >= self.least_cosines[:, None],
        )

    def embed(self, views: Sequence[np.ndarray], trust: np.ndarray) -> np.ndarray:
        """One unit vector for each row. A view without a trust counts fully if present, and not at all if missing."""
        weights = np.where(np.isnan(trust), present_mask(views), trust).astype(np.float32)
        return pair_points(whitened(self.whitenings, views), weights, self.maps)

    def affinities(self, views: Sequence[np.ndarray], view: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[anchors, others]: the log likelihood ratio of a right pair to an unrelated one."""
        ratios = self.cluster_affinities(views, view, anchors, others)
        contrastive = self.judge.scorers[view].reference.contest
        if contrastive is None:
            return ratios
        return ratios + contrastive.log_ratios(views[0][anchors], views[view][others])

    def cluster_affinities(
        self, views: Sequence[np.ndarray], view: int, anchors: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        """The part of `affinities` that the rows' clusters give."""

        def posteriors(rows: np.ndarray) -> np.ndarray:
            return self.odds.posteriors(self.cosines([matrix[rows] for matrix in views]))

        ratios = (posteriors(anchors)[0] / self.odds.weights.astype(np.float32)) @ posteriors(others)[view].T
        return np.log(ratios, out=ratios)

    def arrays(self) -> Arrays:
        arrays = {
            "centres": np.hstack(self.centres),
            "least_cosines": self.least_cosines,
            "widths": np.array([len(whitening.mean) for whitening in self.whitenings]),
        }
        arrays |= with_prefix("odds", as_arrays(self.odds))
        arrays |= {f"map{view}": matrix for view, matrix in enumerate(self.maps, 1)}
        for view, whitening in enumerate(self.whitenings):
            arrays |= with_prefix(f"scale{view}", as_arrays(whitening))
        return arrays | self.judge.arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "PairModel":
        views = range(len(arrays["widths"]))
        whitenings = [from_arrays(Whitening, without_prefix(f"scale{view}", arrays)) for view in views]
        view_ends = np.cumsum([len(whitening.eigenvalues) for whitening in whitenings])
        return cls(
            whitenings=whitenings,
            centres=np.split(arrays["centres"], view_ends[:-1], axis=1),
            odds=from_arrays(MixtureParameters, without_prefix("odds", arrays)),
            least_cosines=arrays["least_cosines"],
            maps=[arrays[f"map{view}"] for view in views[1:]],
            judge=Judge.from_arrays(arrays) or Judge({}),
        )

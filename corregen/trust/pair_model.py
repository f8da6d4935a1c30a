"""The fitted model that assigns any pair, fitted or new, to a cluster and scores it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, present_mask, with_prefix, without_prefix
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.scaling import directions
from corregen.numeric.whitening import Whitening
from corregen.trust.gaussian_cosine import GaussianCosine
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
    judge: Judge | None
    """A model of format version 1 has none, and takes its trust from the mixture."""
    gaussians: dict[int, GaussianCosine]
    """Only in a model of format version 1, for each view that shares the anchor's space."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], whitenings: list[Whitening], fit: Fit, judge: Judge) -> "PairModel":
        least_cosines = [
            np.quantile(cosines.max(1), 1 - _FITTING_SHARE, weights=trust + 1e-6, method="inverted_cdf")
            for cosines, trust in zip(fit.cosines, fit.beliefs.trust, strict=True)
        ]
        maps = ridge_maps(whitened(whitenings, views), fit.beliefs.trust)
        return cls(whitenings, fit.centres, fit.odds, np.array(least_cosines), maps, judge, {})

    def cosines(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[views, N, K]: each row's cosine to each centre."""
        points = whitened(self.whitenings, views)
        return np.stack([view @ centres.T for view, centres in zip(points, self.centres, strict=True)])

    def verdict(self, views: Sequence[np.ndarray], cosines: np.ndarray | None = None) -> Clustering:
        """Cluster and score the rows. For fitted rows, pass their leave-one-out `cosines` to the centres."""
        cosines = self.cosines(views) if cosines is None else cosines
        beliefs = self.odds.beliefs(cosines)
        trust = beliefs.trust
        posterior = beliefs.shared[0]
        for view, gaussian in self.gaussians.items():
            trust[view] = gaussian.trust(views[0], views[view], beliefs, self.odds, view)
        similarities = [(directions(views[0]) * directions(views[view])).sum(1) for view in self.gaussians]
        clustering = Clustering(
            labels=posterior.argmax(1),
            confidence=posterior.max(1),
            view_labels=beliefs.own.argmax(2),
            partners=as_paired(views),
            fitted={},
            trust=trust,
            fits=cosines.max(2) >= self.least_cosines[:, None],
            similarity=np.min(similarities, axis=0) if similarities else None,
        )
        return self.judge.verdict(views, clustering) if self.judge else clustering

    def embed(self, views: Sequence[np.ndarray], trust: np.ndarray) -> np.ndarray:
        """One unit vector for each row. A view without a trust counts fully if present, and not at all if missing."""
        weights = np.where(np.isnan(trust), present_mask(views), trust).astype(np.float32)
        return pair_points(whitened(self.whitenings, views), weights, self.maps)

    def affinities(self, views: Sequence[np.ndarray], view: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[anchors, others]: the log likelihood ratio of a right pair to an unrelated one."""

        def posteriors(rows: np.ndarray) -> np.ndarray:
            return self.odds.posteriors(self.cosines([matrix[rows] for matrix in views]))

        ratios = np.log((posteriors(anchors)[0] / self.odds.weights) @ posteriors(others)[view].T)
        if view in self.gaussians:
            return ratios + self.gaussians[view].log_ratios(views[0][anchors], views[view][others])
        contrastive = self.judge.scorers[view].reference.contest if self.judge else None
        if contrastive is not None:
            return ratios + contrastive.log_ratios(views[0][anchors], views[view][others])
        return ratios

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
        return arrays | (self.judge.arrays() if self.judge else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "PairModel":
        views = range(len(arrays["widths"]))

        def by_view(prefix: str) -> dict[int, Arrays]:
            parts = {view: without_prefix(f"{prefix}{view}", arrays) for view in views}
            return {view: part for view, part in parts.items() if part}

        whitenings = [from_arrays(Whitening, part) for part in by_view("scale").values()]
        view_ends = np.cumsum([len(whitening.eigenvalues) for whitening in whitenings])
        return cls(
            whitenings=whitenings,
            centres=np.split(arrays["centres"], view_ends[:-1], axis=1),
            odds=from_arrays(MixtureParameters, without_prefix("odds", arrays)),
            least_cosines=arrays["least_cosines"],
            maps=[arrays[f"map{view}"] for view in views[1:]],
            judge=Judge.from_arrays(arrays),
            gaussians={view: from_arrays(GaussianCosine, found) for view, found in by_view("space").items()},
        )

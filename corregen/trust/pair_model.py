"""The fitted mixture as a judge of any pair, fitted or new."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.whitening import Whitening
from corregen.trust.initial_fit import InitialFit, pair_points, ridge_maps, whitened
from corregen.trust.mixture import Fit, Odds
from corregen.trust.shared_space import SharedSpace

# A side fits no cluster when it is farther from them all than this share of the trusted sides.
_FITTING_SHARE = 0.99
_TELLING_RATIO = 0.25


@dataclass(frozen=True)
class PairModel:
    whitenings: list[Whitening]
    centres: list[np.ndarray]
    odds: Odds
    least_cosines: np.ndarray
    maps: list[np.ndarray]
    spaces: dict[int, SharedSpace]
    """For each view that shares the anchor's embedding space."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], initial: InitialFit, fit: Fit) -> "PairModel":
        beliefs = fit.beliefs
        least = [
            np.quantile(cosines.max(1), 1 - _FITTING_SHARE, weights=trust + 1e-6, method="inverted_cdf")
            for cosines, trust in zip(fit.cosines, beliefs.trust, strict=True)
        ]
        spaces = {
            view: space
            for view in range(1, len(views))
            if (space := SharedSpace.of(views[0], views[view], beliefs, fit.odds, view)) is not None
        }
        maps = ridge_maps(initial.points, beliefs.trust)
        return cls(initial.whitenings, fit.centres, fit.odds, np.array(least), maps, spaces)

    def cosines(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[views, N, K]"""
        points = whitened(self.whitenings, views)
        return np.stack([view @ centres.T for view, centres in zip(points, self.centres, strict=True)])

    def verdict(self, views: Sequence[np.ndarray], cosines: np.ndarray) -> Clustering:
        beliefs = self.odds.beliefs(cosines)
        trust, anchor = beliefs.trust, beliefs.shared[0]
        for view, space in self.spaces.items():
            trust[view] = space.trust(views[0], views[view], beliefs, self.odds, view)
        fits = cosines.max(2) >= self.least_cosines[:, None]
        return Clustering(anchor.argmax(1), anchor.max(1), beliefs.own.argmax(2), as_paired(views), {}, trust, fits)

    def embed(self, views: Sequence[np.ndarray], trust: np.ndarray) -> np.ndarray:
        return pair_points(whitened(self.whitenings, views), trust, self.maps)

    def affinities(self, views: Sequence[np.ndarray], view: int, anchors: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """[anchors, sides]: the log of how much likelier the two are as a right pair than as unrelated."""
        first, second = (self.odds.beliefs(self.cosines([v[rows] for v in views])).own for rows in (anchors, sides))
        ratios = np.log((first[0] / self.odds.weights) @ second[view].T)
        if view in self.spaces:
            ratios += self.spaces[view].log_ratios(views[0][anchors], views[view][sides])
        return ratios

    def sensitivity(self, cosines: np.ndarray) -> float:
        """The share of pairs, made wrong on purpose, against which the clusters give clear evidence.

        Rows must be in random order.
        """
        own = self.odds.beliefs(cosines).own
        ratios = (own[0] / self.odds.weights * np.roll(own[1:], 1, axis=1)).sum(2)
        return float((ratios < _TELLING_RATIO).mean())

    def arrays(self) -> Arrays:
        arrays = {"centres": np.hstack(self.centres), "least_cosines": self.least_cosines}
        arrays |= with_prefix("odds", self.odds.arrays())
        arrays |= {f"map{view}": matrix for view, matrix in enumerate(self.maps, 1)}
        for view, whitening in enumerate(self.whitenings):
            arrays |= with_prefix(f"scale{view}", whitening.arrays())
        for view, space in self.spaces.items():
            arrays |= with_prefix(f"space{view}", space.arrays())
        return arrays | {"widths": np.array([len(whitening.mean) for whitening in self.whitenings])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "PairModel":
        views = range(len(arrays["widths"]))
        whitenings = [Whitening.from_arrays(without_prefix(f"scale{view}", arrays)) for view in views]
        centres = np.split(arrays["centres"], np.cumsum([len(w.eigenvalues) for w in whitenings])[:-1], axis=1)
        spaces = {
            view: SharedSpace.from_arrays(found) for view in views if (found := without_prefix(f"space{view}", arrays))
        }
        maps = [arrays[f"map{view}"] for view in views[1:]]
        odds = Odds.from_arrays(without_prefix("odds", arrays))
        return cls(whitenings, centres, odds, arrays["least_cosines"], maps, spaces)

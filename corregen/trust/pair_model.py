"""All that a fit keeps, to place and judge any pair, fitted or new."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, present_sides, with_prefix, without_prefix
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.scaling import directions
from corregen.numeric.whitening import Whitening
from corregen.trust.gaussian_cosine import GaussianCosine
from corregen.trust.initial_fit import pair_points, ridge_maps, whitened
from corregen.trust.judge import Judge
from corregen.trust.mixture import Fit, MixtureParameters

# A side fits no cluster when it is farther from them all than this share of the trusted sides.
_FITTING_SHARE = 0.99


@dataclass(frozen=True)
class PairModel:
    whitenings: list[Whitening]
    centres: list[np.ndarray]
    odds: MixtureParameters
    least_cosines: np.ndarray
    maps: list[np.ndarray]
    judge: Judge | None
    """A model of format version 1 has none, and takes its trust from the mixture."""
    gaussians: dict[int, GaussianCosine]
    """Only in a model of format version 1, for each view that shares the anchor's space."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], whitenings: list[Whitening], fit: Fit, judge: Judge) -> "PairModel":
        least = [
            np.quantile(cosines.max(1), 1 - _FITTING_SHARE, weights=trust + 1e-6, method="inverted_cdf")
            for cosines, trust in zip(fit.cosines, fit.beliefs.trust, strict=True)
        ]
        maps = ridge_maps(whitened(whitenings, views), fit.beliefs.trust)
        return cls(whitenings, fit.centres, fit.odds, np.array(least), maps, judge, {})

    def cosines(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[views, N, K]"""
        points = whitened(self.whitenings, views)
        return np.stack([view @ centres.T for view, centres in zip(points, self.centres, strict=True)])

    def verdict(self, views: Sequence[np.ndarray], cosines: np.ndarray | None = None) -> Clustering:
        """For fitted rows, give the `cosines` to the centres as they would be without the row."""
        cosines = self.cosines(views) if cosines is None else cosines
        beliefs = self.odds.beliefs(cosines)
        trust, anchor = beliefs.trust, beliefs.shared[0]
        for view, gaussian in self.gaussians.items():
            trust[view] = gaussian.trust(views[0], views[view], beliefs, self.odds, view)
        similarities = [(directions(views[0]) * directions(views[view])).sum(1) for view in self.gaussians]
        found = Clustering(
            labels=anchor.argmax(1),
            confidence=anchor.max(1),
            view_labels=beliefs.own.argmax(2),
            partners=as_paired(views),
            fitted={},
            trust=trust,
            fits=cosines.max(2) >= self.least_cosines[:, None],
            similarity=np.min(similarities, axis=0) if similarities else None,
        )
        return self.judge.verdict(views, found) if self.judge else found

    def embed(self, views: Sequence[np.ndarray], trust: np.ndarray) -> np.ndarray:
        counted = np.where(np.isnan(trust), present_sides(views), trust).astype(np.float32)
        return pair_points(whitened(self.whitenings, views), counted, self.maps)

    def affinities(self, views: Sequence[np.ndarray], view: int, anchors: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """[anchors, sides]: the log of how much likelier the two are as a right pair than as unrelated."""
        first, second = (self.odds.posteriors(self.cosines([v[rows] for v in views])) for rows in (anchors, sides))
        ratios = np.log((first[0] / self.odds.weights) @ second[view].T)
        if view in self.gaussians:
            return ratios + self.gaussians[view].log_ratios(views[0][anchors], views[view][sides])
        if self.judge and (contest := self.judge.scorers[view].reference.contest) is not None:
            return ratios + contest.log_ratios(views[0][anchors], views[view][sides])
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
            return {view: found for view in views if (found := without_prefix(f"{prefix}{view}", arrays))}

        whitenings = [from_arrays(Whitening, found) for found in by_view("scale").values()]
        return cls(
            whitenings=whitenings,
            centres=np.split(arrays["centres"], np.cumsum([len(w.eigenvalues) for w in whitenings])[:-1], axis=1),
            odds=from_arrays(MixtureParameters, without_prefix("odds", arrays)),
            least_cosines=arrays["least_cosines"],
            maps=[arrays[f"map{view}"] for view in views[1:]],
            judge=Judge.from_arrays(arrays),
            gaussians={view: from_arrays(GaussianCosine, found) for view, found in by_view("space").items()},
        )

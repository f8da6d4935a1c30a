"""All that a fit keeps, to place and judge any pair, fitted or new."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, with_prefix, without_prefix
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.scaling import directions
from corregen.numeric.whitening import Whitening
from corregen.trust.evidence import MOST_REFERENCES, Reference
from corregen.trust.gaussian_cosine import GaussianCosine
from corregen.trust.initial_fit import pair_points, ridge_maps, whitened
from corregen.trust.mixture import Fit, MixtureParameters
from corregen.trust.scorer import Scorer

# A side fits no cluster when it is farther from them all than this share of the trusted sides.
_FITTING_SHARE = 0.99
# In a narrower view, a row of zeros is as likely to be a measurement as a failure.
_NARROWEST_WITH_BLANKS = 8


@dataclass(frozen=True)
class PairModel:
    whitenings: list[Whitening]
    centres: list[np.ndarray]
    odds: MixtureParameters
    least_cosines: np.ndarray
    maps: list[np.ndarray]
    scorers: dict[int, Scorer]
    """For each view after the anchor. A model of format version 1 has none, and takes its trust from the mixture."""
    gaussians: dict[int, GaussianCosine]
    """Only in a model of format version 1, for each view that shares the anchor's space."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], whitenings: list[Whitening], fit: Fit) -> "PairModel":
        """Rows must be distinct and in random order."""
        points, blank = whitened(whitenings, views), _blank(views)
        least = [
            np.quantile(cosines.max(1), 1 - _FITTING_SHARE, weights=trust + 1e-6, method="inverted_cdf")
            for cosines, trust in zip(fit.cosines, fit.beliefs.trust, strict=True)
        ]
        scorers = {}
        for view in range(1, len(views)):
            # Blank pairs come last, and are used only if there is nothing else.
            left_out = blank[0] | blank[view]
            rows = np.argsort(left_out, kind="stable")[: np.clip((~left_out).sum(), 2, MOST_REFERENCES)]
            given, sides = ([arrays[0][rows], arrays[view][rows]] for arrays in (views, points))
            scorers[view] = Scorer.of(Reference.of(given, sides, fit, view, rows), given, sides)
        maps = ridge_maps(points, fit.beliefs.trust)
        return cls(whitenings, fit.centres, fit.odds, np.array(least), maps, scorers, {})

    def cosines(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[views, N, K]"""
        return self._cosines(whitened(self.whitenings, views))

    def _cosines(self, points: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([view @ centres.T for view, centres in zip(points, self.centres, strict=True)])

    def verdict(self, views: Sequence[np.ndarray], cosines: np.ndarray | None = None) -> Clustering:
        """For fitted rows, give the `cosines` to the centres as they would be without the row."""
        points = whitened(self.whitenings, views)
        cosines = self._cosines(points) if cosines is None else cosines
        beliefs = self.odds.beliefs(cosines)
        trust, anchor, blank = beliefs.trust, beliefs.shared[0], _blank(views) if self.scorers else None
        for view, gaussian in self.gaussians.items():
            trust[view] = gaussian.trust(views[0], views[view], beliefs, self.odds, view)
        for view, scorer in self.scorers.items():
            trust[view] = scorer.trust([views[0], views[view]], [points[0], points[view]])
        if blank is not None:
            trust[1:][blank[0] | blank[1:]] = 0
        shared = [view for view, scorer in self.scorers.items() if scorer.reference.contest is not None]
        similarities = [(directions(views[0]) * directions(views[view])).sum(1) for view in (*shared, *self.gaussians)]
        scorers = self.scorers.values()
        return Clustering(
            labels=anchor.argmax(1),
            confidence=anchor.max(1),
            view_labels=beliefs.own.argmax(2),
            partners=as_paired(views),
            fitted={},
            trust=trust,
            fits=cosines.max(2) >= self.least_cosines[:, None],
            blank=blank,
            similarity=np.min(similarities, axis=0) if similarities else None,
            rate_margins=np.mean([scorer.margins for scorer in scorers], axis=0) if scorers else None,
            says_little=not all(scorer.reliable for scorer in scorers),
        )

    def embed(self, views: Sequence[np.ndarray], trust: np.ndarray) -> np.ndarray:
        return pair_points(whitened(self.whitenings, views), trust, self.maps)

    def affinities(self, views: Sequence[np.ndarray], view: int, anchors: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """[anchors, sides]: the log of how much likelier the two are as a right pair than as unrelated."""
        first, second = (self.odds.posteriors(self.cosines([v[rows] for v in views])) for rows in (anchors, sides))
        ratios = np.log((first[0] / self.odds.weights) @ second[view].T)
        if view in self.gaussians:
            return ratios + self.gaussians[view].log_ratios(views[0][anchors], views[view][sides])
        if view in self.scorers and (contest := self.scorers[view].reference.contest) is not None:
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
        for view, scorer in self.scorers.items():
            arrays |= with_prefix(f"scorer{view}", as_arrays(scorer))
        return arrays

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
            scorers={view: from_arrays(Scorer, found) for view, found in by_view("scorer").items()},
            gaussians={view: from_arrays(GaussianCosine, found) for view, found in by_view("space").items()},
        )


def _blank(views: Sequence[np.ndarray]) -> np.ndarray:
    """[views, N]: all zeros, as a failed embedding or a text without a known word leaves."""
    return np.stack([~view.any(1) & (view.shape[1] >= _NARROWEST_WITH_BLANKS) for view in views])

"""Whether each row's sides belong together: a scorer for each view after the anchor, and their joint verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, has_all_views, present_sides, with_prefix, without_prefix
from corregen.numeric.clustering import Clustering
from corregen.numeric.scaling import directions
from corregen.trust.evidence import MOST_REFERENCES, Reference
from corregen.trust.scorer import Scorer
from corregen.trust.teaching import taught
from corregen.trust.words import Words

# In a narrower view, a row of zeros is as likely to be a measurement as a failure.
_NARROWEST_WITH_BLANKS = 8


@dataclass(frozen=True)
class Judge:
    scorers: dict[int, Scorer]
    """By view."""
    words: Words | None = None
    """Where the first two views are a picture and a text in one space, and the texts were at hand."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], seed: int) -> "Judge":
        """Rows must be distinct and in random order."""
        scorers = {}
        for view in range(1, len(views)):
            rows = reference_rows(views, view)
            reference = Reference.of([views[0][rows], views[view][rows]], seed)
            scorers[view] = Scorer.of(reference, reference.trials())
        return cls(scorers)

    def verdict(self, views: Sequence[np.ndarray], found: Clustering) -> Clustering:
        """The clustering of these rows, with all that is said of their pairs."""
        views = [
            view if present.all() else np.nan_to_num(view)
            for view, present in zip(views, present_sides(views), strict=True)
        ]
        signs = np.stack([own.signs([views[0], views[view]]).T for view, own in self.scorers.items()], dtype=np.float32)
        shared = [view for view, scorer in self.scorers.items() if scorer.reference.contest is not None]
        similarities = [(directions(views[0]) * directions(views[view])).sum(1) for view in shared]
        similarity = np.min(similarities, axis=0) if shared else None
        return self.weighed(replace(found, signs=signs, blank=blank_sides(views), similarity=similarity))

    def with_words(self, texts: Sequence[str], picture_side: int) -> "Judge":
        """Having learnt the words of `texts`, which are those of the first scorer's reference pairs."""
        reference = self.scorers[1].reference
        if reference.contest is None:
            return self
        pictures, vectors = reference.contest.rivals[[picture_side, 1 - picture_side]].astype(np.float32)
        if (words := Words.of(pictures, vectors, texts)) is None:
            return self
        trials = reference.trials()
        pairs = (own.rows.T[[picture_side, 1 - picture_side]] for own in trials)
        signs = [words.signs(pictures[shown], [texts[row] for row in said]) for shown, said in pairs]
        return Judge(self.scorers | {1: Scorer.of(reference, trials, signs)}, words)

    def taught(self, found: Clustering, answers: np.ndarray) -> "Judge":
        """`answers` has 1 for a right pair, 0 for a wrong one, or NaN. What was taught before is forgotten."""
        assert found.signs is not None and found.blank is not None
        rules, scorers = [scorer.rule for scorer in self.scorers.values()], {}
        log_odds = [rule.log_odds_of(signs.T) for rule, signs in zip(rules, found.signs, strict=True)]
        weakest = np.nan_to_num(log_odds, nan=np.inf).argmin(0)
        for view, scorer in self.scorers.items():
            rows = ~(found.blank[0] | found.blank[view]) & np.isfinite(found.signs[view - 1, 0])
            own = np.where((answers == 0) & (weakest != view - 1), np.nan, answers)[rows]
            signs = found.signs[view - 1].T[rows].astype(float)
            scorers[view] = replace(scorer, taught=taught(scorer.rule, signs, own, scorer.reliable))
        return replace(self, scorers=scorers)

    def weighed(self, found: Clustering) -> Clustering:
        """With the trust that follows from its signs."""
        assert found.signs is not None and found.blank is not None
        scorers = list(self.scorers.values())
        trust = np.array(
            [scorer.trust(signs.T) for scorer, signs in zip(scorers, found.signs, strict=True)], np.float32
        )
        trust[found.blank[0] | found.blank[1:]] = 0
        return replace(
            found,
            trust=np.vstack([np.ones_like(trust[0]), trust]),
            rate_margins=np.mean([scorer.margins for scorer in scorers], axis=0),
            weak=np.array([scorer.is_weak for scorer in scorers]),
            says_little=not all(scorer.reliable for scorer in scorers),
        )

    def arrays(self) -> Arrays:
        found = (with_prefix(f"scorer{view}", as_arrays(scorer)) for view, scorer in self.scorers.items())
        words = {} if self.words is None else with_prefix("scorer_words", as_arrays(self.words))
        return {name: array for arrays in found for name, array in arrays.items()} | words

    @classmethod
    def from_arrays(cls, fitted: Arrays) -> "Judge | None":
        """None for a method that has no scorers, and for a model of format version 1."""
        parts = {view: without_prefix(f"scorer{view}", fitted) for view in range(len(fitted["widths"]))}
        scorers = {view: from_arrays(Scorer, arrays) for view, arrays in parts.items() if arrays}
        words = without_prefix("scorer_words", fitted)
        return cls(scorers, from_arrays(Words, words) if words else None) if scorers else None


def reference_rows(views: Sequence[np.ndarray], view: int) -> np.ndarray:
    """Those that have the anchor and that view. Blank pairs come last, and are used only if there is nothing else."""
    sides = [views[0], views[view]]
    unfitness = blank_sides(sides).any(0) + 2 * ~has_all_views(sides)
    return np.argsort(unfitness, kind="stable")[: np.clip((unfitness == 0).sum(), 2, MOST_REFERENCES)]


def blank_sides(views: Sequence[np.ndarray]) -> np.ndarray:
    """[views, N]: all zeros, as a failed embedding or a text without a known word leaves."""
    return np.stack([~view.any(1) & (view.shape[1] >= _NARROWEST_WITH_BLANKS) for view in views])


def with_todays_scorers(fitted: Arrays) -> Arrays:
    """Format version 2 has the reference pairs, scaled as for its clusters, which is all that a scorer needs."""
    scorers = {}
    for view in (view for view in range(len(fitted.get("widths", ()))) if f"scorer{view}/line" in fitted):
        arrays = without_prefix(f"scorer{view}/reference", fitted)
        for side, own in enumerate((0, view)):
            arrays |= with_prefix(f"whitenings{side}", without_prefix(f"scale{own}", fitted))
        reference = from_arrays(Reference, arrays)
        scorers[view] = Scorer.of(reference, reference.trials())
    return with_judge(fitted, Judge(scorers)) if scorers else fitted


def with_judge(fitted: Arrays, judge: Judge) -> Arrays:
    return {name: array for name, array in fitted.items() if not name.startswith("scorer")} | judge.arrays()

"""Whether each row's views belong together: a scorer for each view after the anchor, and their joint verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, has_all_views, with_prefix, without_prefix, zero_filled
from corregen.numeric.clustering import Clustering
from corregen.numeric.scaling import directions
from corregen.trust.evidence import MAX_REFERENCE_PAIRS, Reference
from corregen.trust.refitting import fit_to_decisions
from corregen.trust.scorer import Scorer
from corregen.trust.texts.kind_judge import KindJudge, Texts
from corregen.trust.texts.languages import ENGLISH
from corregen.trust.texts.words import Words

# In a narrower view, a row of zeros is as likely to be a measurement as a failure.
_MIN_WIDTH_FOR_BLANKS = 8
_ONE_KIND_SHARE = 0.85


@dataclass(frozen=True)
class Judge:
    scorers: dict[int, Scorer]
    """By view."""
    words: Words | None = None
    """Set if the first two views are an image and a caption in a joint embedding space, and the texts were given."""
    kinds: KindJudge | None = None
    """Likewise. It judges the texts that the scorer does not suit."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], seed: int) -> "Judge":
        """Rows must be distinct and in random order."""
        scorers = {}
        for view in range(1, len(views)):
            rows = reference_rows(views, view)
            reference = Reference.of([views[0][rows], views[view][rows]], seed)
            scorers[view] = Scorer.of(reference, reference.trials())
        return cls(scorers)

    def verdict(self, views: Sequence[np.ndarray], clustering: Clustering) -> Clustering:
        """Add the features and the trust of each pair to the clustering of these rows."""
        views = list(map(zero_filled, views))
        features = []
        similarities = []
        for view, scorer in self.scorers.items():
            features.append(scorer.features_of([views[0], views[view]]).T)
            if scorer.reference.contest is not None:
                similarities.append(np.vecdot(directions(views[0]), directions(views[view])))
        scored = replace(
            clustering,
            signs=np.stack(features, dtype=np.float32),
            blank=blank_mask(views),
            similarity=np.min(similarities, axis=0) if similarities else None,
        )
        return self.with_trust(scored)

    def with_texts(self, captions: Sequence[str], texts: Texts, image_view: int) -> "Judge":
        """A judge that also reads the texts. `captions` and `texts` are those of the first scorer's reference pairs."""
        scorer = self.scorers[1]
        reference = scorer.reference
        is_one_space = len(reference.whitenings[0].mean) == len(reference.whitenings[1].mean)
        kinds = KindJudge.of(texts) if is_one_space else None
        # The scorer was tuned on short English captions, so where there is little else, its doubts stand.
        is_english = np.isin(texts.kinds, [ENGLISH, ""]).mean() >= _ONE_KIND_SHARE
        if is_english and not (scorer.reliable and reference.contest):
            kinds = None
        if reference.contest is None:
            return replace(self, kinds=kinds)

        image_then_text = [image_view, 1 - image_view]
        images, text_vectors = reference.contest.rivals[image_then_text].astype(np.float32)
        trials = reference.trials()
        is_judged = None
        if kinds is not None:
            # Texts that the encoder reads less well would pass for wrong pairs in the calibration.
            is_common = kinds.is_common(texts)
            is_judged = [is_common[kind.rows[:, 1 - image_view]] for kind in trials]
        words = Words.of(images, text_vectors, captions)
        word_scores = None
        if words is not None:
            word_scores = []
            for kind in trials:
                image_rows, text_rows = kind.rows.T[image_then_text]
                word_scores.append(words.scores(images[image_rows], [captions[row] for row in text_rows]))
        return Judge(self.scorers | {1: Scorer.of(reference, trials, word_scores, is_judged)}, words, kinds)

    def fitted_to_decisions(self, clustering: Clustering, answers: np.ndarray) -> "Judge":
        """A judge fitted to `answers`: 1 for a right pair, 0 for a wrong one, or NaN. It replaces any earlier fit."""
        assert clustering.signs is not None and clustering.blank is not None
        features = {view: clustering.signs[view - 1].T for view in self.scorers}
        log_odds = [scorer.rule.log_odds_of(features[view]) for view, scorer in self.scorers.items()]
        weakest_view = np.nan_to_num(log_odds, nan=np.inf).argmin(0) + 1
        scorers = {}
        for view, scorer in self.scorers.items():
            is_blank = clustering.blank[0] | clustering.blank[view]
            is_scored = ~is_blank & np.isfinite(features[view][:, 0])
            # The answer "wrong" is held only against the row's least trusted view.
            view_answers = np.where((answers == 0) & (weakest_view != view), np.nan, answers)
            scored_features = features[view][is_scored].astype(float)
            rule = fit_to_decisions(scorer.rule, scored_features, view_answers[is_scored], scorer.reliable)
            scorers[view] = replace(scorer, taught=rule)
        return replace(self, scorers=scorers)

    def with_trust(self, clustering: Clustering) -> Clustering:
        """The clustering with the trust that follows from its features."""
        assert clustering.signs is not None and clustering.blank is not None
        scorers = list(self.scorers.values())
        by_view = [scorer.trust(features.T) for scorer, features in zip(scorers, clustering.signs, strict=True)]
        trust = np.array(by_view, np.float32)
        trust[clustering.blank[0] | clustering.blank[1:]] = 0
        whitenings = [scorers[0].reference.whitenings[0], *(scorer.reference.whitenings[1] for scorer in scorers)]
        return replace(
            clustering,
            trust=np.vstack([np.ones_like(trust[0]), trust]),
            rate_margins=np.mean([scorer.margins for scorer in scorers], axis=0),
            weak=np.array([scorer.is_weak for scorer in scorers]),
            may_be_empty=np.array([whitening.has_few_counts for whitening in whitenings]),
            says_little=not all(scorer.reliable for scorer in scorers),
        )

    def arrays(self) -> Arrays:
        arrays: Arrays = {}
        for view, scorer in self.scorers.items():
            arrays |= with_prefix(f"scorer{view}", as_arrays(scorer))
        if self.words is not None:
            arrays |= with_prefix("scorer_words", as_arrays(self.words))
        if self.kinds is not None:
            arrays |= with_prefix("scorer_kinds", as_arrays(self.kinds))
        return arrays

    @classmethod
    def from_arrays(cls, fitted: Arrays) -> "Judge | None":
        """None for a model that has no scorers."""
        scorers = {}
        for view in range(len(fitted["widths"])):
            if arrays := without_prefix(f"scorer{view}", fitted):
                scorers[view] = from_arrays(Scorer, arrays)
        if not scorers:
            return None
        words = without_prefix("scorer_words", fitted)
        kinds = without_prefix("scorer_kinds", fitted)
        return cls(
            scorers, from_arrays(Words, words) if words else None, from_arrays(KindJudge, kinds) if kinds else None
        )


def reference_rows(views: Sequence[np.ndarray], view: int) -> np.ndarray:
    """The first rows that have the anchor and that view. Blank or incomplete pairs are used only to make up two."""
    pair = [views[0], views[view]]
    is_blank = blank_mask(pair).any(0)
    is_incomplete = ~has_all_views(pair)
    penalty = is_blank + 2 * is_incomplete
    n_rows = np.clip((penalty == 0).sum(), 2, MAX_REFERENCE_PAIRS)
    return np.argsort(penalty, kind="stable")[:n_rows]


def blank_mask(views: Sequence[np.ndarray]) -> np.ndarray:
    """[views, N]: True for a vector of zeros, which a failed embedding or a text without a known word leaves."""
    return np.stack([~view.any(1) & (view.shape[1] >= _MIN_WIDTH_FOR_BLANKS) for view in views])


def with_judge(fitted: Arrays, judge: Judge) -> Arrays:
    """The fitted arrays, with this judge in place of the one that they held."""
    without_judge = {name: array for name, array in fitted.items() if not name.startswith("scorer")}
    return without_judge | judge.arrays()

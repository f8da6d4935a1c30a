"""The `embed` of PairMixture and CorreGen+, which is learnt from the reference pairs that every such model holds."""

from collections.abc import Sequence

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, has_all_views, with_prefix, without_prefix
from corregen.errors import InputError
from corregen.methods._joint_space import JointSpace, NoisyPairs
from corregen.numeric.scaling import directions, unit
from corregen.numeric.whitening import Whitening
from corregen.trust.imputation import Imputer
from corregen.trust.judge import Judge, blank_mask, reference_rows

_SPACE = "joint_space"


def supplement(views: Sequence[np.ndarray], judge: Judge) -> Arrays:
    """What `embed` will need to know of the reference pairs, where the judge that was fitted to `views` lacks it."""
    arrays = {}
    for view, scorer in judge.scorers.items():
        rows = reference_rows(views, view)
        pair = [np.nan_to_num(views[0][rows]), np.nan_to_num(views[view][rows])]
        if view > 1:  # each scorer whitens the anchor in its own way
            arrays[f"reference{view}/anchors"] = _features(_whitenings(judge)[0], pair[0]).astype(np.float16)
        # Nearly all pairs may be wrong, and hide a joint space from the judge.
        if scorer.reference.contest is None and pair[0].shape == pair[1].shape:
            arrays[f"reference{view}/frozen"] = _frozen(pair).astype(np.float16)
    return arrays


def is_learnt(fitted: Arrays) -> bool:
    return bool(without_prefix(_SPACE, fitted))


def learn(fitted: Arrays, training_views: Sequence[np.ndarray] | None) -> Arrays:
    """The arrays of the joint space. It is learnt from `training_views`, distinct and in random order, if given."""
    judge = Judge.from_arrays(fitted)
    if judge is None or any(view > 1 and f"reference{view}/anchors" not in fitted for view in judge.scorers):
        raise InputError("this model was saved without the pairs from which it would learn to embed; fit it again")
    if training_views is None:
        pairs_by_view = [_reference_pairs(fitted, judge, view) for view in judge.scorers]
    else:
        denoised = Imputer.from_arrays(fitted).denoised(training_views)
        pairs_by_view = [_training_pairs(denoised, judge, view) for view in judge.scorers]
    return with_prefix(_SPACE, as_arrays(JointSpace.of(pairs_by_view)))


def embed(fitted: Arrays, views: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Unit vectors for each view, in the space that `learn` added to `fitted`."""
    views = [np.nan_to_num(view) for view in Imputer.from_arrays(fitted).denoised(views)]
    return from_arrays(JointSpace, without_prefix(_SPACE, fitted)).embed(features(fitted, views), views)


def features(fitted: Arrays, views: Sequence[np.ndarray]) -> list[np.ndarray]:
    """What the joint space is learnt on: each view's principal components, as unit vectors."""
    judge = Judge.from_arrays(fitted)
    assert judge is not None
    return [_features(whitening, view) for whitening, view in zip(_whitenings(judge), views, strict=True)]


def _reference_pairs(fitted: Arrays, judge: Judge, view: int) -> NoisyPairs:
    scorer = judge.scorers[view]
    reference = scorer.reference
    anchors, others = map(_unwhitened, reference.whitenings, reference.points)
    if view > 1:
        anchors = directions(fitted[f"reference{view}/anchors"])
    is_joint = reference.contest is not None
    frozen = reference.contest.rivals if reference.contest is not None else fitted.get(f"reference{view}/frozen")
    if frozen is not None:
        frozen = frozen.astype(np.float32)
    return NoisyPairs(anchors, others, scorer.reference_trust().astype(np.float32), frozen, is_joint)


def _training_pairs(views: Sequence[np.ndarray], judge: Judge, view: int) -> NoisyPairs:
    scorer = judge.scorers[view]
    pair = [views[0], views[view]]
    is_usable = has_all_views(pair) & ~blank_mask(pair).any(0)
    pair = [rows[is_usable] for rows in pair]
    whitenings = _whitenings(judge)
    return NoisyPairs(
        anchors=_features(whitenings[0], pair[0]),
        others=_features(whitenings[view], pair[1]),
        trust=scorer.trust(scorer.features_of(pair)).astype(np.float32),
        frozen=_frozen(pair) if pair[0].shape == pair[1].shape else None,
        is_joint=scorer.reference.contest is not None,
    )


def _whitenings(judge: Judge) -> list[Whitening]:
    """One for each view."""
    references = [scorer.reference for scorer in judge.scorers.values()]
    return [references[0].whitenings[0], *(reference.whitenings[1] for reference in references)]


def _features(whitening: Whitening, view: np.ndarray) -> np.ndarray:
    return _unwhitened(whitening, unit(whitening(view)))


def _unwhitened(whitening: Whitening, points: np.ndarray) -> np.ndarray:
    """Give the principal components their variances back, since CCA's ridge relies on them."""
    return directions(points * whitening.eigenvalues ** whitening.exponent.item())


def _frozen(pair: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack([directions(rows) for rows in pair])

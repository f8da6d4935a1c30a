"""The model of one column: what the images say of its values, what the captions add, and how values go wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from corregen.arrays import View, blocks
from corregen.checks.evidence.space import sample
from corregen.checks.values import classifiers, fitting, spelling
from corregen.checks.values.classifiers import FOLDS, Projection
from corregen.checks.values.fitting import Mentions, Scorer, TrainingRows
from corregen.checks.values.label_noise import blind_spots, posterior_of
from corregen.checks.values.second_opinion import SecondOpinion, choose_examples, value_divisors, with_odds_divided

LEAST_TRUST = 0.5
"""A value with less trust is marked."""
COMMON_ROWS = 8
"""A value on fewer rows is rare."""
_TRAINING_ROWS = 20_000
_TRAINING_ROWS_PER_VALUE = 50
# Each value adds so many of its rows to the random sample, which would miss the rare ones.
_MIN_TRAINING_ROWS_OF_VALUE = 10
_MIN_CAPTIONS = 20
# Names such as "A" or "1" occur in captions by chance, and then their factor is smaller.
_MIN_MENTION_FACTOR = 1
# A column cannot be judged if less of its entropy is explained, or if more of its values would be wrong.
_MIN_EXPLAINED = 0.1
_MAX_ERROR_RATE = 0.6
_HEDGE = 0.05
_HEDGING_FACTOR = 0.4
# A rare value's least trust rises from 0 to its most between these shares of rare values that look right.
_RARE_SHARES_RIGHT = (0.2, 0.6)
_MAX_BENEFIT_OF_DOUBT = 0.485
# How likely a typing slip is to mean the value that it resembles, if the row shows that value.
_SLIP_PROBABILITY = 0.95
# Large, since each block of suggestions is compared with the examples value by value.
_SUGGESTIONS_AT_ONCE = 32_768


class Evidence(NamedTuple):
    """What the rows say, apart from their values."""

    views: Sequence[View]
    image_keys: np.ndarray
    """They decide the folds. So the rows of one image share a fold, and a new row is judged as a fitted one."""
    captions: pd.Series
    caption_trust: np.ndarray
    """The probability that the caption belongs to the image. It is 0 for a row without one."""


class CaptionModel(NamedTuple):
    """Its logits and the image's are added."""

    projection: Projection
    weights: np.ndarray
    image_factor: np.ndarray
    mention_factor: np.ndarray


class ValueModel(NamedTuple):
    projection: Projection
    weights: np.ndarray
    caption: CaptionModel | None
    confusions: np.ndarray
    counts: np.ndarray
    """The number of rows of each value."""
    min_trust: np.ndarray
    """By value: the probability that it is right whatever the embeddings say."""
    hedge: np.ndarray
    """The share of the probability that is spread by flatter logits."""
    can_judge: bool
    blind_spots: np.ndarray
    """By value: the share of its suggestions that may be the classifiers' own mistakes."""
    second_opinion: SecondOpinion | None = None


class Verdicts(NamedTuple):
    trust: np.ndarray
    """NaN for a cell that is empty, or whose value the model does not know."""
    suggested: np.ndarray
    """The position of a value that fits better, or -1."""
    confidence: np.ndarray
    """The probability that the suggested value is the true one."""


def fit_model(
    evidence: Evidence,
    cells: pd.Series,
    values: Sequence[str],
    image_views: Sequence[int],
    caption_views: Sequence[int],
    embedded_names: np.ndarray | None,
    decided_cells: pd.Series | None = None,
) -> ValueModel:
    """`embedded_names` has a row for each value, in the space of the `image_views` side by side.

    `decided_cells` has the true value of each row for which the user has given one.
    """
    given = spelling.positions_among(cells, values)
    decided = np.full(len(given), -1) if decided_cells is None else spelling.positions_among(decided_cells, values)
    given = np.where(given >= 0, given, decided)
    labels = np.where(decided >= 0, decided, given)
    counts = np.bincount(labels[labels >= 0], minlength=len(values))
    rows = np.union1d(_training_rows(given, len(values)), np.flatnonzero(decided >= 0))
    projection = Projection.of(evidence.views, image_views, rows)
    points = projection(evidence.views, rows)
    training = TrainingRows(points, given[rows], _folds(evidence.image_keys[rows], FOLDS), len(values), decided[rows])

    if embedded_names is None:
        fit = fitting.fit(training, [])
        weights = fit.weights
    else:
        zero_shot = classifiers.zero_shot_weights(projection, embedded_names)
        fit = fitting.fit(training, [Scorer(points, zero_shot)])
        weights = fit.weights + fit.other_factors[0] * zero_shot

    examples = choose_examples(points, labels[rows], evidence.image_keys[rows])

    caption = None
    has_caption = evidence.caption_trust[rows] >= LEAST_TRUST
    if caption_views and has_caption.sum() >= _MIN_CAPTIONS:
        rows = rows[has_caption]
        of_captions = Projection.of(evidence.views, caption_views, rows)
        training = TrainingRows(
            of_captions(evidence.views, rows), given[rows], training.folds[has_caption], len(values), decided[rows]
        )
        mentions = spelling.mentions(evidence.captions.iloc[rows], values)
        fit = fitting.fit(training, [Scorer(points[has_caption], weights), Mentions(mentions)])
        caption = CaptionModel(of_captions, fit.weights, *fit.other_factors)

    can_judge = bool(fit.explained >= _MIN_EXPLAINED and 1 - fit.trust.mean() <= _MAX_ERROR_RATE)
    min_trust = _min_trust(counts, training.given, fit.trust)
    hedge = np.array(_HEDGE, np.float32)
    no_blind_spots = np.zeros(len(values))
    model = ValueModel(
        projection, weights, caption, fit.confusions, counts, min_trust, hedge, can_judge, no_blind_spots
    )

    rows = sample(np.flatnonzero(given >= 0), _TRAINING_ROWS)
    by_block = [_probabilities(model, evidence, block, given[block], values) for block in blocks(rows)]
    probabilities, is_vouched_for, is_named = map(np.concatenate, zip(*by_block, strict=True))
    trust = _verdicts(model, probabilities, given[rows], is_vouched_for | is_named, is_empty=given[rows] < 0).trust
    return model._replace(
        blind_spots=blind_spots(probabilities, labels[rows]),
        second_opinion=SecondOpinion(examples, value_divisors(given[rows], trust, len(values))),
    )


def _training_rows(given: np.ndarray, n_values: int) -> np.ndarray:
    labelled = np.flatnonzero(given >= 0)
    drawn = sample(labelled, max(_TRAINING_ROWS, _TRAINING_ROWS_PER_VALUE * n_values))
    shuffled = np.random.default_rng(0).permutation(labelled)
    of_each = pd.Series(shuffled).groupby(given[shuffled]).head(_MIN_TRAINING_ROWS_OF_VALUE)
    return np.union1d(drawn, of_each)


def _min_trust(counts: np.ndarray, given: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """A rare value may draw a finer line than its few rows can show, so it gets the benefit of the doubt.

    It gets the more, the more of the rare values look right. In a long tail most do, and among stray labels few.
    """
    is_rare = counts < COMMON_ROWS
    share_right = ((trust[is_rare[given]] >= LEAST_TRUST).sum() + 1) / (is_rare[given].sum() + 2)
    return np.where(is_rare, np.interp(share_right, _RARE_SHARES_RIGHT, (0, _MAX_BENEFIT_OF_DOUBT)), 0)


def judge_cells(model: ValueModel, evidence: Evidence, cells: pd.Series, values: Sequence[str]) -> Verdicts:
    verdicts = Verdicts(np.full(len(cells), np.nan), np.full(len(cells), -1), np.full(len(cells), np.nan))
    if not model.can_judge or cells.empty:
        return verdicts
    given = spelling.positions_among(cells, values)
    meant = spelling.meant_values(cells, values, model.counts, COMMON_ROWS)
    is_empty = cells.isna().to_numpy()
    slip = np.zeros(len(cells))
    for rows in blocks(len(cells)):
        probabilities, is_vouched_for, is_named = _probabilities(model, evidence, rows, given[rows], values)
        slip[rows] = np.where((meant[rows] >= 0) & ~is_named, _SLIP_PROBABILITY * _at(probabilities, meant[rows]), 0)
        found = _verdicts(model, probabilities, given[rows], is_vouched_for | is_named, is_empty[rows])
        for column, of_block in zip(verdicts, found, strict=True):
            column[rows] = of_block
    confidence = verdicts.confidence * (1 - model.blind_spots[verdicts.suggested])
    confidence = with_odds_divided(confidence, _odds_divisors(model, evidence, given, verdicts.suggested, values))
    return _with_slips(verdicts._replace(confidence=confidence), meant, slip)


def _odds_divisors(
    model: ValueModel, evidence: Evidence, given: np.ndarray, suggested: np.ndarray, values: Sequence[str]
) -> np.ndarray:
    """The second opinion on each suggestion that would replace a value."""
    divisors = np.ones(len(given))
    opinion = model.second_opinion
    disputed = np.flatnonzero((given >= 0) & (suggested >= 0))
    if opinion is None or not len(disputed):
        return divisors
    for rows in blocks(disputed, _SUGGESTIONS_AT_ONCE):
        points = model.projection(evidence.views, rows)
        by_neighbours = opinion.neighbour_divisors(points, evidence.image_keys[rows], given[rows], suggested[rows])
        if model.caption is not None and model.caption.mention_factor > _MIN_MENTION_FACTOR:
            # The image's neighbours say little against a caption that names the suggestion.
            mentions = spelling.mentions(evidence.captions.iloc[rows], values)
            is_named = mentions[np.arange(len(rows)), suggested[rows]] > 0
            by_neighbours[is_named & (evidence.caption_trust[rows] >= LEAST_TRUST)] = 1
        divisors[rows] = by_neighbours * opinion.value_divisors[given[rows]]
    return divisors


def _probabilities(
    model: ValueModel, evidence: Evidence, rows: np.ndarray, given: np.ndarray, values: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value's probability, whether the given one gets the benefit of the doubt, and whether it is named."""
    folds = _folds(evidence.image_keys[rows], len(model.weights))
    image_logits = classifiers.scores(model.projection(evidence.views, rows), folds, model.weights)
    by_image = _hedged(image_logits, model.hedge)
    caption = model.caption
    if caption is None:
        return by_image, np.zeros(len(rows), bool), np.zeros(len(rows), bool)

    mentions = spelling.mentions(evidence.captions.iloc[rows], values).toarray()
    caption_logits = classifiers.scores(caption.projection(evidence.views, rows), folds, caption.weights)
    caption_logits += caption.mention_factor * mentions
    by_both = _hedged(caption.image_factor * image_logits + caption_logits, model.hedge)
    caption_trust = evidence.caption_trust[rows]
    probabilities = by_image + caption_trust[:, None] * (by_both - by_image)

    # A caption may be wrong unnoticed, so it cannot overrule an image that prefers the given value.
    best = probabilities.argmax(1)
    image_prefers_given = _at(by_image, given) >= _at(by_image, best)
    # Of a wrong pair, it may be the image that does not belong to the row.
    is_wrong_pair = (caption_trust < LEAST_TRUST) & evidence.captions.iloc[rows].notna().to_numpy()
    caption_prefers_given = is_wrong_pair & (caption_logits.argmax(1) == given)
    is_named = (given >= 0) & (_at(mentions, given) > 0) & (caption.mention_factor > _MIN_MENTION_FACTOR)
    # A caption that says Blue does not contradict Navy Blue.
    refines_named = (spelling.refinements(values)[given, best] > 0) & (_at(mentions, best) > 0)
    return probabilities, image_prefers_given | caption_prefers_given | refines_named, is_named


def _verdicts(
    model: ValueModel, probabilities: np.ndarray, given: np.ndarray, is_spared: np.ndarray, is_empty: np.ndarray
) -> Verdicts:
    is_known = given >= 0
    posterior = posterior_of(probabilities, np.where(is_known[:, None], model.confusions.T[given], 1))
    min_trust = np.where(is_spared, LEAST_TRUST, model.min_trust[given]) * is_known
    trust = np.where(is_known, min_trust + (1 - min_trust) * _at(posterior, given), np.nan)
    others = np.where(np.arange(posterior.shape[1]) == given[:, None], -1, posterior)
    best_other = others.argmax(1)
    fits_better = _at(probabilities, best_other) > _at(probabilities, given)
    has_suggestion = is_empty | (is_known & (fits_better | (trust < LEAST_TRUST)))
    confidence = (1 - min_trust) * _at(posterior, best_other)
    return Verdicts(trust, np.where(has_suggestion, best_other, -1), np.where(has_suggestion, confidence, np.nan))


def _with_slips(verdicts: Verdicts, meant: np.ndarray, slip: np.ndarray) -> Verdicts:
    """`slip` is the probability that the value is a typing slip for the `meant` one."""
    is_slip = slip > LEAST_TRUST
    otherwise = np.where(verdicts.suggested == meant, verdicts.confidence, 0)
    return Verdicts(
        trust=np.where(is_slip, (1 - slip) * np.nan_to_num(verdicts.trust, nan=1), verdicts.trust),
        suggested=np.where(is_slip, meant, verdicts.suggested),
        confidence=np.where(is_slip, slip + (1 - slip) * otherwise, verdicts.confidence),
    )


def _at(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """One item of each row."""
    return np.asarray(matrix[np.arange(len(matrix)), columns])


def _folds(image_keys: np.ndarray, n_folds: int) -> np.ndarray:
    return ((image_keys >> np.uint64(32)) % np.uint64(n_folds)).astype(int)


def _hedged(logits: np.ndarray, hedge: np.ndarray) -> np.ndarray:
    """A softmax with heavier tails, since a classifier is wrong more often than its largest margins say."""
    return np.asarray((1 - hedge) * softmax(logits, axis=1) + hedge * softmax(_HEDGING_FACTOR * logits, axis=1))
